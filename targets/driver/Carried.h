// Files that are built into the compiler: the runtime, stubs of the C libraries, and the text of the C API.
#pragma once

#include <optional>
#include <string_view>

namespace onnxrule::driver {

/// Names are as in runtime/CMakeLists.txt, such as "x86_64/libruntime.a".
std::optional<std::string_view> findCarried(std::string_view name);

} // namespace onnxrule::driver
