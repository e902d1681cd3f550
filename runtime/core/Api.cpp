// The functions of onnxrule.h. The linker exports each `onnxrule_api_NAME` under the model's prefix.
#include "runtime/core/CpuFeatures.h"
#include "runtime/core/Machine.h"
#include "runtime/core/Pool.h"
#include "runtime/core/Ports.h"

#include <algorithm>
#include <atomic>
#include <sys/mman.h>
#include <tuple>

using namespace onnxrule::runtime;

struct onnxrule_model {
  ~onnxrule_model() {
    for (std::atomic<Call *> &place : idleCalls)
      destroy(place.load());
    if (pool)
      withdrawCode(*pool);
    releasePool(pool);
    if (device)
      onnxrule_manifest.deviceHooks->close(device);
  }

  /// Null if memory ran out.
  Call *takeCall() {
    for (std::atomic<Call *> &place : idleCalls)
      if (place.load(std::memory_order_relaxed))
        if (Call *call = place.exchange(nullptr, std::memory_order_acquire))
          return call;
    auto *call = create<Call>();
    if (!call || !call->prepare()) {
      destroy(call);
      return nullptr;
    }
    call->threads = threads;
    call->pool = pool;
    call->knownStrings = &knownStrings;
    call->deviceModel = device;
    return call;
  }

  void returnCall(Call *call) {
    for (std::atomic<Call *> &place : idleCalls)
      if (Call *empty = nullptr; !place.load(std::memory_order_relaxed) && place.compare_exchange_strong(empty, call))
        return;
    destroy(call);
  }

  int threads = 1;
  onnxrule_pool *pool = nullptr;
  StringSet knownStrings;
  DeviceModel *device = nullptr;
  /// An array of atomics has no lock that a fork could leave held.
  std::atomic<Call *> idleCalls[maxThreads] = {};
};

namespace {

onnxrule_status refuse(onnxrule_error *error, const char *reason) {
  Message(error).add("%s", reason);
  return ONNXRULE_INVALID_ARGUMENT;
}

onnxrule_status lackMemory(onnxrule_error *error, const char *purpose) {
  Message(error).add("cannot allocate %s", purpose);
  return ONNXRULE_OUT_OF_MEMORY;
}

bool checkCount(const char *noun, const void *values, size_t count, size_t expected, onnxrule_error *error) {
  if (!values)
    count = 0;
  if (count != expected)
    Message(error).add("the model has %zu %s%s, but the call has %zu", expected, noun, expected == 1 ? "" : "s", count);
  return count == expected;
}

bool loadKnownStrings(StringSet &strings) {
  const size_t *offsets = onnxrule_manifest.stringOffsets;
  for (size_t id = 0; id < onnxrule_manifest.stringCount; ++id) {
    std::string_view text(onnxrule_manifest.stringBytes + offsets[id], offsets[id + 1] - offsets[id]);
    if (!strings.add(text, StringSet::hash(text)))
      return false;
  }
  return true;
}

void execute(Call &call, const onnxrule_value *inputs) {
  const int64_t *handles = acceptInputs(call, inputs);
  if (call.failed)
    return;
  StandardFloatMode mode;
  onnxrule_manifest.entry(&call, handles);
  if (call.device)
    onnxrule_manifest.deviceHooks->finish(call);
  finishOutputs(call);
}

} // namespace

void onnxrule::runtime::onnxrule_launch(CallHeader *header, Kernel kernel, const int64_t *arguments, int64_t tasks,
                                        int64_t cycles, int64_t id, int64_t operations, int64_t bytes) {
  Call &call = Call::of(header);
  if (tasks <= 0 || call.isToStop())
    return;
  int64_t start = call.options.profile ? nowInNanoseconds() : 0;
  runJob(*call.pool, {kernel, header, arguments, tasks}, call.threads, cycles);
  if (!call.options.profile)
    return;
  onnxrule_launch_record record = {static_cast<size_t>(id),     start, nowInNanoseconds(), operations, bytes, tasks,
                                   usefulThreads(tasks, cycles)};
  call.options.profile(call.options.context, &record);
}

