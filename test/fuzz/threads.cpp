// Eight threads call the model in ./first.so. Meanwhile another loads, runs and unloads ./second.so, which holds the
// same model and shares the pool. Every result must have the bits that one thread gives alone.
#include "runtime/include/onnxrule.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {

constexpr int callers = 8;
constexpr int64_t width = 64;
/// The last is large enough for kernels to be split between threads.
constexpr int64_t batches[] = {0, 1, 2, 3, 5, 8, 13, 600};

void expect(bool condition, const char *fault) {
  if (condition)
    return;
  std::puts(fault);
  std::quick_exit(1);
}

class Model {
public:
  Model(const char *path, int threads, onnxrule_pool *pool) : library(dlopen(path, RTLD_NOW)) {
    expect(library != nullptr, dlerror());
    api = reinterpret_cast<onnxrule_get_api_function>(dlsym(library, ONNXRULE_GET_API))();
    onnxrule_options options = {threads, pool, nullptr};
    expect(api->create(&options, &model, nullptr) == ONNXRULE_OK, "a model did not load");
  }
  Model(const Model &) = delete;
  ~Model() {
    api->destroy(model);
    dlclose(library);
  }

  /// Gives the status, and a hash of the output.
  [[nodiscard]] std::pair<onnxrule_status, size_t> run(int64_t batch, int64_t row, const int *cancel = nullptr) const {
    std::vector<float> x(batch * width);
    for (size_t k = 0; k < x.size(); ++k)
      x[k] = static_cast<float>((k * 7 + batch) % 23) / 23;
    const int64_t dims[] = {batch, width};
    const onnxrule_value inputs[] = {{.type = ONNXRULE_F32, .rank = 2, .dims = dims, .data = x.data()},
                                     {.type = ONNXRULE_I64, .data = &row}};
    onnxrule_value output;
    onnxrule_run_options options{.cancel = cancel};
    onnxrule_status status = api->run(model, inputs, 2, &output, 1, &options, nullptr);
    std::string_view bytes(static_cast<char *>(output.data), status == ONNXRULE_OK ? x.size() * sizeof(float) : 0);
    size_t hash = std::hash<std::string_view>()(bytes);
    api->release(&output, 1);
    return {status, hash};
  }

  void *library;
  const onnxrule_api *api;
  onnxrule_model *model = nullptr;
};

long residentKilobytes() {
  long size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * (getpagesize() / 1024);
}

} // namespace

int main(int argc, char **argv) {
  expect(argc == 2, "usage: threads CALLS");
  const int64_t calls = std::stoll(argv[1]);
  Model alone("./first.so", 1, nullptr);
  std::vector<std::pair<onnxrule_status, size_t>> expected;
  for (int64_t batch : batches)
    expect(expected.emplace_back(alone.run(batch, 1)).first == ONNXRULE_OK, "a run failed");

  onnxrule_pool *pool = nullptr;
  alone.api->pool_create(&pool, nullptr);
  Model shared("./first.so", 3, pool);
  std::atomic<int64_t> started = 0, loads = 0;
  std::atomic<long> early = 0, late = 0;
  {
    std::vector<std::jthread> threads;
    for (int caller = 0; caller < callers; ++caller)
      threads.emplace_back([&] {
        for (int64_t call = 0; (call = started.fetch_add(1, std::memory_order_relaxed)) < calls;) {
          size_t choice = call % 101 == 0 ? std::size(batches) - 1 : call % (std::size(batches) - 1);
          expect(shared.run(batches[choice], 1) == expected[choice], "a result differs");
          const int cancel = 1;
          if (call % 211 == 0)
            expect(shared.run(2, 9).first == ONNXRULE_RUN_FAILED && shared.run(2, 1, &cancel).first == ONNXRULE_STOPPED,
                   "a run did not fail");
          if (call == calls / 10 || call == calls - callers)
            (call == calls / 10 ? early : late) = residentKilobytes();
        }
      });
    for (; started.load(std::memory_order_relaxed) < calls; ++loads) {
      expect(Model("./second.so", 4, pool).run(batches[7], 1) == expected[7], "a result of the second model differs");
      usleep(2000);
    }
  }
  alone.api->pool_release(pool);
  std::printf("%ld calls and %ld loads: %ld kB were resident after a tenth, and %ld kB at the end\n", calls,
              loads.load(), early.load(), late.load());
}
