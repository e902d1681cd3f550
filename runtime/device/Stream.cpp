#include "runtime/device/Stream.h"

#include "runtime/core/Message.h"

#include <algorithm>

namespace onnxrule::runtime {
namespace {

constexpr size_t maxCommands = 4096;
/// Bounds the search for a conflict. So many independent commands already fill a device.
constexpr size_t maxAccesses = 256;
/// A driver resets a device that is busy with one batch for a few seconds. A slow GPU does this much in under one.
constexpr int64_t maxBatchOperations = int64_t{1} << 36;
constexpr int64_t minStagingBytes = 64 << 10, maxStagingBytes = 64 << 20;
/// Kernels find elements by 32-bit offsets.
constexpr size_t maxBufferBytes = (size_t{1} << 32) - 1;

} // namespace

void Stream::open(Device &owner) {
  device = &owner;
  status = createQueue(owner, queue, &error);
}

void Stream::close() {
  destroyQueue(queue);
  queue = nullptr;
  if (device)
    release(*device, staging);
  device = nullptr;
}

template <typename T> void Stream::append(List<T> &list, const T &item) {
  if (status == ONNXRULE_OK && !list.add(item)) {
    status = ONNXRULE_OUT_OF_MEMORY;
    Message(&error).add("cannot allocate the list of work for the device");
  }
}

bool Stream::reserve(Allocation &allocation, size_t bytes, bool isMapped) {
  size_t needed = bytes + spareBytes;
  if (needed <= allocation.bytes || status != ONNXRULE_OK)
    return status == ONNXRULE_OK;
  if (needed > maxBufferBytes) {
    status = ONNXRULE_OUT_OF_MEMORY;
    Message(&error).add("cannot allocate %zu bytes of device memory: a buffer must be smaller than 4 GiB", bytes);
    return false;
  }
  // The headroom keeps a tensor that grows in a loop from being reallocated on each step.
  size_t total = std::clamp(allocation.bytes + allocation.bytes / 4, needed, maxBufferBytes);
  if (allocation.bytes)
    wait();
  release(*device, allocation);
  if (status == ONNXRULE_OK)
    status = allocate(*device, total, isMapped, allocation, &error);
  return status == ONNXRULE_OK;
}

int64_t Stream::stage(int64_t bytes) {
  // The command that uses the room must not be the one that ends the batch.
  if (commands.size() >= maxCommands)
    wait();
  bytes = static_cast<int64_t>(roundUp(bytes, cacheLine));
  if (stagedBytes + bytes + spareBytes > staging.bytes) {
    int64_t wanted = std::clamp(2 * stagedBytes + bytes, minStagingBytes, maxStagingBytes);
    wait();
    reserve(staging, wanted, /*isMapped=*/true);
  }
  stagedBytes += bytes;
  return status == ONNXRULE_OK ? stagedBytes - bytes : -1;
}

bool Stream::conflicts(const Access &access) const {
  return std::ranges::any_of(accesses, [&](const Access &earlier) {
    return (access.writes || earlier.writes) && access.address < earlier.address + earlier.bytes &&
           earlier.address < access.address + access.bytes;
  });
}

void Stream::order(const int64_t *ranges, int64_t writeCount, int64_t readCount) {
  auto accessAt = [&](int64_t k) { return Access{ranges[2 * k], ranges[2 * k + 1], k < writeCount}; };
  bool mustWait = accesses.size() > maxAccesses;
  for (int64_t k = 0; k < writeCount + readCount && !mustWait; ++k)
    mustWait = conflicts(accessAt(k));
  if (mustWait) {
    append(commands, {Command::Kind::Barrier});
    accesses.clear();
    ++counts.barriers;
  }
  for (int64_t k = 0; k < writeCount + readCount; ++k)
    append(accesses, accessAt(k));
}

void Stream::launch(int64_t number, const DeviceKernel &kernel, const int64_t *words, int64_t groups,
                    int64_t operations) {
  int64_t groupOperations = std::max<int64_t>(operations / groups, 1);
  int64_t share = std::clamp<int64_t>(maxBatchOperations / groupOperations, 1, maxGroups);
  for (int64_t first = 0; first < groups; first += share) {
    Command command{Command::Kind::Launch, number, std::min(share, groups - first), {first}};
    if (commands.size() >= maxCommands || batchOperations >= maxBatchOperations)
      wait();
    std::copy_n(words, std::min<int64_t>(kernel.argumentCount, inlineArguments), command.words + 1);
    if (int64_t others = kernel.argumentCount - inlineArguments; others > 0) {
      int64_t offset = stage(others * static_cast<int64_t>(sizeof(int64_t)));
      if (offset < 0)
        return;
      memcpy(staging.mapped + offset, words + inlineArguments, others * sizeof(int64_t));
      command.words[parameterWords - 1] = staging.address + offset;
    }
    // The parts of one grid are independent.
    if (first == 0 || commands.empty())
      order(words + kernel.argumentCount, kernel.writeCount, kernel.readCount);
    append(commands, command);
    batchOperations += groupOperations * command.count;
  }
  ++counts.launches;
}

void Stream::copy(int64_t target, int64_t source, int64_t bytes) {
  if (bytes <= 0)
    return;
  if (commands.size() >= maxCommands)
    wait();
  const int64_t ranges[] = {target, bytes, source, bytes};
  order(ranges, 1, 1);
  append(commands, {Command::Kind::Copy, 0, bytes, {target, source}});
}

void Stream::upload(int64_t target, const void *source, int64_t bytes) {
  for (int64_t done = 0, offset = 0; done < bytes; done += maxStagingBytes) {
    int64_t part = std::min(bytes - done, maxStagingBytes);
    if ((offset = stage(part)) < 0)
      return;
    memcpy(staging.mapped + offset, static_cast<const char *>(source) + done, part);
    copy(target + done, staging.address + offset, part);
    counts.bytes_to_device += part;
  }
}

void Stream::download(void *target, int64_t source, int64_t bytes) {
  for (int64_t done = 0, offset = 0; done < bytes; done += maxStagingBytes) {
    int64_t part = std::min(bytes - done, maxStagingBytes);
    if ((offset = stage(part)) < 0)
      return;
    copy(staging.address + offset, source + done, part);
    append(downloads, {static_cast<char *>(target) + done, offset, part});
    counts.bytes_from_device += part;
  }
}

void Stream::wait() {
  if (status == ONNXRULE_OK && !commands.empty()) {
    Execution execution{isTimed};
    status = execute(*queue, {commands.begin(), commands.size()}, execution, &error);
    ++counts.submissions;
    counts.recordings += execution.wasRecorded;
    nanoseconds += execution.nanoseconds;
  }
  if (status == ONNXRULE_OK)
    for (const Download &each : downloads)
      memcpy(each.target, staging.mapped + each.offset, each.bytes);
  commands.clear();
  accesses.clear();
  downloads.clear();
  stagedBytes = batchOperations = 0;
}

} // namespace onnxrule::runtime
