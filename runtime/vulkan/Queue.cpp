// Runs batches of commands. A batch that equals a recent one reuses its command buffer.
#include "runtime/vulkan/Vulkan.h"

#include <algorithm>
#include <cstring>

namespace onnxrule::runtime {

struct Queue {
  struct Recording {
    VkCommandBuffer handle = VK_NULL_HANDLE;
    Buffer commands;
    /// Zero while `handle` holds nothing valid.
    size_t bytes = 0;
    bool isTimed = false;
    uint64_t generation = 0, lastUse = 0;
  };

  Device *device = nullptr;
  VkCommandPool pool = VK_NULL_HANDLE;
  VkFence fence = VK_NULL_HANDLE;
  VkQueryPool timestamps = VK_NULL_HANDLE;
  Recording recordings[32];
  uint64_t uses = 0;
};

namespace {

constexpr VkPipelineStageFlags workStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;

void recordBarrier(const Instance &vk, VkCommandBuffer buffer, bool reachesHost) {
  VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  VkAccessFlags reads =
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | (reachesHost ? VK_ACCESS_HOST_READ_BIT : 0);
  VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, writes | reads};
  vk.CmdPipelineBarrier(buffer, workStages, workStages | (reachesHost ? VK_PIPELINE_STAGE_HOST_BIT : 0), 0, 1, &barrier,
                        0, nullptr, 0, nullptr);
}

void recordCommands(Device &device, VkCommandBuffer buffer, std::span<const Command> commands) {
  const Instance &vk = device.vk;
  int64_t boundKernel = -1;
  for (const Command &command : commands) {
    if (command.kind == Command::Kind::Barrier) {
      recordBarrier(vk, buffer, /*reachesHost=*/false);
    } else if (command.kind == Command::Kind::Copy) {
      auto [target, targetOffset] = device.locate(command.words[0]);
      auto [source, sourceOffset] = device.locate(command.words[1]);
      VkBufferCopy region{sourceOffset, targetOffset, static_cast<VkDeviceSize>(command.count)};
      vk.CmdCopyBuffer(buffer, source, target, 1, &region);
    } else {
      if (std::exchange(boundKernel, command.kernel) != command.kernel)
        vk.CmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, device.pipelines[command.kernel]);
      vk.CmdPushConstants(buffer, device.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof command.words, command.words);
      vk.CmdDispatch(buffer, command.count, 1, 1);
    }
  }
}

VkResult record(Queue &queue, Queue::Recording &recording, std::span<const Command> commands, bool isTimed) {
  Device &device = *queue.device;
  const Instance &vk = device.vk;
  recording.bytes = 0;
  recording.isTimed = isTimed;
  recording.generation = device.generation;
  if (!recording.commands.reserve(commands.size_bytes()))
    return VK_ERROR_OUT_OF_HOST_MEMORY;
  VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, queue.pool,
                                   VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  if (!recording.handle)
    if (VkResult result = vk.AllocateCommandBuffers(device.handle, &info, &recording.handle))
      return result;
  VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  if (VkResult result = vk.BeginCommandBuffer(recording.handle, &begin))
    return result;
  if (isTimed) {
    vk.CmdResetQueryPool(recording.handle, queue.timestamps, 0, 2);
    vk.CmdWriteTimestamp(recording.handle, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, queue.timestamps, 0);
  }
  recordCommands(device, recording.handle, commands);
  if (isTimed)
    vk.CmdWriteTimestamp(recording.handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queue.timestamps, 1);
  recordBarrier(vk, recording.handle, /*reachesHost=*/true);
  if (VkResult result = vk.EndCommandBuffer(recording.handle))
    return result;
  memcpy(recording.commands.data(), commands.data(), recording.bytes = commands.size_bytes());
  return VK_SUCCESS;
}

VkResult submitAndWait(Queue &queue, VkCommandBuffer buffer) {
  Device &device = *queue.device;
  if (VkResult result = device.vk.ResetFences(device.handle, 1, &queue.fence))
    return result;
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffer};
  if (Lock lock(device.mutex); VkResult result = device.vk.QueueSubmit(device.queue, 1, &info, queue.fence))
    return result;
  return device.vk.WaitForFences(device.handle, 1, &queue.fence, VK_TRUE, UINT64_MAX);
}

VkResult readTime(Queue &queue, int64_t &nanoseconds) {
  Device &device = *queue.device;
  uint64_t ticks[2] = {};
  VkResult result = device.vk.GetQueryPoolResults(device.handle, queue.timestamps, 0, 2, sizeof ticks, ticks,
                                                  sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  // A counter has at least 36 bits, and may wrap there.
  uint64_t elapsed = (ticks[1] - ticks[0]) & ((uint64_t{1} << 36) - 1);
  nanoseconds = static_cast<int64_t>(static_cast<double>(elapsed) * device.nanosecondsPerTick);
  return result;
}

VkResult fillQueue(Queue &queue) {
  Device &device = *queue.device;
  VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                               VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, device.queueFamily};
  if (VkResult result = device.vk.CreateCommandPool(device.handle, &pool, nullptr, &queue.pool))
    return result;
  VkFenceCreateInfo fence{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  if (VkResult result = device.vk.CreateFence(device.handle, &fence, nullptr, &queue.fence))
    return result;
  VkQueryPoolCreateInfo queries{
      .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2};
  return device.vk.CreateQueryPool(device.handle, &queries, nullptr, &queue.timestamps);
}

} // namespace

onnxrule_status createQueue(Device &device, Queue *&queue, onnxrule_error *error) {
  queue = create<Queue>();
  if (queue)
    queue->device = &device;
  return check(queue ? fillQueue(*queue) : VK_ERROR_OUT_OF_HOST_MEMORY, "make a command queue", error);
}

void destroyQueue(Queue *queue) {
  if (!queue)
    return;
  Device &device = *queue->device;
  device.vk.DestroyQueryPool(device.handle, queue->timestamps, nullptr);
  device.vk.DestroyFence(device.handle, queue->fence, nullptr);
  device.vk.DestroyCommandPool(device.handle, queue->pool, nullptr);
  destroy(queue);
}

onnxrule_status execute(Queue &queue, std::span<const Command> commands, Execution &execution, onnxrule_error *error) {
  Queue::Recording *recording = std::ranges::find_if(queue.recordings, [&](const Queue::Recording &each) {
    return each.bytes == commands.size_bytes() && each.isTimed == execution.isTimed &&
           each.generation == queue.device->generation && !memcmp(each.commands.data(), commands.data(), each.bytes);
  });
  VkResult result = VK_SUCCESS;
  if (recording == std::end(queue.recordings)) {
    recording = std::ranges::min_element(queue.recordings, {}, &Queue::Recording::lastUse);
    result = record(queue, *recording, commands, execution.isTimed);
    execution.wasRecorded = true;
  }
  recording->lastUse = ++queue.uses;
  if (result == VK_SUCCESS)
    result = submitAndWait(queue, recording->handle);
  if (result == VK_SUCCESS && execution.isTimed)
    result = readTime(queue, execution.nanoseconds);
  return check(result, "run kernels on the device", error);
}

} // namespace onnxrule::runtime
