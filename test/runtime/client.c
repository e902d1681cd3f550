/* A program that uses two compiled models, written to be valid as both C99 and C++17. It runs the check that its
   argument names. `affine` gives 2 * a + b for two f32[n, 4], and `pick` gives table[index] for an f32[3]. */
// NOLINTBEGIN(modernize-use-nullptr): it is also compiled as C99, which the header promises
#define _GNU_SOURCE 1

#include "affine.h"
#include "pick.h"

#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

/* Enough rows for a kernel to be split between threads. */
enum { LARGE = 100000 };

static onnxrule_error error;

static onnxrule_value tensor(onnxrule_type type, size_t rank, const int64_t *dims, void *data) {
  onnxrule_value value = {ONNXRULE_TENSOR, type, rank, dims, data, 0, NULL, NULL, NULL, 0};
  return value;
}

static const onnxrule_api linked = {
    ONNXRULE_FORMAT_VERSION, affine_info,         affine_create,  affine_destroy,     affine_run,     affine_release,
    affine_pool_create,      affine_pool_release, affine_devices, affine_device_name, affine_download};

static onnxrule_model *load(const onnxrule_api *api, int threads, onnxrule_pool *pool) {
  onnxrule_options options = {threads, pool, NULL};
  onnxrule_model *model = NULL;
  if (api->create(&options, &model, &error) != ONNXRULE_OK) {
    puts(error.message);
    exit(2);
  }
  return model;
}

static void run_affine(const onnxrule_api *api, onnxrule_model *model, int64_t rows, int seed,
                       const onnxrule_run_options *options) {
  int64_t dims[] = {rows, 4}, i;
  float *a = (float *)calloc((size_t)rows * 4 + 1, sizeof(float));
  onnxrule_value inputs[affine_INPUT_COUNT], output;
  for (i = 0; i < rows * 4; ++i)
    a[i] = (float)(seed + i % 1000);
  inputs[0] = inputs[1] = tensor(ONNXRULE_F32, 2, dims, rows ? a : NULL);
  EXPECT(api->run(model, inputs, 2, &output, 1, options, NULL) == ONNXRULE_OK);
  EXPECT(output.type == ONNXRULE_F32 && output.rank == 2 && output.dims[0] == rows && output.dims[1] == 4);
  for (i = 0; i < rows * 4; ++i)
    EXPECT(((float *)output.data)[i] == 3 * a[i]);
  api->release(&output, 1);
  free(a);
}

static void two_models(void) {
  onnxrule_model *affine = load(&linked, 0, NULL), *pick = NULL;
  int64_t index = 1;
  onnxrule_value input = tensor(ONNXRULE_I64, 0, NULL, &index), output;
  EXPECT(pick_create(NULL, &pick, &error) == ONNXRULE_OK);
  EXPECT(strcmp(affine_info()->inputs[1].name, "b") == 0 && strcmp(pick_info()->inputs[0].name, "index") == 0);
  EXPECT(affine_info()->inputs[0].dims[0] == -1 && strcmp(affine_info()->inputs[0].dim_names[0], "n") == 0);
  run_affine(&linked, affine, 0, 0, NULL);
  run_affine(&linked, affine, 3, 0, NULL);
  run_affine(&linked, affine, LARGE, 0, NULL);

  index = 7;
  EXPECT(pick_run(pick, &input, 1, &output, 1, NULL, &error) == ONNXRULE_RUN_FAILED);
  EXPECT(strstr(error.message, "index 7") && !output.data && !output.storage);
  index = 1;
  EXPECT(pick_run(pick, &input, 1, &output, 1, NULL, &error) == ONNXRULE_OK);
  pick_destroy(pick);
  affine_destroy(affine);
  EXPECT(*(float *)output.data == 20);
  free(output.storage);
}

static void refuses(onnxrule_model *model, onnxrule_value a, onnxrule_value b, const char *message) {
  onnxrule_value inputs[2], output;
  inputs[0] = a;
  inputs[1] = b;
  EXPECT(affine_run(model, inputs, 2, &output, 1, NULL, NULL) == ONNXRULE_INVALID_ARGUMENT);
  EXPECT(affine_run(model, inputs, 2, &output, 1, NULL, &error) == ONNXRULE_INVALID_ARGUMENT);
  puts(error.message);
  EXPECT(strstr(error.message, message));
}

static void bad_inputs(void) {
  onnxrule_model *model = load(&linked, 1, NULL);
  const int64_t one[] = {1, 4}, two[] = {2, 4}, wide[] = {1, 5}, negative[] = {-1, 4}, huge[] = {INT64_MAX / 2, 4};
  float data[9] = {0};
  onnxrule_value good = tensor(ONNXRULE_F32, 2, one, data), sequence = good, output;
  sequence.kind = ONNXRULE_SEQUENCE;
  refuses(model, good, tensor(ONNXRULE_F64, 2, one, data), "input 'b' must have type f32, but has f64");
  refuses(model, tensor(ONNXRULE_F32, 1, one, data), good, "input 'a' must have shape [?, 4], but has [1]");
  refuses(model, good, tensor(ONNXRULE_F32, 2, wide, data), "input 'b' must have shape [?, 4], but has [1, 5]");
  refuses(model, good, tensor(ONNXRULE_F32, 2, two, data), "dim 'n' is 1 in input 'a' (axis 0), but 2 in input 'b'");
  refuses(model, good, tensor(ONNXRULE_F32, 2, negative, data), "input 'b' has the negative dim -1");
  refuses(model, good, tensor(ONNXRULE_F32, 2, huge, data), "input 'b' is too large");
  refuses(model, good, tensor(ONNXRULE_F32, 2, one, NULL), "input 'b' has elements, but its pointer");
  refuses(model, good, tensor(ONNXRULE_F32, 2, NULL, data), "input 'b' has rank 2, but its pointer");
  refuses(model, good, tensor(ONNXRULE_F32, 2, one, (char *)data + 1), "input 'b' is not aligned to 4 bytes");
  refuses(model, good, sequence, "input 'b' must be a tensor, but is a sequence");
  EXPECT(affine_run(model, &good, 1, &output, 1, NULL, &error) == ONNXRULE_INVALID_ARGUMENT);
  EXPECT(strstr(error.message, "the model has 2 inputs, but the call has 1"));
  run_affine(&linked, model, 2, 0, NULL);
  affine_destroy(model);
}

