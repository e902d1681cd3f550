// HIP's functions on the emulator. A stream does its work only when it is waited for, so a missing wait shows.
// docs/rocm.md lists the variables that set it up.
#include "runtime/hip/Api.h"
#include "test/rocm/emulator/Kernel.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <sstream>
#include <utility>

using namespace onnxrule::emulator;
using namespace onnxrule::runtime::hip;

struct onnxrule::runtime::hip::Function {
  Kernel kernel;
  int device;
};
struct onnxrule::runtime::hip::Module {
  std::vector<Function> functions;
};
struct onnxrule::runtime::hip::Stream {
  int device;
  std::vector<std::function<void()>> work;
};
struct onnxrule::runtime::hip::Event {
  std::optional<std::chrono::steady_clock::time_point> time;
};

namespace {

/// One for each device, and never destroyed, since a model may outlive this library's destructors.
Memory *const memories = new Memory[8];
/// Running work shares it, and changes to the memories take it.
std::shared_mutex &mutex = *new std::shared_mutex;
thread_local int currentDevice = 0;
thread_local std::string reason;

uint64_t setting(const char *name, uint64_t otherwise) {
  const char *text = getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

std::vector<std::string> architectures() {
  const char *text = getenv("ONNXRULE_EMULATOR_DEVICES");
  std::istringstream list(text != nullptr ? text : "gfx1100");
  std::vector<std::string> names;
  for (std::string name; names.size() < 8 && list >> name;)
    names.push_back(name);
  return names;
}

Error fail(Error error, std::string why) {
  reason = std::move(why);
  return error;
}

Error checkDevice(int device) {
  return device >= 0 && device < std::ssize(architectures()) ? Success : fail(InvalidDevice, "there is no such device");
}

Error allocate(void **result, size_t bytes, bool isPinned) {
  std::unique_lock lock(mutex);
  Memory &memory = memories[currentDevice];
  bool fits = isPinned || memory.bytesInUse() + bytes <= setting("ONNXRULE_EMULATOR_BYTES", uint64_t{6} << 30);
  *result = reinterpret_cast<void *>(fits ? memory.allocate(bytes, isPinned) : 0);
  return *result != nullptr ? Success : fail(OutOfMemory, "out of memory");
}

/// Callers do not look at the results of these, so a mistake ends the process.
Error release(void *start, bool isPinned) {
  std::unique_lock lock(mutex);
  if (!memories[currentDevice].release(reinterpret_cast<uint64_t>(start), isPinned))
    throw Fault("what is freed is not an allocation of the current device");
  return Success;
}

Error enqueue(Stream *stream, std::function<void(const Memory &)> work) {
  if (stream == nullptr || stream->device != currentDevice)
    return fail(InvalidValue, "the stream is not one of the current device");
  stream->work.emplace_back([work = std::move(work), device = currentDevice] { work(memories[device]); });
  return Success;
}

} // namespace

extern "C" {
#define ONNXRULE_EXPORT(name, ...) [[gnu::visibility("default")]] name hip##name;
ONNXRULE_HIP_FUNCTIONS(ONNXRULE_EXPORT)

const char *hipGetErrorString(Error /*error*/) { return reason.c_str(); }

Error hipGetDeviceCount(int *count) {
  *count = static_cast<int>(architectures().size());
  return *count > 0 ? Success : NoDevice;
}

Error hipGetDeviceProperties(Properties *properties, int device) {
  if (Error error = checkDevice(device))
    return error;
  *properties = {};
  snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", architectures()[device].c_str());
  snprintf(properties->name, sizeof properties->name, "Emulator %d", device);
  return Success;
}

Error hipGetDevice(int *device) {
  *device = currentDevice;
  return Success;
}

Error hipSetDevice(int device) {
  if (Error error = checkDevice(device))
    return error;
  currentDevice = device;
  return Success;
}

Error hipModuleLoadData(Module **module, const void *image) try {
  std::vector<Kernel> kernels = loadCodeObject(static_cast<const char *>(image));
  *module = new Module;
  for (Kernel &kernel : kernels)
    (*module)->functions.push_back({std::move(kernel), currentDevice});
  return Success;
} catch (const Fault &fault) {
  return fail(InvalidImage, fault.what());
}

Error hipModuleUnload(Module *module) {
  delete module;
  return Success;
}

Error hipModuleGetFunction(Function **function, Module *module, const char *name) {
  auto found = std::ranges::find_if(module->functions, [&](const Function &each) { return each.kernel.name == name; });
  if (found == module->functions.end())
    return fail(NotFound, std::string("no kernel is named ") + name);
  *function = &*found;
  return Success;
}

Error hipModuleLaunchKernel(Function *function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                            unsigned blockY, unsigned blockZ, unsigned sharedBytes, Stream *stream, void **parameters,
                            void **extra) {
  const Kernel &kernel = function->kernel;
  auto marks = [&](int position, uintptr_t mark) { return reinterpret_cast<uintptr_t>(extra[position]) == mark; };
  if (gridY != 1 || gridZ != 1 || blockY != 1 || blockZ != 1 || sharedBytes != 0 || parameters != nullptr ||
      extra == nullptr || !marks(0, launchBufferPointer) || !marks(2, launchBufferSize) || !marks(4, launchEnd))
    return fail(InvalidValue, "the emulator takes only grids along one axis, with a buffer of arguments");
  if (gridX == 0 || blockX == 0 || blockX > kernel.largestGroup ||
      (kernel.requiredGroup != 0 && blockX != kernel.requiredGroup) || function->device != currentDevice ||
      *static_cast<size_t *>(extra[3]) != kernel.argumentBytes)
    return fail(InvalidValue, "the launch does not suit the metadata or the device of " + kernel.name);
  Dispatch dispatch{&kernel, gridX, blockX, std::string(static_cast<char *>(extra[1]), kernel.argumentBytes),
                    setting("ONNXRULE_EMULATOR_STEPS", uint64_t{1} << 30)};
  return enqueue(stream, [dispatch](const Memory &memory) { run(dispatch, memory); });
}

Error hipMalloc(void **result, size_t bytes) { return allocate(result, bytes, /*isPinned=*/false); }
Error hipHostMalloc(void **result, size_t bytes, unsigned /*flags*/) {
  return allocate(result, bytes, /*isPinned=*/true);
}
Error hipFree(void *start) { return release(start, /*isPinned=*/false); }
Error hipHostFree(void *start) { return release(start, /*isPinned=*/true); }

Error hipHostGetDevicePointer(void **onDevice, void *onHost, unsigned flags) {
  *onDevice = onHost;
  return flags == 0 ? Success : fail(InvalidValue, "the flags must be 0");
}

// Both sides must be allocations: with other host memory, HIP's copy would wait for the stream.
Error hipMemcpyAsync(void *target, const void *source, size_t bytes, CopyKind kind, Stream *stream) {
  if (kind != ByAddresses)
    return fail(InvalidValue, "the emulator takes only copies whose addresses tell their direction");
  return enqueue(stream, [=](const Memory &memory) {
    char *to = memory.at(reinterpret_cast<uint64_t>(target), bytes);
    char *from = memory.at(reinterpret_cast<uint64_t>(source), bytes);
    if (to < from + bytes && from < to + bytes)
      throw Fault("a copy overlaps itself");
    memcpy(to, from, bytes);
  });
}

Error hipStreamCreateWithFlags(Stream **stream, unsigned /*flags*/) {
  *stream = new Stream{currentDevice};
  return Success;
}

Error hipStreamDestroy(Stream *stream) {
  if (!stream->work.empty())
    throw Fault("a stream is destroyed with work that nothing waited for");
  delete stream;
  return Success;
}

Error hipStreamSynchronize(Stream *stream) try {
  std::shared_lock lock(mutex);
  for (const auto &work : std::exchange(stream->work, {}))
    work();
  return Success;
} catch (const Fault &fault) {
  return fail(LaunchFailure, fault.what());
}

Error hipEventCreate(Event **event) {
  *event = new Event;
  return Success;
}

Error hipEventDestroy(Event *event) {
  delete event;
  return Success;
}

Error hipEventRecord(Event *event, Stream *stream) {
  event->time.reset();
  return enqueue(stream, [event](const Memory &) { event->time = std::chrono::steady_clock::now(); });
}

Error hipEventElapsedTime(float *milliseconds, Event *start, Event *end) {
  if (!start->time || !end->time)
    return fail(InvalidValue, "an event has not happened yet");
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return Success;
}

} // extern "C"
