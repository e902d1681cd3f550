// The state of one run, and the values that handles point at.
#pragma once

#include "runtime/Abi.h"
#include "runtime/core/Manifest.h"
#include "runtime/core/Message.h"
#include "runtime/core/Strings.h"

namespace onnxrule::runtime {

/// What a sequence's handle points at. Sequences share their items with those that they were appended to.
struct Sequence {
  /// The length of the longest sequence that uses these items, and the room for them.
  struct Usage {
    int64_t used, capacity;
  };
  int64_t *items;
  Usage *usage;
  int64_t length;
  /// Lies where a tensor has its type, which is never zero.
  int64_t tag = 0;
};

/// Generated code holds pointers as integers.
template <typename T> const T &viewHandle(int64_t handle) {
  return *reinterpret_cast<const T *>(handle); // NOLINT(performance-no-int-to-ptr)
}
inline int64_t handleOf(const void *value) { return reinterpret_cast<int64_t>(value); }
inline bool isSequence(int64_t handle) { return viewHandle<BoxedTensor>(handle).type == 0; }

/// What a call that failed gives in place of a handle. It reads safely as an empty sequence or an empty tensor.
int64_t failedHandle();

/// The bytes of an element inside the model, where a string is an id.
inline size_t storedSize(int64_t type) {
  return type == ONNXRULE_STRING ? sizeof(int64_t) : onnxrule_type_size(static_cast<onnxrule_type>(type));
}

struct Call : CallHeader {
  static Call &of(CallHeader *header) { return *static_cast<Call *>(header); }
  ~Call();

  /// Makes the arena and the slots.
  [[nodiscard]] bool prepare();

  /// Fails the run. Only the first failure's message is kept.
  Message fail(onnxrule_status reason = ONNXRULE_RUN_FAILED);
  void failAllocation(size_t bytes);
  /// Fails the run if so. Most runs cannot be stopped, and pay one branch.
  bool isToStop() { return (options.cancel || options.timeout_ns) && failIfStopped(); }
  bool failIfStopped();

  // These fail the run and give null, or the empty string, if they cannot have the memory.
  void *allocate(size_t bytes);
  template <typename T> T *allocateArray(size_t count) { return static_cast<T *>(allocate(count * sizeof(T))); }
  /// Copies the dims, and leaves the elements to be filled in.
  BoxedTensor *newTensor(int64_t type, int64_t rank, const int64_t *dims);
  /// Leaves the items to be filled in.
  Sequence *newSequence(int64_t length, int64_t capacity);
  /// The id of text that lasts for the run.
  int64_t intern(std::string_view text);

  /// The number of elements, or -1 after failing the run if there cannot be such a tensor.
  int64_t checkedCount(const int64_t *dims, int64_t rank);

  /// Code may work on a value that it goes on to discard, which need not be any string's id. That reads as empty.
  [[nodiscard]] std::string_view text(int64_t id) const {
    int64_t number = id - knownStrings->size();
    if (number >= 0 && number < newStrings.size())
      return newStrings[number];
    return id >= 0 && number < 0 ? (*knownStrings)[id] : "";
  }

  // Fixed for the model.
  onnxrule_pool *pool = nullptr;
  const StringSet *knownStrings = nullptr;
  DeviceModel *deviceModel = nullptr;
  // Set for each run.
  onnxrule_run_options options{};
  /// Only if there is a timeout.
  int64_t startNanoseconds = 0;
  onnxrule_error *error = nullptr;
  const onnxrule_value *inputs = nullptr;
  onnxrule_value *outputs = nullptr;

  Buffer arenaBuffer;
  Buffer *slots = nullptr;
  Heap heap;
  /// Their ids follow those of the known strings.
  StringSet newStrings;
  /// Made by the first run that uses the device.
  DeviceCall *device = nullptr;
};

/// The dims of the sequence's tensors joined along a new first axis, or null after failing the run.
const int64_t *stackedDims(Call &call, int64_t sequence);

} // namespace onnxrule::runtime
