#include "targets/cpu/Description.h"

#include "gen/stage/Program.h"
#include "runtime/core/CpuFeatures.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <unistd.h>

namespace onnxrule::cpu {
namespace {

using FeatureSet = llvm::StringMap<bool>;

/// Turns off each of `implied`, then turns on the baseline and whichever checkable features are present. LLVM applies
/// the list in order, and a feature brings back those that it builds on.
std::string selectFeatures(llvm::ArrayRef<llvm::StringRef> implied, llvm::ArrayRef<llvm::StringRef> baseline,
                           llvm::ArrayRef<runtime::CpuFeature> checkable, const FeatureSet &present) {
  std::vector<llvm::StringRef> kept(baseline);
  for (const runtime::CpuFeature &feature : checkable)
    if (present.lookup(feature.name))
      kept.emplace_back(feature.name);
  std::vector<std::string> list;
  for (llvm::StringRef name : implied)
    if (!llvm::is_contained(kept, name))
      list.push_back("-" + name.str());
  for (llvm::StringRef name : kept)
    list.push_back("+" + name.str());
  return llvm::join(list, ",");
}

Description describeX86(llvm::StringRef name, const FeatureSet *host) {
  llvm::SmallVector<llvm::StringRef> implied;
  llvm::X86::getFeaturesForCPU(name, implied);
  FeatureSet named;
  for (llvm::StringRef feature : implied)
    named[feature] = true;
  const FeatureSet &present = host ? *host : named;

  Description cpu = {.triple = "x86_64-unknown-linux-gnu", .name = name.str()};
  cpu.features = selectFeatures(implied, {"64bit", "x87", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2"},
                                runtime::x86Features, present);
  if (present.lookup("avx512vl") && present.lookup("avx512bw") && present.lookup("avx512dq")) {
    cpu.vectorBytes = 64;
    cpu.vectorRegisters = 32;
    cpu.hasMaskRegisters = true;
    // Zen 3 has such adders too, but with 16 registers a tile that uses them is no faster.
    cpu.hasSeparateAdders = name.starts_with("znver");
    cpu.l2Bytes = 1 << 20;
  } else if (present.lookup("avx2")) {
    cpu.vectorBytes = 32;
  }
  return cpu;
}

Description describeArm(const llvm::AArch64::CpuInfo &info, const FeatureSet *host) {
  llvm::AArch64::ExtensionSet extensions;
  extensions.addCPUDefaults(info);
  std::vector<llvm::StringRef> implied;
  FeatureSet named;
  for (const llvm::AArch64::ExtensionInfo &extension : llvm::AArch64::Extensions) {
    if (!extensions.Enabled.test(extension.ID))
      continue;
    implied.push_back(extension.PosTargetFeature.drop_front());
    named[implied.back()] = true;
  }
  // LLVM reports only some of an Arm host's features, so the rest go by its name.
  if (host)
    for (const auto &feature : *host)
      named[feature.first()] = feature.second;

  return {.triple = "aarch64-unknown-linux-gnu",
          .name = info.Name.str(),
          .features = selectFeatures(implied, {"fp-armv8", "neon"}, runtime::armFeatures, named),
          .vectorRegisters = 32,
          .l1Bytes = 64 << 10};
}

Description describeHost() {
  FeatureSet features = llvm::sys::getHostCPUFeatures();
  llvm::StringRef name = llvm::sys::getHostCPUName();
  Description cpu =
      llvm::Triple(llvm::sys::getProcessTriple()).isX86()
          ? describeX86(llvm::X86::parseArchX86(name, /*Only64Bit=*/true) ? name : "x86-64", &features)
          : describeArm(llvm::AArch64::parseCpu(name).value_or(*llvm::AArch64::parseCpu("generic")), &features);
  if (long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
    cpu.l1Bytes = bytes;
  if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    cpu.l2Bytes = bytes;
  return cpu;
}

} // namespace

Description describe(std::string_view name) {
  if (name == "native")
    return describeHost();
  // "generic" doesn't say which architecture, so the baselines go by the names "x86-64" and "aarch64".
  if (name != "generic") {
    if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true))
      return describeX86(name, nullptr);
    if (auto info = llvm::AArch64::parseCpu(name == "aarch64" ? "generic" : name))
      return describeArm(*info, nullptr);
  }
  throw stage::CompileError("unknown CPU '" + std::string(name) +
                            "': use native, x86-64, x86-64-v2, x86-64-v3 (AVX2), x86-64-v4 (AVX-512), aarch64, or a "
                            "name that LLVM knows, such as znver4 or neoverse-n1");
}

} // namespace onnxrule::cpu
