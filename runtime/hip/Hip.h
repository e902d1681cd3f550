// The device interface on HIP. Its library is opened at run time, so a model's library does not depend on it.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/List.h"
#include "runtime/hip/Api.h"

namespace onnxrule::runtime {

struct Library {
  onnxrule_status open(onnxrule_error *error);
  /// The status for a result. `action` completes "cannot ...".
  onnxrule_status check(hip::Error result, const char *action, onnxrule_error *error) const;

#define ONNXRULE_DECLARE(name, ...) hip::name *name = nullptr;
  ONNXRULE_HIP_FUNCTIONS(ONNXRULE_DECLARE)
#undef ONNXRULE_DECLARE
};

/// The code object for a device, or null.
const DeviceImage *findImage(const DeviceProgram &program, const hip::Properties &properties);

struct Device {
  Library hip;
  int number = 0;
  const DeviceProgram *program = nullptr;
  hip::Module *module = nullptr;
  List<hip::Function *> functions;
};

/// HIP works on the calling thread's current device, which the caller may be relying on too.
class Selection {
public:
  explicit Selection(const Device &device) : device(device), previous(device.number) {
    result = device.hip.GetDevice(&previous);
    if (result == hip::Success && previous != device.number)
      result = device.hip.SetDevice(device.number);
  }
  Selection(const Selection &) = delete;
  Selection &operator=(const Selection &) = delete;
  ~Selection() {
    if (previous != device.number)
      device.hip.SetDevice(previous);
  }

  /// Does `work` if the device could be selected.
  template <typename Work> onnxrule_status attempt(const char *action, onnxrule_error *error, Work work) {
    return device.hip.check(result == hip::Success ? work() : result, action, error);
  }

private:
  const Device &device;
  int previous;
  hip::Error result;
};

} // namespace onnxrule::runtime