static void *call_repeatedly(void *model) {
  int seed = (int)((uintptr_t)&seed / 4096 % 1000), i;
  for (i = 0; i < 2000; ++i)
    run_affine(&linked, (onnxrule_model *)model, i % 100 ? i % 7 : LARGE + i, seed + i, NULL);
  return NULL;
}

static void concurrent_callers(void) {
  onnxrule_model *model = load(&linked, 3, NULL);
  pthread_t threads[4];
  int i;
  for (i = 0; i < 4; ++i)
    EXPECT(pthread_create(&threads[i], NULL, call_repeatedly, model) == 0);
  for (i = 0; i < 4; ++i)
    pthread_join(threads[i], NULL);
  affine_destroy(model);
}

/* The library that made a pool, and whose code its workers run, goes away first. */
static void unloading(void) {
  void *library = dlopen("./twin.so", RTLD_NOW), *symbol = dlsym(library, ONNXRULE_GET_API);
  onnxrule_get_api_function get_api;
  const onnxrule_api *twin;
  onnxrule_model *first, *second;
  onnxrule_pool *pool;
  memcpy(&get_api, &symbol, sizeof symbol);
  twin = get_api();
  EXPECT(twin->format_version == ONNXRULE_FORMAT_VERSION && twin->pool_create(&pool, NULL) == ONNXRULE_OK);
  first = load(twin, 2, pool);
  second = load(&linked, 4, pool);
  twin->pool_release(pool);
  run_affine(twin, first, LARGE, 0, NULL);
  run_affine(&linked, second, LARGE, 1, NULL);
  twin->destroy(first);
  dlclose(library);
  EXPECT(!dlopen("./twin.so", RTLD_NOW | RTLD_NOLOAD));
  run_affine(&linked, second, LARGE, 2, NULL);
  affine_destroy(second);
}

static void forking(void) {
  onnxrule_model *model = load(&linked, 2, NULL);
  int status = 0;
  pid_t child;
  run_affine(&linked, model, LARGE, 0, NULL);
  child = fork();
  run_affine(&linked, model, LARGE, 1, NULL);
  affine_destroy(model);
  if (child != 0)
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static float own_output[8];

static void *allocate(void *context, size_t output, onnxrule_type type, size_t rank, const int64_t *dims,
                      size_t bytes) {
  EXPECT(context && output == 0 && type == ONNXRULE_F32 && rank == 2 && bytes == (size_t)dims[0] * 16);
  return bytes <= sizeof own_output ? own_output : NULL;
}

static void profile(void *context, const onnxrule_launch_record *record) {
  EXPECT(record->launch < affine_info()->launch_count && record->start_ns <= record->end_ns);
  ++*(int *)context;
}

static void callbacks(void) {
  onnxrule_model *model = load(&linked, 1, NULL);
  int launches = 0;
  onnxrule_run_options options = {&launches, allocate, profile, NULL, NULL, NULL, 0};
  run_affine(&linked, model, 2, 5, &options);
  run_affine(&linked, model, 3, 9, &options);
  EXPECT(own_output[0] == 15 && launches >= 2);
  affine_destroy(model);
}

static void float_mode(void) {
  onnxrule_model *model = load(&linked, 1, NULL);
  const int64_t dims[] = {1, 4};
  float a[4] = {0.5F}, b[4] = {1e-20F};
  onnxrule_value inputs[2], output;
  inputs[0] = tensor(ONNXRULE_F32, 2, dims, a);
  inputs[1] = tensor(ONNXRULE_F32, 2, dims, b);
  fesetround(FE_UPWARD);
  feclearexcept(FE_ALL_EXCEPT);
  EXPECT(affine_run(model, inputs, 2, &output, 1, NULL, NULL) == ONNXRULE_OK);
  EXPECT(!fetestexcept(FE_ALL_EXCEPT) && *(float *)output.data == 1);
  EXPECT(*(volatile float *)b + 1 > 1);
  affine_release(&output, 1);
  affine_destroy(model);
}

int main(int argc, char **argv) {
  const struct {
    const char *name;
    void (*run)(void);
  } checks[] = {{"two_models", two_models}, {"bad_inputs", bad_inputs}, {"concurrent_callers", concurrent_callers},
                {"unloading", unloading},   {"forking", forking},       {"callbacks", callbacks},
                {"float_mode", float_mode}};
  size_t i;
  for (i = 0; argc == 2 && i < sizeof checks / sizeof *checks; ++i) {
    if (strcmp(argv[1], checks[i].name) == 0) {
      checks[i].run();
      return 0;
    }
  }
  return 3;
}
// NOLINTEND(modernize-use-nullptr)
