// Turns rule files into a shared library that a built compiler can load.
#pragma once

#include <string>
#include <vector>

namespace onnxrule::gen {

struct Plugin {
  /// It defines `onnxrule_rule_sets`. Empty if the compiler has the rules built in as they are.
  std::string path;
  /// The files that were read, other than the built-in ones.
  std::vector<std::string> sources;
};

/// The plug-in for these files or folders, which is built unless the cache has it. Prints mistakes in the rules on
/// standard error, and throws std::runtime_error.
Plugin findOrBuildPlugin(const std::vector<std::string> &paths);

} // namespace onnxrule::gen
