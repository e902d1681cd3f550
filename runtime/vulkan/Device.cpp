// A device, its pipelines and its memory. Kernels reach memory by address, so there are no descriptors.
#include "runtime/core/Message.h"
#include "runtime/vulkan/Vulkan.h"

#include <algorithm>
#include <utility>

namespace onnxrule::runtime {
namespace {

onnxrule_status createDevice(const DeviceProgram &program, VkPhysicalDevice physical, Device &device,
                             onnxrule_error *error) {
  const Instance &vk = device.vk;
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceProperties2 base{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  vk.GetPhysicalDeviceProperties2(physical, &base);
  vk.GetPhysicalDeviceMemoryProperties(physical, &device.memory);
  device.maxAllocation = v11.maxMemoryAllocationSize;
  device.nanosecondsPerTick = base.properties.limits.timestampPeriod;
  device.queueFamily = findQueueFamily(vk, physical);

  Features features;
  enableFeatures(program.needs, features);
  float priority = 1;
  VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                .queueFamilyIndex = device.queueFamily,
                                .queueCount = 1,
                                .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = &features.base,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queue};
  VkDevice handle = VK_NULL_HANDLE;
  if (onnxrule_status status = check(vk.CreateDevice(physical, &info, nullptr, &handle), "open the device", error))
    return status;
  device.handle = handle;
  vk.GetDeviceQueue(handle, device.queueFamily, 0, &device.queue);

  VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Command::words)};
  VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                    .pushConstantRangeCount = 1,
                                    .pPushConstantRanges = &range};
  return check(vk.CreatePipelineLayout(handle, &layout, nullptr, &device.layout), "open the device", error);
}

VkResult addPipeline(Device &device, const DeviceKernel &kernel, const DeviceImage &image) {
  const Instance &vk = device.vk;
  VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                .codeSize = static_cast<size_t>(image.codeBytes),
                                .pCode = reinterpret_cast<const uint32_t *>(image.code)};
  VkShaderModule module = VK_NULL_HANDLE;
  if (VkResult result = vk.CreateShaderModule(device.handle, &code, nullptr, &module))
    return result;
  // A workgroup that shuffles numbers its threads by subgroup, which leaves no gaps only if those are full.
  VkPipelineShaderStageCreateFlags flags =
      kernel.shuffles ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0;
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .flags = flags,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module,
                                             .pName = "main"},
                                   .layout = device.layout};
  VkResult result = VK_ERROR_OUT_OF_HOST_MEMORY;
  if (device.pipelines.add(VK_NULL_HANDLE))
    result = vk.CreateComputePipelines(device.handle, VK_NULL_HANDLE, 1, &info, nullptr, device.pipelines.end() - 1);
  vk.DestroyShaderModule(device.handle, module, nullptr);
  return result;
}

