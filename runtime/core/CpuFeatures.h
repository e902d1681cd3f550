// The CPU features that generated code may use beyond its architecture's baseline, and how to test for each. The
// compiler turns all others off, so a library never runs an instruction that it didn't check for.
#pragma once

#include "runtime/include/onnxrule.h"

namespace onnxrule::runtime {

struct CpuFeature {
  const char *name; ///< LLVM's.
  /// Which word reports it: a register of a CPUID leaf, or an entry of the auxiliary vector.
  enum Word : uint8_t {
    Leaf1Ecx,
    Leaf7Ebx,
    Leaf7Ecx,
    Leaf7Edx,
    Leaf7Sub1Eax,
    Leaf7Sub1Edx,
    ExtendedEcx,
    Hwcap,
    Hwcap2
  } word;
  uint8_t bit;
  /// The bits of XCR0 which say that the system saves its registers.
  enum State : uint8_t { None = 0, Ymm = 0x06, Zmm = 0xe6 } state = None;
};

inline constexpr CpuFeature x86Features[] = {
    {"sse3", CpuFeature::Leaf1Ecx, 0},
    {"ssse3", CpuFeature::Leaf1Ecx, 9},
    {"sse4.1", CpuFeature::Leaf1Ecx, 19},
    {"sse4.2", CpuFeature::Leaf1Ecx, 20},
    {"movbe", CpuFeature::Leaf1Ecx, 22},
    {"popcnt", CpuFeature::Leaf1Ecx, 23},
    {"lzcnt", CpuFeature::ExtendedEcx, 5},
    {"bmi", CpuFeature::Leaf7Ebx, 3},
    {"bmi2", CpuFeature::Leaf7Ebx, 8},
    {"avx", CpuFeature::Leaf1Ecx, 28, CpuFeature::Ymm},
    {"fma", CpuFeature::Leaf1Ecx, 12, CpuFeature::Ymm},
    {"f16c", CpuFeature::Leaf1Ecx, 29, CpuFeature::Ymm},
    {"avx2", CpuFeature::Leaf7Ebx, 5, CpuFeature::Ymm},
    {"avxvnni", CpuFeature::Leaf7Sub1Eax, 4, CpuFeature::Ymm},
    {"avxvnniint8", CpuFeature::Leaf7Sub1Edx, 4, CpuFeature::Ymm},
    {"avx512f", CpuFeature::Leaf7Ebx, 16, CpuFeature::Zmm},
    {"avx512dq", CpuFeature::Leaf7Ebx, 17, CpuFeature::Zmm},
    {"avx512cd", CpuFeature::Leaf7Ebx, 28, CpuFeature::Zmm},
    {"avx512bw", CpuFeature::Leaf7Ebx, 30, CpuFeature::Zmm},
    {"avx512vl", CpuFeature::Leaf7Ebx, 31, CpuFeature::Zmm},
    {"avx512vbmi", CpuFeature::Leaf7Ecx, 1, CpuFeature::Zmm},
    {"avx512vbmi2", CpuFeature::Leaf7Ecx, 6, CpuFeature::Zmm},
    {"avx512vnni", CpuFeature::Leaf7Ecx, 11, CpuFeature::Zmm},
    {"avx512bf16", CpuFeature::Leaf7Sub1Eax, 5, CpuFeature::Zmm},
    {"avx512fp16", CpuFeature::Leaf7Edx, 23, CpuFeature::Zmm},
};

inline constexpr CpuFeature armFeatures[] = {
    {"fullfp16", CpuFeature::Hwcap, 10}, {"rdm", CpuFeature::Hwcap, 12},   {"dotprod", CpuFeature::Hwcap, 20},
    {"fp16fml", CpuFeature::Hwcap, 23},  {"i8mm", CpuFeature::Hwcap2, 13}, {"bf16", CpuFeature::Hwcap2, 14},
};

/// Whether this CPU can run the model's code.
onnxrule_status checkCpu(onnxrule_error *error);

} // namespace onnxrule::runtime
