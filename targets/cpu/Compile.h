// The CPU target: from a lowered program to an object file.
#pragma once

#include "gen/stage/Program.h"
#include "targets/cpu/Description.h"

namespace onnxrule::cpu {

struct Compiled;

struct Options {
  Description cpu;
  bool optimize = true;
  /// Where to stop and give text in place of an object.
  enum class Stop : uint8_t { Scheduled, Loops, Llvm, Assembly, Object } stop = Stop::Object;
  /// Whether products with weights may round their factors to bf16.
  bool usesBf16 = false;
  /// The same model for another CPU, if the two go into one library. They then share the weights that are alike.
  const Compiled *earlier = nullptr;
};

struct Compiled {
  /// An object that defines the function `entry`, or the text asked for.
  std::string code;
  std::string entry = "onnxrule_entry";

  /// What the hidden symbol `onnxrule_weights` must hold, by rising offset. It is aligned to 64, and gaps are zero.
  /// It includes those of `Options::earlier`.
  struct Weight {
    int64_t offset;
    std::span<const std::byte> bytes;
  };
  std::vector<Weight> weights;
  int64_t weightBytes = 0;

  int64_t arenaBytes = 0;
  int64_t slotCount = 0;
  /// The ONNX nodes behind each launch id.
  std::vector<std::string> launchNames;
};

/// Changes `program`. Throws CompileError.
Compiled compile(stage::Program &program, const Options &options);

} // namespace onnxrule::cpu
