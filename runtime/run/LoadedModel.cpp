#include "runtime/run/LoadedModel.h"

#include <atomic>
#include <dlfcn.h>
#include <stdexcept>
#include <string>

namespace onnxrule::runtime {
namespace {

/// A spelling of `path` that no earlier call gave. Asked for a name that it has open, dlopen would return the old
/// library even if the model has since been compiled again. Asked for a new name, it compares files.
std::string freshSpelling(const std::filesystem::path &path) {
  static std::atomic<uint64_t> loads;
  std::string spelling;
  for (uint64_t bits = loads++; bits; bits >>= 1)
    spelling += bits & 1 ? "/." : "//.";
  return spelling + std::filesystem::absolute(path).string();
}

void *openLibrary(const std::filesystem::path &path) {
  std::string spelling = freshSpelling(path);
  if (void *library = dlopen(spelling.c_str(), RTLD_NOW | RTLD_LOCAL))
    return library;
  std::string reason = dlerror();
  if (reason.starts_with(spelling + ": "))
    reason.erase(0, spelling.size() + 2);
  throw std::runtime_error("cannot load " + path.string() + " as a compiled model: " + reason);
}

void check(onnxrule_status status, const onnxrule_error &error) {
  if (status != ONNXRULE_OK)
    throw std::runtime_error(error.message);
}

/// Lasts as long as the process, so that sessions that come and go don't start threads again.
onnxrule_pool *sharedPool(const onnxrule_api &api) {
  static onnxrule_pool *const pool = [&] {
    onnxrule_pool *created = nullptr;
    onnxrule_error error;
    check(api.pool_create(&created, &error), error);
    return created;
  }();
  return pool;
}

const onnxrule_api *apiOf(void *library, const std::filesystem::path &path) {
  auto getApi = reinterpret_cast<onnxrule_get_api_function>(dlsym(library, ONNXRULE_GET_API));
  if (!getApi)
    throw std::runtime_error(path.string() + " is a library, but not a compiled model");
  const onnxrule_api *api = getApi();
  if (api->format_version != ONNXRULE_FORMAT_VERSION)
    throw std::runtime_error(path.string() + " was made by another version of onnx-compile: compile it again");
  return api;
}

} // namespace

std::vector<onnxrule_device> listDevices(const std::filesystem::path &path) {
  std::unique_ptr<void, int (*)(void *)> library(openLibrary(path), dlclose);
  constexpr size_t capacity = 64;
  std::vector<onnxrule_device> devices(capacity);
  size_t count = 0;
  onnxrule_error error;
  check(apiOf(library.get(), path)->devices(devices.data(), capacity, &count, &error), error);
  devices.resize(std::min(count, capacity));
  return devices;
}

LoadedModel::LoadedModel(const std::filesystem::path &path, int threads, const char *device)
    : library(openLibrary(path), dlclose), api(apiOf(library.get(), path)), description(api->info()) {
  onnxrule_options options{.threads = threads, .pool = sharedPool(*api), .device = device};
  onnxrule_model *created = nullptr;
  onnxrule_error error;
  check(api->create(&options, &created, &error), error);
  model = {created, api->destroy};
}

} // namespace onnxrule::runtime
