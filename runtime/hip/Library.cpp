// Opens HIP, and says which devices a program can use.
#include "runtime/core/Message.h"
#include "runtime/hip/Hip.h"

#include <algorithm>
#include <dlfcn.h>

namespace onnxrule::runtime {
namespace {

/// Without the settings that follow it, as in "gfx90a:sramecc+:xnack-". Our code objects suit all of those.
std::string_view architectureOf(const hip::Properties &properties) {
  return {properties.gcnArchName, strcspn(properties.gcnArchName, ":")};
}

void describeMismatch(const DeviceProgram &program, const hip::Properties &properties, Message message) {
  message.add("it is a ").addExcerpt(architectureOf(properties)).add(", and the model was compiled with --arch ");
  for (int64_t k = 0; k < program.imageCount; ++k)
    message.add("%s%s", k ? "," : "", program.images[k].name);
}

} // namespace

onnxrule_status Library::open(onnxrule_error *error) {
  // HIP leaves threads and exit handlers behind, so it is never closed. ROCm's packages do not put it on the path.
  void *library = nullptr;
  for (const char *name : {"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so", "libamdhip64.so"})
    if (!library)
      library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    Message(error).add("cannot load HIP (ROCm 6 or 7's hip-runtime-amd): %s", dlerror());
    return ONNXRULE_DEVICE_ERROR;
  }
  const char *missing = nullptr;
#define ONNXRULE_LOOK_UP(name, ...)                                                                                    \
  if (!(name = reinterpret_cast<hip::name *>(dlsym(library, "hip" #name))))                                            \
    missing = #name;
  ONNXRULE_HIP_FUNCTIONS(ONNXRULE_LOOK_UP)
#undef ONNXRULE_LOOK_UP
  if (missing)
    Message(error).add("this HIP library lacks hip%s", missing);
  return missing ? ONNXRULE_DEVICE_ERROR : ONNXRULE_OK;
}

onnxrule_status Library::check(hip::Error result, const char *action, onnxrule_error *error) const {
  if (result == hip::Success)
    return ONNXRULE_OK;
  Message message(error);
  message.add("cannot %s: ", action);
  if (result == hip::OutOfMemory) {
    message.add("the device is out of memory");
    return ONNXRULE_OUT_OF_MEMORY;
  }
  if (result == hip::NoDevice)
    message.add("HIP finds no AMD GPU; one needs the amdgpu driver, and access to /dev/kfd and /dev/dri");
  else
    message.add("%s (HIP error %u)", GetErrorString(result), result);
  return ONNXRULE_DEVICE_ERROR;
}

const DeviceImage *findImage(const DeviceProgram &program, const hip::Properties &properties) {
  for (const DeviceImage &image : std::span(program.images, program.imageCount))
    if (architectureOf(properties) == image.name)
      return &image;
  return nullptr;
}

onnxrule_status listDevices(const DeviceProgram &program, onnxrule_device *devices, size_t capacity, size_t &count,
                            onnxrule_error *error) {
  Library hip;
  int found = 0;
  if (onnxrule_status status = hip.open(error))
    return status;
  if (onnxrule_status status = hip.check(hip.GetDeviceCount(&found), "list the devices", error))
    return status;
  count = found;
  for (size_t index = 0; index < std::min(count, capacity); ++index) {
    hip::Properties properties;
    hip::Error result = hip.GetDeviceProperties(&properties, static_cast<int>(index));
    if (onnxrule_status status = hip.check(result, "list the devices", error))
      return status;
    onnxrule_error obstacle{};
    if (program.kernelCount > 0 && !findImage(program, properties))
      describeMismatch(program, properties, Message(&obstacle));
    onnxrule_device &device = devices[index];
    snprintf(device.name, sizeof device.name, "%s", properties.name);
    snprintf(device.obstacle, sizeof device.obstacle, "%.*s", int{sizeof device.obstacle - 1}, obstacle.message);
    snprintf(device.kind, sizeof device.kind, "%s", properties.integrated ? "integrated" : "discrete");
  }
  return ONNXRULE_OK;
}

} // namespace onnxrule::runtime
