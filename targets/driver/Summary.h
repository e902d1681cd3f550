// What onnx-compile reports about a library that it has written.
#pragma once

#include "targets/driver/CommandLine.h"
#include "targets/driver/Manifest.h"

namespace onnxrule::driver {

std::string summarize(const CompiledModel &model, const Request &request, double seconds);

/// A rule in Make's syntax that names the files which were read, one on each line.
std::string describeDependencies(const std::string &output, llvm::ArrayRef<std::string> files);

} // namespace onnxrule::driver
