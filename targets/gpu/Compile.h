// What the GPU targets share: from a lowered program to the host's object file and the device's kernels.
#pragma once

#include "runtime/DeviceAbi.h"
#include "targets/cpu/Compile.h"
#include "targets/gpu/Backend.h"

namespace onnxrule::gpu {

struct Compiled {
  /// Its weights end with the device's.
  cpu::Compiled host;

  /// As in runtime::DeviceProgram.
  struct Kernel {
    int64_t groupSize, argumentCount, writeCount, readCount;
    bool shuffles;
  };
  bool usesDevice = false;
  std::vector<Kernel> kernels;
  std::vector<Image> images;
  std::vector<std::string> messages;
  int64_t weightOffset = 0, weightBytes = 0;
  int64_t arenaBytes = 0, slotCount = 0;
  runtime::DeviceNeeds needs{};

  /// For each launch id, whether it is on the device.
  std::vector<uint8_t> launchOnDevice;
  /// A line for each launch.
  std::string schedule;
};

/// Changes `program`. The options' CPU is the host's. Throws CompileError.
Compiled compile(stage::Program &program, const cpu::Options &options, const Backend &backend);

} // namespace onnxrule::gpu
