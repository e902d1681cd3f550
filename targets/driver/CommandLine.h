// The options of onnx-compile.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace onnxrule::driver {

/// What to write, in the order of the pipeline.
enum class Stage : uint8_t { Onnx, Lowered, Fused, Picture, Scheduled, Loops, Llvm, Assembly, Spirv, Hsaco, Library };

enum class Linkage : uint8_t { Shared, Static, Object };

struct Request {
  std::string input;
  /// "-" is standard output.
  std::string output;
  Linkage linkage = Linkage::Shared;
  std::string header;
  /// Empty if none is wanted.
  std::string depfile;
  std::string prefix;
  std::string target = "cpu";
  /// One name, or several with commas between them.
  std::string cpu = "native";
  /// The GPUs to compile for, or empty for the target's default.
  std::string architecture;
  std::map<std::string, int64_t> dims;
  std::set<std::string> overridable;
  /// Files and folders of rules to add.
  std::vector<std::string> rules;
  /// The names of rewrites.
  std::vector<std::string> disabled, explained;
  std::string probed;
  bool logsRewrites = false;
  /// The hardware that rewrites see, if not the target's: the name of a CPU, or "gpu".
  std::string rewritesFor;
  Stage stage = Stage::Library;
  bool optimize = true;
  bool usesBf16 = false;
  bool growsCaches = false;
  bool check = false;
  bool isQuiet = false;
  /// If set, the request is only to print this.
  std::string reply;
};

/// Fills in the defaults. Throws CompileError.
Request parseCommandLine(int argc, char **argv);

} // namespace onnxrule::driver
