/* The C API of compiled models. Each model's own header holds a copy of this text, followed by its functions. */
#ifndef ONNXRULE_API_H
#define ONNXRULE_API_H

#include <stddef.h>
#include <stdint.h>

/* Changes whenever a type below, or what models that share a pool expect of each other, does. */
#define ONNXRULE_FORMAT_VERSION 4

#ifdef __cplusplus
extern "C" {
#endif

typedef enum onnxrule_status {
  ONNXRULE_OK = 0,
  ONNXRULE_INVALID_ARGUMENT = 1, /* An input or option is not what the model takes. */
  ONNXRULE_RUN_FAILED = 2,       /* A check inside the model failed, such as on an index. */
  ONNXRULE_OUT_OF_MEMORY = 3,
  ONNXRULE_UNSUPPORTED_CPU = 4,
  ONNXRULE_DEVICE_ERROR = 5, /* There is no GPU that the model can use, or it has failed. */
  ONNXRULE_STOPPED = 6       /* The run was cancelled, or its time ran out. */
} onnxrule_status;

/* Receives the reason for any status but ONNXRULE_OK. Functions also accept NULL in its place. */
typedef struct onnxrule_error {
  char message[1024];
} onnxrule_error;

/* Numbered as in ONNX. An element of fewer than 8 bits takes the low bits of a byte of its own, and a bool is a byte
   that holds 0 or 1. */
typedef enum onnxrule_type {
  ONNXRULE_F32 = 1,
  ONNXRULE_U8 = 2,
  ONNXRULE_I8 = 3,
  ONNXRULE_U16 = 4,
  ONNXRULE_I16 = 5,
  ONNXRULE_I32 = 6,
  ONNXRULE_I64 = 7,
  ONNXRULE_STRING = 8, /* Each element is an onnxrule_string. */
  ONNXRULE_BOOL = 9,
  ONNXRULE_F16 = 10,
  ONNXRULE_F64 = 11,
  ONNXRULE_U32 = 12,
  ONNXRULE_U64 = 13,
  ONNXRULE_BF16 = 16,
  ONNXRULE_F8E4M3FN = 17,
  ONNXRULE_F8E4M3FNUZ = 18,
  ONNXRULE_F8E5M2 = 19,
  ONNXRULE_F8E5M2FNUZ = 20,
  ONNXRULE_U4 = 21,
  ONNXRULE_I4 = 22,
  ONNXRULE_F4E2M1 = 23,
  ONNXRULE_F8E8M0 = 24,
  ONNXRULE_U2 = 25,
  ONNXRULE_I2 = 26,
  ONNXRULE_F6E2M3 = 27,
  ONNXRULE_F6E3M2 = 28
} onnxrule_type;

typedef enum onnxrule_kind {
  ONNXRULE_TENSOR = 0,
  ONNXRULE_SEQUENCE = 1, /* Any number of items. */
  ONNXRULE_OPTIONAL = 2, /* No item, or one. */
  ONNXRULE_MAP = 3       /* Two items: the keys and the values, as tensors of rank 1 and equal size. */
} onnxrule_kind;

/* UTF-8 text. In an output a zero byte follows it; an input needs none. */
typedef struct onnxrule_string {
  const char *data;
  size_t size;
} onnxrule_string;

/* The elements of a tensor in a GPU's memory. */
typedef struct onnxrule_device_tensor onnxrule_device_tensor;

/* An input or an output. Fields that its kind doesn't use are zero. */
typedef struct onnxrule_value {
  onnxrule_kind kind;
  /* A tensor. Its elements are dense, row-major and aligned to their size. A run never changes an input's. */
  onnxrule_type type;
  size_t rank;
  const int64_t *dims;
  void *data;
  /* Any other kind. */
  size_t item_count;
  const struct onnxrule_value *items;
  /* In an output: the one block from malloc that holds all it points at, items included (whose own `storage` is NULL).
     It outlives the model and its library. Pass the output to `release`, or this pointer to free. */
  void *storage;
  /* In place of `data`, in an output that was kept on the device. That can be an input to later runs of the same model.
     Only `release` frees it, before the library is unloaded. */
  onnxrule_device_tensor *device;
  /* Only in a cache (see onnxrule_cache), and 0 if that is dense. */
  int64_t capacity;
} onnxrule_value;

/* Describes an input or an output. */
typedef struct onnxrule_port {
  const char *name;
  /* Outermost first, ending in a tensor or a map: a sequence of tensors is {ONNXRULE_SEQUENCE, ONNXRULE_TENSOR}. */
  size_t depth;
  const onnxrule_kind *nesting;
  onnxrule_type type;           /* Of the tensor, or of a map's values. */
  onnxrule_type key_type;       /* Of a map's keys. */
  int64_t rank;                 /* -1 if it varies. */
  const int64_t *dims;          /* -1 where one varies. */
  const char *const *dim_names; /* "" where one has no name. Tensor inputs must agree on dims of one name. */
  /* Of an input that was named as overridable: the model's own value, to pass when you have no other. Otherwise NULL.
   */
  const onnxrule_value *initializer;
} onnxrule_port;

/* In a model compiled with --growing-cache, an output that is an input with rows appended along an axis. Either value's
   elements lie as if that dim were its `capacity`. If the input has room, a run writes the new rows there, and the
   output has the input's `data` and does not own it. Otherwise the output owns a copy, with room for twice its rows. */
typedef struct onnxrule_cache {
  size_t input, output, axis;
} onnxrule_cache;

typedef struct onnxrule_property {
  onnxrule_string key, value;
} onnxrule_property;

/* What the ONNX file says about itself. A zero byte follows each string. */
typedef struct onnxrule_metadata {
  onnxrule_string producer_name, graph_name, domain, description, graph_description;
  int64_t version;
  size_t property_count;
  const onnxrule_property *properties;
} onnxrule_metadata;

typedef struct onnxrule_info {
  size_t input_count;
  const onnxrule_port *inputs;
  size_t output_count;
  const onnxrule_port *outputs;
  /* The ONNX nodes behind each place where the model launches a kernel. */
  size_t launch_count;
  const char *const *launch_names;
  const char *cpu; /* What it was compiled for: of several, the one whose code runs here. */
  uint64_t weight_bytes;
  uint64_t arena_bytes; /* The fixed part of the working memory of each concurrent run. */
  const char *target;   /* As given to --target. */
  /* For each of `launch_names`: 1 if it runs on the GPU, and 0 if on the host. */
  const uint8_t *launch_on_device;
  const onnxrule_metadata *metadata;
  /* Inputs of the ONNX graph that have an initializer and were not named as overridable, and so are constants. */
  size_t constant_count;
  const char *const *constant_names;
  size_t cache_count;
  const onnxrule_cache *caches;
} onnxrule_info;

/* A GPU, or a driver that stands in for one. */
typedef struct onnxrule_device {
  char name[256];
  char kind[16];      /* "discrete", "integrated", "virtual", "other" or "software", in the order of preference. */
  char obstacle[256]; /* Why this model cannot use it, or "". */
} onnxrule_device;

/* A loaded model. Any number of threads may run it at once. */
typedef struct onnxrule_model onnxrule_model;

/* Worker threads, which models from any libraries of one format version can share. It lasts until it is released and
   the last of its models is destroyed; the library that made it may be unloaded before then. */
typedef struct onnxrule_pool onnxrule_pool;

/* All zero, or NULL in its place, gives the defaults. */
typedef struct onnxrule_options {
  /* The most threads that work on one run, the caller's included. 0 is one for each CPU that the process may use. */
  int32_t threads;
  /* NULL gives the model a pool of its own. A pool grows to the largest `threads` among its models. */
  onnxrule_pool *pool;
  /* For a GPU target: a position in the list of devices, such as "1", or a part of a name. NULL prefers a real GPU. */
  const char *device;
} onnxrule_options;

/* What one run asked of the GPU. */
typedef struct onnxrule_device_counts {
  int64_t launches, barriers;
  /* Batches that the host waited for, and those among them that needed a new command buffer. */
  int64_t submissions, recordings;
  int64_t bytes_to_device, bytes_from_device;
  /* The sum of the launches' `bytes`. */
  int64_t kernel_bytes;
} onnxrule_device_counts;

/* One call of a kernel. */
typedef struct onnxrule_launch_record {
  size_t launch;            /* Its index in `launch_names`. */
  int64_t start_ns, end_ns; /* On CLOCK_MONOTONIC. */
  /* The arithmetic that it did, a multiply-add counting as two, and the size of what it read and wrote. Both are 0 for
     a kernel that only pads a tensor, or that updates one in place. */
  int64_t operations, bytes;
  /* The pieces that threads can share, and the most threads that the runtime would give them to. */
  int64_t tasks, useful_threads;
} onnxrule_launch_record;

/* All zero, or NULL in its place, gives the defaults. The functions are called on the thread that called `run`. */
typedef struct onnxrule_run_options {
  void *context; /* Passed to the functions. */
  /* Supplies the `bytes` for the elements of output number `output`, which the caller then owns, also if the run fails.
     They must be aligned to the element's size and overlap no input. Returning NULL leaves it to the runtime. It is
     called only for outputs that are plain tensors, and not for strings or caches. */
  void *(*allocate)(void *context, size_t output, onnxrule_type type, size_t rank, const int64_t *dims, size_t bytes);
  /* Called after each kernel. With it, a GPU runs one kernel at a time. */
  void (*profile)(void *context, const onnxrule_launch_record *record);
  /* A flag for each output. A plain tensor that is flagged, and that the GPU computed, stays there. */
  const uint8_t *keep_on_device;
  /* Set by a run that uses a GPU. */
  onnxrule_device_counts *counts;
  /* The run stops once another thread or a signal handler stores anything but 0 here, or, unless `timeout_ns` is 0,
     once it has taken that long. It looks before each kernel and each step of a loop. */
  const volatile int *cancel;
  int64_t timeout_ns;
} onnxrule_run_options;

/* A library's functions. It also exports each under the model's prefix, such as `model_run`. */
typedef struct onnxrule_api {
  uint32_t format_version; /* Use nothing else unless this is ONNXRULE_FORMAT_VERSION. */
  /* Lasts until the library is unloaded. */
  const onnxrule_info *(*info)(void);
  /* Fails with ONNXRULE_UNSUPPORTED_CPU if this CPU lacks what the model was compiled for. */
  onnxrule_status (*create)(const onnxrule_options *options, onnxrule_model **model, onnxrule_error *error);
  /* No run may be in progress. Destroy a library's models before unloading it. Accepts NULL. */
  void (*destroy)(onnxrule_model *model);
  /* Takes every input and gives every output, in the order of `info`. After a failure the outputs are all zero, and the
     model is still usable. */
  onnxrule_status (*run)(onnxrule_model *model, const onnxrule_value *inputs, size_t input_count,
                         onnxrule_value *outputs, size_t output_count, const onnxrule_run_options *options,
                         onnxrule_error *error);
  /* Frees outputs, and sets them to zero. */
  void (*release)(onnxrule_value *outputs, size_t count);
  /* Starts no thread until a run needs one. */
  onnxrule_status (*pool_create)(onnxrule_pool **pool, onnxrule_error *error);
  /* Any library's function may release any pool. Accepts NULL. */
  void (*pool_release)(onnxrule_pool *pool);
  /* Describes the first `capacity` devices of the model's target, and counts them all. The CPU target has none. */
  onnxrule_status (*devices)(onnxrule_device *devices, size_t capacity, size_t *count, onnxrule_error *error);
  /* The name of the device that the model uses, or "" if it needs none. */
  const char *(*device_name)(const onnxrule_model *model);
  /* Copies all the elements of a tensor that was kept on the device to `data`. */
  onnxrule_status (*download)(const onnxrule_device_tensor *tensor, void *data, onnxrule_error *error);
} onnxrule_api;

/* For dlopen: every model's library exports a function of this name and type. */
#define ONNXRULE_GET_API "onnxrule_get_api"
typedef const onnxrule_api *(*onnxrule_get_api_function)(void);

/* The name that rules use for a type, such as "f32", or "unknown". */
static inline const char *onnxrule_type_name(onnxrule_type type) {
  static const char *const names[] = {
      "unknown",    "f32", "u8",  "i8",     "u16",     "i16",     "i32",  "i64",      "string",     "bool",
      "f16",        "f64", "u32", "u64",    "unknown", "unknown", "bf16", "f8e4m3fn", "f8e4m3fnuz", "f8e5m2",
      "f8e5m2fnuz", "u4",  "i4",  "f4e2m1", "f8e8m0",  "u2",      "i2",   "f6e2m3",   "f6e3m2"};
  const size_t index = type;
  return names[index < sizeof names / sizeof *names ? index : 0];
}

/* The bytes that one element takes. */
static inline size_t onnxrule_type_size(onnxrule_type type) {
  if (type == ONNXRULE_STRING)
    return sizeof(onnxrule_string);
  if (type == ONNXRULE_I64 || type == ONNXRULE_U64 || type == ONNXRULE_F64)
    return 8;
  if (type == ONNXRULE_I32 || type == ONNXRULE_U32 || type == ONNXRULE_F32)
    return 4;
  if (type == ONNXRULE_I16 || type == ONNXRULE_U16 || type == ONNXRULE_F16 || type == ONNXRULE_BF16)
    return 2;
  return 1;
}

#ifdef __cplusplus
}
#endif

#endif
