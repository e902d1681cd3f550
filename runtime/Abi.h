// The contract between generated code and the runtime that is linked into the same library. Both come from one
// compiler, so it can change freely.
#pragma once

#include <cstdint>

namespace onnxrule::runtime {

/// What a tensor's handle points at. Elements are dense and row-major, and `data` is readable even if there are none.
struct BoxedTensor {
  void *data;
  const int64_t *dims;
  int64_t rank;
  int64_t type;
  /// Their address on the device, or 0. `data` is null while they are only there.
  int64_t device = 0;
};

/// The start of the state of one run. Each concurrent run has its own, which later runs reuse.
struct CallHeader {
  /// Nonzero once the run has failed. Generated code reads it after anything that can fail, and then returns.
  int64_t failed;
  /// The bytes that the model asked for, aligned to 64. They keep no value from run to run.
  char *arena;
  int64_t threads;
  /// While generated code asks for memory, the node that needs it. Otherwise null.
  const char *asker;
};

/// Does tasks `begin` to `end - 1`.
using Kernel = void (*)(CallHeader *call, const int64_t *arguments, int64_t begin, int64_t end);

constexpr int maxMessageArguments = 32;

/// The generated function that runs the model. `inputs` holds a handle for each input.
using Entry = void (*)(CallHeader *call, const int64_t *inputs);

extern "C" {

/// Fails the run if its caller has cancelled it or its time is up.
void onnxrule_heed_stop(CallHeader *call);

/// Unless the run is to stop, runs all tasks, each thread taking neighbouring ones. `cycles` estimates the whole, so
/// that small kernels stay on one thread. `id`, `operations` and `bytes` only serve profiles.
void onnxrule_launch(CallHeader *call, Kernel kernel, const int64_t *arguments, int64_t tasks, int64_t cycles,
                     int64_t id, int64_t operations, int64_t bytes);

/// Fails the run, from any thread; the first failure wins. In `text`, byte 1 stands for the next argument as an
/// integer, byte 2 as a double's bits and byte 3 as a string's id.
void onnxrule_fail(CallHeader *call, const char *text, const int64_t *arguments);

/// At least `bytes` of memory aligned to 64, in place of what `slot` held. Slots only grow, and outlast the run. Fails
/// the run if `bytes` is negative (a size overflowed) or cannot be had.
void *onnxrule_reserve(CallHeader *call, int64_t slot, int64_t bytes);
void onnxrule_swap_slots(CallHeader *call, int64_t first, int64_t second);

/// Memory for the tensor that is output number `index`.
void *onnxrule_output_tensor(CallHeader *call, int64_t index, int64_t type, int64_t rank, const int64_t *dims);
/// Makes a copy of any handle's value output number `index`.
void onnxrule_output_handle(CallHeader *call, int64_t index, int64_t handle);

/// A handle to a copy of the tensor, which lasts until the run ends.
int64_t onnxrule_box(CallHeader *call, const void *data, int64_t type, int64_t rank, const int64_t *dims);

// Host calls take and give 64-bit words: integers extended, floats as a double's bits, strings as ids. They change no
// existing value. A sequence's items are handles. An optional is its content's handle, or 0. A map is a sequence of two
// tensors, its keys and its values. A position outside a sequence fails the run.
int64_t onnxrule_host_sequence_empty(CallHeader *call);
int64_t onnxrule_host_sequence_length(CallHeader *call, int64_t sequence);
int64_t onnxrule_host_sequence_at(CallHeader *call, int64_t sequence, int64_t position);
/// Takes constant amortised time at the end of the newest sequence.
int64_t onnxrule_host_sequence_insert(CallHeader *call, int64_t sequence, int64_t position, int64_t item);
int64_t onnxrule_host_sequence_erase(CallHeader *call, int64_t sequence, int64_t position);
/// Joins one or more tensors along a new first axis, and fails the run if their shapes differ.
int64_t onnxrule_host_sequence_stack(CallHeader *call, int64_t sequence);
int64_t onnxrule_host_tensor_rank(CallHeader *call, int64_t tensor);
int64_t onnxrule_host_string_concat(CallHeader *call, int64_t left, int64_t right);
/// Makes the output of cache `number` with `length` rows, the input's among them, and gives its capacity.
/// `onnxrule_output_tensor` then gives that memory.
int64_t onnxrule_host_grow_cache(CallHeader *call, int64_t number, int64_t length);
/// `site` only keeps two calls apart.
int64_t onnxrule_host_fresh_seed(CallHeader *call, int64_t site);

} // extern "C"

} // namespace onnxrule::runtime