/// Vulkan orders the types so that the first with the wanted properties is the best.
uint32_t findMemoryType(const Device &device, uint32_t allowed, bool isMapped) {
  constexpr VkMemoryPropertyFlags mapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkMemoryPropertyFlags needed = isMapped ? mapped : 0;
  VkMemoryPropertyFlags liked = isMapped ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  for (VkMemoryPropertyFlags wanted : {needed | liked, needed})
    for (uint32_t type = 0; type < device.memory.memoryTypeCount; ++type)
      if ((allowed >> type & 1) && (device.memory.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
  std::unreachable(); // Each buffer is promised a type that is mapped and coherent.
}

VkResult fillBlock(Device &device, bool isMapped, Device::Block &block) {
  const Instance &vk = device.vk;
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = block.allocation.bytes,
                          .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkBuffer buffer = VK_NULL_HANDLE;
  if (VkResult result = vk.CreateBuffer(device.handle, &info, nullptr, &buffer))
    return result;
  block.buffer = buffer;
  VkMemoryRequirements requirements;
  vk.GetBufferMemoryRequirements(device.handle, buffer, &requirements);
  VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                  .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, requirements.size,
                               findMemoryType(device, requirements.memoryTypeBits, isMapped)};
  uint32_t heap = device.memory.memoryTypes[request.memoryTypeIndex].heapIndex;
  if (requirements.size > device.memory.memoryHeaps[heap].size)
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  if (VkResult result = vk.AllocateMemory(device.handle, &request, nullptr, &memory))
    return result;
  block.memory = memory;
  if (VkResult result = vk.BindBufferMemory(device.handle, buffer, memory, 0))
    return result;
  VkBufferDeviceAddressInfo address{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
  block.allocation.address = static_cast<int64_t>(vk.GetBufferDeviceAddress(device.handle, &address));
  auto **mapped = reinterpret_cast<void **>(&block.allocation.mapped);
  return isMapped ? vk.MapMemory(device.handle, memory, 0, VK_WHOLE_SIZE, 0, mapped) : VK_SUCCESS;
}

void destroyBlock(Device &device, const Device::Block &block) {
  device.vk.DestroyBuffer(device.handle, block.buffer, nullptr);
  device.vk.FreeMemory(device.handle, block.memory, nullptr);
}

} // namespace

onnxrule_status openDevice(const DeviceProgram &program, size_t index, Device *&device, onnxrule_error *error) {
  auto *made = create<Device>();
  onnxrule_status status = made ? made->vk.open(error) : check(VK_ERROR_OUT_OF_HOST_MEMORY, "open the device", error);
  if (status == ONNXRULE_OK)
    status = index < made->vk.deviceCount ? createDevice(program, made->vk.devices[index], *made, error)
                                          : check(VK_ERROR_DEVICE_LOST, "open the device", error);
  for (int64_t kernel = 0; kernel < program.kernelCount && status == ONNXRULE_OK; ++kernel)
    status = check(addPipeline(*made, program.kernels[kernel], program.images[kernel]), "load a kernel", error);
  if (status == ONNXRULE_OK)
    device = made;
  else
    closeDevice(made);
  return status;
}

void closeDevice(Device *device) {
  if (device && device->handle) {
    for (VkPipeline pipeline : device->pipelines)
      device->vk.DestroyPipeline(device->handle, pipeline, nullptr);
    device->vk.DestroyPipelineLayout(device->handle, device->layout, nullptr);
    device->vk.DestroyDevice(device->handle, nullptr);
  }
  destroy(device);
}

onnxrule_status allocate(Device &device, size_t bytes, bool isMapped, Allocation &allocation, onnxrule_error *error) {
  char action[80];
  snprintf(action, sizeof action, "allocate %zu bytes of device memory", bytes);
  if (bytes > device.maxAllocation) {
    Message(error).add("cannot %s: the device allows %lu at a time", action, device.maxAllocation);
    return ONNXRULE_OUT_OF_MEMORY;
  }
  Device::Block block{{.bytes = bytes}};
  VkResult result = fillBlock(device, isMapped, block);
  if (Lock lock(device.mutex); result == VK_SUCCESS && !device.blocks.add(block))
    result = VK_ERROR_OUT_OF_HOST_MEMORY;
  if (result == VK_SUCCESS)
    allocation = block.allocation;
  else
    destroyBlock(device, block);
  return check(result, action, error);
}

void release(Device &device, Allocation &allocation) {
  if (allocation.bytes == 0)
    return;
  Lock lock(device.mutex);
  Device::Block *block = std::ranges::find(device.blocks, allocation.address,
                                           [](const Device::Block &each) { return each.allocation.address; });
  ++device.generation;
  destroyBlock(device, *block);
  device.blocks.remove(block);
  allocation = {};
}

std::pair<VkBuffer, VkDeviceSize> Device::locate(int64_t address) {
  Lock lock(mutex);
  auto offsetIn = [&](const Block &block) { return static_cast<VkDeviceSize>(address - block.allocation.address); };
  Block *block =
      std::ranges::find_if(blocks, [&](const Block &each) { return offsetIn(each) < each.allocation.bytes; });
  return {block->buffer, offsetIn(*block)};
}

} // namespace onnxrule::runtime
