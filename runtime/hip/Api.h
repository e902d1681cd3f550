// The part of HIP's interface that models use, so that building needs no ROCm. test/rocm/test_real_hip.py compares it
// with HIP's own headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace onnxrule::runtime::hip {

enum Error : uint32_t {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  NotFound = 500,
  LaunchFailure = 719,
};

enum CopyKind : uint32_t { ByAddresses = 4 };

struct Module;
struct Function;
struct Stream;
struct Event;

/// What the symbol `hipGetDeviceProperties` fills in. Since ROCm 6 the headers call it hipDeviceProp_tR0000.
struct alignas(8) Properties {
  char name[256];
  char unusedBefore[140];
  char gcnArchName[256];
  int integrated;
  char unusedAfter[136];
};

constexpr unsigned streamNonBlocking = 1, hostMallocMapped = 2, hostMallocCoherent = 0x40000000;
/// These mark the items in the last argument of a launch.
constexpr uintptr_t launchBufferPointer = 1, launchBufferSize = 2, launchEnd = 3;

// clang-format off
#define ONNXRULE_HIP_FUNCTIONS(X) \
  X(GetErrorString, const char *(Error)) \
  X(GetDeviceCount, Error(int *count)) \
  X(GetDeviceProperties, Error(Properties *, int device)) \
  X(GetDevice, Error(int *device)) \
  X(SetDevice, Error(int device)) \
  X(ModuleLoadData, Error(Module **, const void *image)) \
  X(ModuleUnload, Error(Module *)) \
  X(ModuleGetFunction, Error(Function **, Module *, const char *name)) \
  X(ModuleLaunchKernel, Error(Function *, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, \
                              unsigned blockY, unsigned blockZ, unsigned sharedBytes, Stream *, void **parameters, \
                              void **extra)) \
  X(Malloc, Error(void **, size_t bytes)) \
  X(Free, Error(void *)) \
  X(HostMalloc, Error(void **, size_t bytes, unsigned flags)) \
  X(HostFree, Error(void *)) \
  X(HostGetDevicePointer, Error(void **onDevice, void *onHost, unsigned flags)) \
  X(MemcpyAsync, Error(void *target, const void *source, size_t bytes, CopyKind, Stream *)) \
  X(StreamCreateWithFlags, Error(Stream **, unsigned flags)) \
  X(StreamDestroy, Error(Stream *)) \
  X(StreamSynchronize, Error(Stream *)) \
  X(EventCreate, Error(Event **)) \
  X(EventDestroy, Error(Event *)) \
  X(EventRecord, Error(Event *, Stream *)) \
  X(EventElapsedTime, Error(float *milliseconds, Event *start, Event *end))
// clang-format on

#define ONNXRULE_DECLARE(name, ...) using name = __VA_ARGS__;
ONNXRULE_HIP_FUNCTIONS(ONNXRULE_DECLARE)
#undef ONNXRULE_DECLARE

} // namespace onnxrule::runtime::hip
