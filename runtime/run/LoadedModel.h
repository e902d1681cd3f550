// A compiled model, loaded from its library at run time.
#pragma once

#include "runtime/include/onnxrule.h"

#include <filesystem>
#include <memory>
#include <vector>

namespace onnxrule::runtime {

/// All loaded models share one thread pool.
class LoadedModel {
public:
  /// Throws std::runtime_error with the reason. `threads` and `device` are as in onnxrule_options.
  LoadedModel(const std::filesystem::path &path, int threads, const char *device);

  const onnxrule_info &info() const { return *description; }
  const char *deviceName() const { return api->device_name(model.get()); }
  const onnxrule_api &functions() const { return *api; }

  /// `inputs` and `outputs` have one value for each port. Release the outputs.
  onnxrule_status run(const onnxrule_value *inputs, onnxrule_value *outputs, onnxrule_error &error,
                      const onnxrule_run_options *options = nullptr) const {
    return api->run(model.get(), inputs, description->input_count, outputs, description->output_count, options, &error);
  }

private:
  std::unique_ptr<void, int (*)(void *)> library;
  const onnxrule_api *api;
  const onnxrule_info *description;
  std::unique_ptr<onnxrule_model, void (*)(onnxrule_model *)> model{nullptr, nullptr};
};

/// The devices of a compiled model's target, and whether it can use them. Throws std::runtime_error.
std::vector<onnxrule_device> listDevices(const std::filesystem::path &path);

} // namespace onnxrule::runtime
