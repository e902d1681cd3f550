// Work for a device, in order. It collects commands into batches, and puts barriers only between those that depend on
// each other.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/List.h"

namespace onnxrule::runtime {

/// After a failure it drops all work, until `status` is reset.
class Stream {
public:
  ~Stream() { close(); }

  void open(Device &owner);
  void close();

  void launch(int64_t number, const DeviceKernel &kernel, const int64_t *words, int64_t groups, int64_t operations);
  void copy(int64_t target, int64_t source, int64_t bytes);
  void upload(int64_t target, const void *source, int64_t bytes);
  /// `target` is written by the time that `wait` returns.
  void download(void *target, int64_t source, int64_t bytes);
  /// Runs all that is pending.
  void wait();

  /// Has `allocation` hold at least `bytes`, with spare ones after them. Growing loses the contents.
  bool reserve(Allocation &allocation, size_t bytes, bool isMapped = false);

  onnxrule_status status = ONNXRULE_OK;
  onnxrule_error error{};
  onnxrule_device_counts counts{};
  /// While this is set, each batch adds its time on the device to `nanoseconds`.
  bool isTimed = false;
  int64_t nanoseconds = 0;

private:
  struct Access {
    int64_t address, bytes;
    bool writes;
  };
  struct Download {
    void *target;
    int64_t offset, bytes;
  };

  template <typename T> void append(List<T> &list, const T &item);
  [[nodiscard]] bool conflicts(const Access &access) const;
  /// Has the next command wait for those that touch the same memory. `ranges` are pairs of address and size.
  void order(const int64_t *ranges, int64_t writeCount, int64_t readCount);
  /// The offset of new room in `staging`, which lasts for the batch, or -1.
  int64_t stage(int64_t bytes);

  Device *device = nullptr;
  Queue *queue = nullptr;
  List<Command> commands;
  int64_t batchOperations = 0;
  /// Since the last barrier.
  List<Access> accesses;
  Allocation staging;
  int64_t stagedBytes = 0;
  List<Download> downloads;
};

} // namespace onnxrule::runtime
