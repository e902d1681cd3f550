// The options of onnx-compile.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace onnxrule::driver {

/// What to write, in the order of the pipeline.
enum class Stage : uint8_t { Onnx, Lowered, Fused, Scheduled, Loops, Llvm, Assembly, Spirv, Library };

struct Request {
  std::string input;
  /// "-" is standard output.
  std::string output;
  std::string prefix;
  std::string target = "cpu";
  std::string cpu = "native";
  /// The GPUs to compile for, or empty for the target's default.
  std::string architecture;
  std::map<std::string, int64_t> dims;
  Stage stage = Stage::Library;
  bool optimize = true;
  bool usesBf16 = false;
  bool check = false;
  /// If set, the request is only to print this.
  std::string reply;
};

/// Fills in the defaults. Throws CompileError.
Request parseCommandLine(int argc, char **argv);

} // namespace onnxrule::driver
