// What onnx-compile says on standard error. Progress and colour appear only on a terminal.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/Twine.h>

namespace onnxrule::driver {

enum class ExitStatus : uint8_t { Refused = 1, InternalError = 70 };

/// With control characters escaped, since names from a model can hold anything.
std::string printable(llvm::StringRef text);

void enableProgress();
/// Shows the step in place of the last one. An empty one clears the line.
void showProgress(const llvm::Twine &step);

/// Ends the process at once: nothing that destructors would free outlives it. Each of `details` gets a line.
[[noreturn]] void exitWithError(llvm::StringRef message, ExitStatus status = ExitStatus::Refused,
                                llvm::ArrayRef<std::string> details = {});

} // namespace onnxrule::driver
