#include "runtime/core/Call.h"

#include "runtime/core/Machine.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <sys/random.h>

namespace onnxrule::runtime {

int64_t failedHandle() {
  static const BoxedTensor nothing = {noElements, reinterpret_cast<const int64_t *>(noElements), 0, 0};
  return handleOf(&nothing);
}

Call::~Call() {
  if (device)
    onnxrule_manifest.deviceHooks->destroyCall(device);
  if (slots)
    std::destroy_n(slots, onnxrule_manifest.slotCount);
  free(slots);
}

bool Call::prepare() {
  slots = static_cast<Buffer *>(calloc(onnxrule_manifest.slotCount + 1, sizeof(Buffer)));
  if (!slots)
    return false;
  std::uninitialized_default_construct_n(slots, onnxrule_manifest.slotCount);
  if (!arenaBuffer.reserve(onnxrule_manifest.info.arena_bytes))
    return false;
  arena = arenaBuffer.data();
  return true;
}

Message Call::fail(onnxrule_status reason) {
  // Reading first keeps a kernel in which every element fails from fighting over the cache line.
  std::atomic_ref flag(failed);
  int64_t expected = 0;
  bool isFirst = flag.load(std::memory_order_relaxed) == 0 && flag.compare_exchange_strong(expected, reason);
  Message message(isFirst ? error : nullptr);
  if (reason == ONNXRULE_OUT_OF_MEMORY && asker)
    message.addExcerpt(asker).add(": ");
  return message;
}

void Call::failAllocation(size_t bytes) { fail(ONNXRULE_OUT_OF_MEMORY).add("cannot allocate %zu bytes", bytes); }

bool Call::failIfStopped() {
  if (options.cancel && __atomic_load_n(options.cancel, __ATOMIC_RELAXED))
    fail(ONNXRULE_STOPPED).add("the run was cancelled");
  else if (options.timeout_ns && nowInNanoseconds() - startNanoseconds >= options.timeout_ns)
    fail(ONNXRULE_STOPPED).add("the run took more than its %g s", 1e-9 * static_cast<double>(options.timeout_ns));
  return failed;
}

void onnxrule_heed_stop(CallHeader *call) { Call::of(call).isToStop(); }

void *Call::allocate(size_t bytes) {
  void *memory = heap.allocate(bytes);
  if (!memory)
    failAllocation(bytes);
  return memory;
}

int64_t Call::checkedCount(const int64_t *dims, int64_t rank) {
  int64_t count = countElements(dims, rank);
  if (count < 0)
    fail(ONNXRULE_OUT_OF_MEMORY).add("a tensor of shape ").addShape(dims, rank).add(" is too large");
  return count;
}

BoxedTensor *Call::newTensor(int64_t type, int64_t rank, const int64_t *dims) {
  int64_t count = checkedCount(dims, rank);
  if (count < 0)
    return nullptr;
  size_t headerBytes = roundUp(sizeof(BoxedTensor) + rank * sizeof(int64_t), 16);
  auto *memory = allocateArray<char>(headerBytes + count * storedSize(type));
  if (!memory)
    return nullptr;
  auto *ownDims = reinterpret_cast<int64_t *>(memory + sizeof(BoxedTensor));
  std::copy_n(dims, rank, ownDims);
  return new (memory) BoxedTensor{memory + headerBytes, ownDims, rank, type};
}

Sequence *Call::newSequence(int64_t length, int64_t capacity) {
  struct Header {
    Sequence sequence;
    Sequence::Usage usage;
  };
  auto *header = static_cast<Header *>(allocate(sizeof(Header) + capacity * sizeof(int64_t)));
  if (!header)
    return nullptr;
  *header = {{reinterpret_cast<int64_t *>(header + 1), &header->usage, length}, {length, capacity}};
  return &header->sequence;
}

int64_t Call::intern(std::string_view text) {
  uint32_t hash = StringSet::hash(text);
  if (int64_t id = knownStrings->find(text, hash); id >= 0)
    return id;
  int64_t number = newStrings.find(text, hash);
  if (number < 0) {
    number = newStrings.size();
    if (!newStrings.add(text, hash)) {
      fail(ONNXRULE_OUT_OF_MEMORY).add("cannot allocate the table of strings");
      return 0;
    }
  }
  return knownStrings->size() + number;
}

void onnxrule_fail(CallHeader *call, const char *text, const int64_t *arguments) {
  if (std::atomic_ref(call->failed).load(std::memory_order_relaxed))
    return;
  Message message = Call::of(call).fail();
  for (; *text; ++text) {
    if (*text == 1) {
      message.add("%ld", *arguments++);
    } else if (*text == 2) {
      message.add("%g", std::bit_cast<double>(*arguments++));
    } else if (*text == 3) {
      message.addExcerpt(Call::of(call).text(*arguments++));
    } else {
      message.add("%c", *text);
    }
  }
}

void *onnxrule_reserve(CallHeader *header, int64_t slot, int64_t bytes) {
  Call &call = Call::of(header);
  if (bytes < 0)
    call.fail(ONNXRULE_OUT_OF_MEMORY).add("the size of a tensor overflows");
  else if (!call.slots[slot].reserve(bytes))
    call.failAllocation(bytes);
  return call.slots[slot].data();
}

void onnxrule_swap_slots(CallHeader *call, int64_t first, int64_t second) {
  Buffer *slots = Call::of(call).slots;
  slots[first].swap(slots[second]);
}

int64_t onnxrule_box(CallHeader *call, const void *data, int64_t type, int64_t rank, const int64_t *dims) {
  BoxedTensor *tensor = Call::of(call).newTensor(type, rank, dims);
  if (!tensor)
    return failedHandle();
  memcpy(tensor->data, data, countElements(dims, rank) * storedSize(type));
  return handleOf(tensor);
}

int64_t onnxrule_host_tensor_rank(CallHeader *, int64_t tensor) {
  return tensor ? viewHandle<BoxedTensor>(tensor).rank : 0;
}

int64_t onnxrule_host_fresh_seed(CallHeader *call, int64_t /*site*/) {
  int64_t seed = 0;
  if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
    Call::of(call).fail().add("the system gives no random seed");
  return seed;
}

} // namespace onnxrule::runtime
