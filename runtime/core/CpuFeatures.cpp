#include "runtime/core/CpuFeatures.h"

#include "runtime/core/Manifest.h"
#include "runtime/core/Message.h"

#include <iterator>
#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace onnxrule::runtime {
namespace {

struct ThisCpu {
  uint64_t words[CpuFeature::Hwcap2 + 1] = {};
  unsigned savedState = 0;

#ifdef __x86_64__
  static constexpr auto &features = x86Features;

  ThisCpu() {
    // Each CPUID traps in a virtual machine, so each leaf is read once.
    struct Leaf {
      unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    };
    auto read = [](unsigned number, unsigned subleaf) {
      Leaf leaf;
      __cpuid_count(number, subleaf, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx);
      return leaf;
    };
    Leaf seven = read(0, 0).eax >= 7 ? read(7, 0) : Leaf();
    Leaf sevenSub1 = seven.eax >= 1 ? read(7, 1) : Leaf();
    words[CpuFeature::Leaf1Ecx] = read(1, 0).ecx;
    words[CpuFeature::Leaf7Ebx] = seven.ebx;
    words[CpuFeature::Leaf7Ecx] = seven.ecx;
    words[CpuFeature::Leaf7Edx] = seven.edx;
    words[CpuFeature::Leaf7Sub1Eax] = sevenSub1.eax;
    words[CpuFeature::Leaf7Sub1Edx] = sevenSub1.edx;
    words[CpuFeature::ExtendedEcx] = read(0x80000001, 0).ecx;
    if (words[CpuFeature::Leaf1Ecx] & bit_OSXSAVE)
      asm volatile("xgetbv" : "=a"(savedState) : "c"(0) : "edx");
  }
#else
  static constexpr auto &features = armFeatures;

  ThisCpu() {
    words[CpuFeature::Hwcap] = getauxval(AT_HWCAP);
    words[CpuFeature::Hwcap2] = getauxval(AT_HWCAP2);
  }
#endif

  [[nodiscard]] bool has(const CpuFeature &feature) const {
    return (words[feature.word] >> feature.bit & 1) && (savedState & feature.state) == feature.state;
  }

  /// As in Manifest::cpuFeatures.
  [[nodiscard]] uint64_t missingOf(uint64_t needed) const {
    for (size_t i = 0; i < std::size(features); ++i)
      needed &= ~(uint64_t{has(features[i])} << i);
    return needed;
  }
};

/// Its priority puts it ahead of the constructors of a program that links the model statically.
[[gnu::constructor(101)]] void chooseManifest() {
  size_t chosen = 0;
  if (onnxrule_manifest_count > 1)
    for (ThisCpu cpu; chosen + 1 < onnxrule_manifest_count && cpu.missingOf(onnxrule_manifests[chosen].cpuFeatures);)
      ++chosen;
  onnxrule_manifest = onnxrule_manifests[chosen];
}

} // namespace

Manifest onnxrule_manifest;

onnxrule_status checkCpu(onnxrule_error *error) {
  uint64_t missing = ThisCpu().missingOf(onnxrule_manifest.cpuFeatures);
  bool isSupported = true;
  Message message(error);
  for (size_t i = 0; i < std::size(ThisCpu::features); ++i) {
    const CpuFeature &feature = ThisCpu::features[i];
    if (!(missing >> i & 1))
      continue;
    if (isSupported)
      message.add("the model was compiled for %s, but this CPU lacks %s", onnxrule_manifest.info.cpu, feature.name);
    else
      message.add(", %s", feature.name);
    isSupported = false;
  }
  if (isSupported)
    return ONNXRULE_OK;
  message.add("; compile it on this machine, or with another --cpu");
  return ONNXRULE_UNSUPPORTED_CPU;
}

} // namespace onnxrule::runtime
