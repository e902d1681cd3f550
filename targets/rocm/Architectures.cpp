#include "targets/rocm/Architectures.h"

#include "gen/stage/Program.h"

#include <llvm/ADT/StringExtras.h>

namespace onnxrule::rocm {
namespace {

/// `busyThreads` gives each SIMD of a large card two or three waves.
constexpr gpu::Description wavesOf(int64_t size) {
  return {.subgroupSize = size,
          .groupSize = 256,
          .sharedBytes = 64 << 10,
          .busyThreads = 512 * size,
          .sharedReadCost = 2,
          .stagingCost = 8};
}

constexpr gpu::Description withMatrices(gpu::Description description) {
  description.multipliesMatrices = true;
  return description;
}

/// The matrix instructions of RDNA 4 and CDNA have other layouts, and no test could execute them.
constexpr gpu::Description rdna3 = withMatrices(wavesOf(32)), rdna4 = wavesOf(32), cdna = wavesOf(64);

constexpr std::pair<llvm::StringLiteral, gpu::Description> processors[] = {
    {"gfx908", cdna},   {"gfx90a", cdna},   {"gfx942", cdna},   {"gfx950", cdna},   {"gfx1100", rdna3},
    {"gfx1101", rdna3}, {"gfx1102", rdna3}, {"gfx1103", rdna3}, {"gfx1150", rdna3}, {"gfx1151", rdna3},
    {"gfx1152", rdna3}, {"gfx1153", rdna3}, {"gfx1200", rdna4}, {"gfx1201", rdna4}};

Architecture parseArchitecture(llvm::StringRef name) {
  llvm::StringRef processor = name;
  bool hasLongWaves = processor.consume_back(":wave64");
  for (const auto &[known, description] : processors)
    if (known == processor)
      return {processor.str(), hasLongWaves ? cdna : description};
  throw stage::CompileError("unknown architecture '" + name.str() + "' for the rocm target: use one or more of " +
                            llvm::join(llvm::make_first_range(processors), ", "));
}

} // namespace

std::vector<Architecture> parseArchitectures(llvm::StringRef list) {
  std::vector<Architecture> architectures;
  for (llvm::StringRef name : llvm::split(list, ',')) {
    Architecture next = parseArchitecture(name.trim());
    if (llvm::any_of(architectures, [&](const Architecture &each) { return each.processor == next.processor; }))
      throw stage::CompileError("--arch names " + next.processor + " twice");
    architectures.push_back(next);
  }
  return architectures;
}

gpu::Description describeAll(llvm::ArrayRef<Architecture> architectures) {
  gpu::Description common = std::ranges::min_element(architectures, {}, [](const Architecture &each) {
                              return each.description.subgroupSize;
                            })->description;
  common.multipliesMatrices =
      llvm::all_of(architectures, [](const Architecture &each) { return each.description.multipliesMatrices; });
  return common;
}

} // namespace onnxrule::rocm
