// Runs batches of commands on a stream, which keeps them in order without barriers.
#include "runtime/hip/Hip.h"

namespace onnxrule::runtime {

struct Queue {
  Device *device = nullptr;
  hip::Stream *stream = nullptr;
  hip::Event *start = nullptr, *end = nullptr;
};

namespace {

hip::Error fillQueue(Queue &queue) {
  const Library &hip = queue.device->hip;
  if (hip::Error result = hip.StreamCreateWithFlags(&queue.stream, hip::streamNonBlocking))
    return result;
  if (hip::Error result = hip.EventCreate(&queue.start))
    return result;
  return hip.EventCreate(&queue.end);
}

template <typename Word> void *asPointer(Word word) { return reinterpret_cast<void *>(word); }

hip::Error enqueue(Queue &queue, const Command &command) {
  const Device &device = *queue.device;
  if (command.kind == Command::Kind::Barrier)
    return hip::Success;
  if (command.kind == Command::Kind::Copy)
    return device.hip.MemcpyAsync(asPointer(command.words[0]), asPointer(command.words[1]), command.count,
                                  hip::ByAddresses, queue.stream);
  size_t bytes = sizeof command.words;
  void *arguments[] = {asPointer(hip::launchBufferPointer), const_cast<int64_t *>(command.words),
                       asPointer(hip::launchBufferSize), &bytes, asPointer(hip::launchEnd)};
  return device.hip.ModuleLaunchKernel(device.functions[command.kernel], command.count, 1, 1,
                                       device.program->kernels[command.kernel].groupSize, 1, 1, 0, queue.stream,
                                       nullptr, arguments);
}

hip::Error enqueueAll(Queue &queue, std::span<const Command> commands, bool isTimed) {
  const Library &hip = queue.device->hip;
  if (hip::Error result = isTimed ? hip.EventRecord(queue.start, queue.stream) : hip::Success)
    return result;
  for (const Command &command : commands)
    if (hip::Error result = enqueue(queue, command))
      return result;
  return isTimed ? hip.EventRecord(queue.end, queue.stream) : hip::Success;
}

hip::Error runAll(Queue &queue, std::span<const Command> commands, Execution &execution) {
  const Library &hip = queue.device->hip;
  hip::Error queued = enqueueAll(queue, commands, execution.isTimed);
  // Even after a failure, since the caller may then free what the earlier commands use.
  hip::Error result = hip.StreamSynchronize(queue.stream);
  if (queued != hip::Success)
    return queued;
  float milliseconds = 0;
  if (result == hip::Success && execution.isTimed)
    result = hip.EventElapsedTime(&milliseconds, queue.start, queue.end);
  execution.nanoseconds = static_cast<int64_t>(milliseconds * 1e6);
  execution.wasRecorded = true;
  return result;
}

} // namespace

onnxrule_status createQueue(Device &device, Queue *&queue, onnxrule_error *error) {
  queue = create<Queue>();
  if (queue)
    queue->device = &device;
  return Selection(device).attempt("make a stream", error,
                                   [&] { return queue ? fillQueue(*queue) : hip::OutOfMemory; });
}

void destroyQueue(Queue *queue) {
  if (!queue)
    return;
  const Library &hip = queue->device->hip;
  Selection selection(*queue->device);
  for (hip::Event *event : {queue->start, queue->end})
    if (event)
      hip.EventDestroy(event);
  if (queue->stream)
    hip.StreamDestroy(queue->stream);
  destroy(queue);
}

onnxrule_status execute(Queue &queue, std::span<const Command> commands, Execution &execution, onnxrule_error *error) {
  return Selection(*queue.device).attempt("run kernels on the device", error, [&] {
    return runAll(queue, commands, execution);
  });
}

} // namespace onnxrule::runtime
