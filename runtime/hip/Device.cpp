// A device, its kernels and its memory.
#include "runtime/core/Message.h"
#include "runtime/hip/Hip.h"

namespace onnxrule::runtime {
namespace {

hip::Error loadKernels(Device &device) {
  const DeviceProgram &program = *device.program;
  if (program.kernelCount == 0)
    return hip::Success;
  hip::Properties properties;
  if (hip::Error result = device.hip.GetDeviceProperties(&properties, device.number))
    return result;
  hip::Module *module = nullptr;
  if (hip::Error result = device.hip.ModuleLoadData(&module, findImage(program, properties)->code))
    return result;
  device.module = module;
  for (int64_t kernel = 0; kernel < program.kernelCount; ++kernel) {
    char name[32];
    snprintf(name, sizeof name, "kernel%ld", kernel);
    hip::Function *function = nullptr;
    if (hip::Error result = device.hip.ModuleGetFunction(&function, module, name))
      return result;
    if (!device.functions.add(function))
      return hip::OutOfMemory;
  }
  return hip::Success;
}

hip::Error allocateMapped(const Library &hip, size_t bytes, void *&onDevice, void *&onHost) {
  if (hip::Error result = hip.HostMalloc(&onHost, bytes, hip::hostMallocMapped | hip::hostMallocCoherent))
    return result;
  hip::Error result = hip.HostGetDevicePointer(&onDevice, onHost, 0);
  if (result != hip::Success)
    hip.HostFree(onHost);
  return result;
}

} // namespace

onnxrule_status openDevice(const DeviceProgram &program, size_t index, Device *&device, onnxrule_error *error) {
  auto *made = create<Device>();
  if (!made) {
    Message(error).add("cannot open the device: the host is out of memory");
    return ONNXRULE_OUT_OF_MEMORY;
  }
  made->number = static_cast<int>(index);
  made->program = &program;
  onnxrule_status status = made->hip.open(error);
  if (status == ONNXRULE_OK)
    status = Selection(*made).attempt("load the kernels", error, [&] { return loadKernels(*made); });
  if (status == ONNXRULE_OK)
    device = made;
  else
    closeDevice(made);
  return status;
}

void closeDevice(Device *device) {
  if (device && device->module) {
    Selection selection(*device);
    device->hip.ModuleUnload(device->module);
  }
  destroy(device);
}

onnxrule_status allocate(Device &device, size_t bytes, bool isMapped, Allocation &allocation, onnxrule_error *error) {
  char action[80];
  snprintf(action, sizeof action, "allocate %zu bytes of %s memory", bytes, isMapped ? "pinned" : "device");
  void *onDevice = nullptr, *onHost = nullptr;
  onnxrule_status status = Selection(device).attempt(action, error, [&] {
    return isMapped ? allocateMapped(device.hip, bytes, onDevice, onHost) : device.hip.Malloc(&onDevice, bytes);
  });
  if (status == ONNXRULE_OK)
    allocation = {reinterpret_cast<int64_t>(onDevice), bytes, static_cast<char *>(onHost)};
  return status;
}

void release(Device &device, Allocation &allocation) {
  if (allocation.bytes == 0)
    return;
  Selection selection(device);
  if (allocation.mapped)
    device.hip.HostFree(allocation.mapped);
  else
    device.hip.Free(reinterpret_cast<void *>(allocation.address));
  allocation = {};
}

} // namespace onnxrule::runtime
