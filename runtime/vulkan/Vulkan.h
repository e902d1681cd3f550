// The device interface on Vulkan 1.3. The loader is opened at run time, so a model's library does not depend on it.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/List.h"
#include "runtime/device/Lock.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <atomic>

namespace onnxrule::runtime {

// clang-format off
#define ONNXRULE_VULKAN_FUNCTIONS(X) \
  X(DestroyInstance) X(EnumeratePhysicalDevices) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) \
  X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceQueueFamilyProperties) X(GetPhysicalDeviceMemoryProperties) \
  X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) \
  X(CreatePipelineLayout) X(DestroyPipelineLayout) X(CreateShaderModule) X(DestroyShaderModule) \
  X(CreateComputePipelines) X(DestroyPipeline) \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(AllocateMemory) X(FreeMemory) \
  X(BindBufferMemory) X(MapMemory) X(GetBufferDeviceAddress) \
  X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer) \
  X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch) X(CmdCopyBuffer) X(CmdPipelineBarrier) \
  X(CreateQueryPool) X(DestroyQueryPool) X(CmdResetQueryPool) X(CmdWriteTimestamp) X(GetQueryPoolResults) \
  X(CreateFence) X(DestroyFence) X(ResetFences) X(WaitForFences) X(QueueSubmit)
// clang-format on

struct Instance {
  ~Instance();
  onnxrule_status open(onnxrule_error *error);

  VkInstance handle = VK_NULL_HANDLE;
  static constexpr uint32_t maxDevices = 32;
  VkPhysicalDevice devices[maxDevices];
  uint32_t deviceCount = maxDevices;

#define ONNXRULE_DECLARE(name) PFN_vk##name name = nullptr;
  ONNXRULE_VULKAN_FUNCTIONS(ONNXRULE_DECLARE)
#undef ONNXRULE_DECLARE
};

/// The features of Vulkan 1.0 to 1.3, linked into one chain.
struct Features {
  Features();
  Features(const Features &) = delete;

  VkPhysicalDeviceFeatures2 base;
  VkPhysicalDeviceVulkan11Features v11;
  VkPhysicalDeviceVulkan12Features v12;
  VkPhysicalDeviceVulkan13Features v13;
};

/// Turns on what kernels with these needs use.
void enableFeatures(const DeviceNeeds &needs, Features &features);

/// The index of a family of queues that runs compute shaders and can time them, or -1.
int findQueueFamily(const Instance &vk, VkPhysicalDevice device);

/// The status for a result. `action` completes "cannot ...".
onnxrule_status check(VkResult result, const char *action, onnxrule_error *error);

struct Device {
  struct Block {
    Allocation allocation;
    VkBuffer buffer;
    VkDeviceMemory memory;
  };

  /// The buffer that holds an address, and the offset in it.
  std::pair<VkBuffer, VkDeviceSize> locate(int64_t address);

  Instance vk;
  VkDevice handle = VK_NULL_HANDLE;
  uint32_t queueFamily = 0;
  VkPhysicalDeviceMemoryProperties memory{};
  VkDeviceSize maxAllocation = 0;
  double nanosecondsPerTick = 1;
  VkPipelineLayout layout = VK_NULL_HANDLE;
  List<VkPipeline> pipelines;
  /// Counts released buffers, each of which may have made a recorded command buffer invalid.
  std::atomic<uint64_t> generation = 0;

  /// Guards the rest.
  Mutex mutex;
  VkQueue queue = VK_NULL_HANDLE;
  List<Block> blocks;
};

} // namespace onnxrule::runtime
