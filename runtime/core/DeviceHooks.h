// How the core reaches runtime/device, which only the models of GPU targets carry.
#pragma once

#include "runtime/DeviceAbi.h"
#include "runtime/include/onnxrule.h"

namespace onnxrule::runtime {

struct Call;
/// What a model, and what a Call, has on its device.
struct DeviceModel;
struct DeviceCall;

struct DeviceHooks {
  onnxrule_status (*list)(const DeviceProgram &program, onnxrule_device *devices, size_t capacity, size_t &count,
                          onnxrule_error *error);
  /// Leaves `model` null if the program needs no device.
  onnxrule_status (*open)(const char *choice, DeviceModel *&model, onnxrule_error *error);
  void (*close)(DeviceModel *model);
  const char *(*nameOf)(const DeviceModel &model);
  /// Waits for the device, once generated code has returned.
  void (*finish)(Call &call);
  void (*destroyCall)(DeviceCall *call);
};

} // namespace onnxrule::runtime

/// It brings its own functions, so that any library can take it.
struct onnxrule_device_tensor {
  onnxrule::runtime::DeviceModel *owner;
  int64_t address;
  size_t bytes;
  onnxrule_status (*download)(const onnxrule_device_tensor *tensor, void *data, onnxrule_error *error);
  void (*release)(onnxrule_device_tensor *tensor);
};