extern "C" {

const onnxrule_info *onnxrule_api_info() { return &onnxrule_manifest.info; }

onnxrule_status onnxrule_api_pool_create(onnxrule_pool **pool, onnxrule_error *error) {
  if (!pool)
    return refuse(error, "the place for the pool is null");
  *pool = createPool();
  return *pool ? ONNXRULE_OK : lackMemory(error, "the thread pool");
}

void onnxrule_api_pool_release(onnxrule_pool *pool) { releasePool(pool); }

onnxrule_status onnxrule_api_create(const onnxrule_options *options, onnxrule_model **model, onnxrule_error *error) {
  if (!model)
    return refuse(error, "the place for the model is null");
  *model = nullptr;
  onnxrule_options chosen = options ? *options : onnxrule_options{};
  if (chosen.threads < 0)
    return refuse(error, "the number of threads is negative");
  if (onnxrule_status status = checkCpu(error))
    return status;

  auto *made = create<onnxrule_model>();
  if (!made)
    return lackMemory(error, "the model");
  made->threads = std::min(chosen.threads ? chosen.threads : countUsableCpus(), maxThreads);
  if (chosen.pool)
    retainPool(*chosen.pool);
  made->pool = chosen.pool ? chosen.pool : createPool();
  if (!made->pool || !loadKnownStrings(made->knownStrings)) {
    destroy(made);
    return lackMemory(error, "the model");
  }
  if (const DeviceHooks *hooks = onnxrule_manifest.deviceHooks) {
    if (onnxrule_status status = hooks->open(chosen.device, made->device, error)) {
      destroy(made);
      return status;
    }
  } else if (chosen.device) {
    destroy(made);
    return refuse(error, "a device is named, but the model was compiled for the CPU");
  } else if (onnxrule_manifest.info.weight_bytes >= hugePage) {
    madvise(const_cast<char *>(onnxrule_weights), onnxrule_manifest.info.weight_bytes, MADV_HUGEPAGE);
  } else {
    // A load whose mask is empty never faults its page in, and is very slow each time until something does.
    for (size_t offset = 0; offset < onnxrule_manifest.info.weight_bytes; offset += 4096)
      std::ignore = static_cast<char>(static_cast<const volatile char *>(onnxrule_weights)[offset]);
  }
  *model = made;
  return ONNXRULE_OK;
}

void onnxrule_api_destroy(onnxrule_model *model) { destroy(model); }

void onnxrule_api_release(onnxrule_value *outputs, size_t count) {
  for (size_t i = 0; outputs && i < count; ++i) {
    free(outputs[i].storage);
    if (outputs[i].device)
      outputs[i].device->release(outputs[i].device);
    outputs[i] = {};
  }
}

onnxrule_status onnxrule_api_run(onnxrule_model *model, const onnxrule_value *inputs, size_t inputCount,
                                 onnxrule_value *outputs, size_t outputCount, const onnxrule_run_options *options,
                                 onnxrule_error *error) {
  if (outputs)
    std::fill_n(outputs, outputCount, onnxrule_value{});
  if (!model)
    return refuse(error, "the model is null");
  if (!checkCount("input", inputs, inputCount, onnxrule_manifest.info.input_count, error) ||
      !checkCount("output", outputs, outputCount, onnxrule_manifest.info.output_count, error))
    return ONNXRULE_INVALID_ARGUMENT;
  Call *call = model->takeCall();
  if (!call)
    return lackMemory(error, "the working memory of a run");

  call->failed = 0;
  call->options = options ? *options : onnxrule_run_options{};
  call->startNanoseconds = call->options.timeout_ns ? nowInNanoseconds() : 0;
  call->error = error;
  call->inputs = inputs;
  call->outputs = outputs;
  execute(*call, inputs);
  auto status = static_cast<onnxrule_status>(call->failed);
  if (status != ONNXRULE_OK)
    onnxrule_api_release(outputs, outputCount);

  if (status == ONNXRULE_OUT_OF_MEMORY || status == ONNXRULE_STOPPED) {
    // What the run did manage to take goes back to the system.
    destroy(call);
  } else {
    call->heap.reset();
    call->newStrings.clear();
    model->returnCall(call);
  }
  return status;
}

onnxrule_status onnxrule_api_devices(onnxrule_device *devices, size_t capacity, size_t *count, onnxrule_error *error) {
  if (!count || (capacity && !devices))
    return refuse(error, "the place for the devices or their count is null");
  *count = 0;
  const DeviceHooks *hooks = onnxrule_manifest.deviceHooks;
  return hooks ? hooks->list(*onnxrule_manifest.deviceProgram, devices, capacity, *count, error) : ONNXRULE_OK;
}

const char *onnxrule_api_device_name(const onnxrule_model *model) {
  return model && model->device ? onnxrule_manifest.deviceHooks->nameOf(*model->device) : "";
}

onnxrule_status onnxrule_api_download(const onnxrule_device_tensor *tensor, void *data, onnxrule_error *error) {
  if (!tensor || (tensor->bytes && !data))
    return refuse(error, "the tensor or the place for its elements is null");
  return tensor->download(tensor, data, error);
}

[[gnu::visibility("default")]] const onnxrule_api *onnxrule_get_api() {
  static constexpr onnxrule_api api = {ONNXRULE_FORMAT_VERSION,  onnxrule_api_info,         onnxrule_api_create,
                                       onnxrule_api_destroy,     onnxrule_api_run,          onnxrule_api_release,
                                       onnxrule_api_pool_create, onnxrule_api_pool_release, onnxrule_api_devices,
                                       onnxrule_api_device_name, onnxrule_api_download};
  return &api;
}

} // extern "C"
