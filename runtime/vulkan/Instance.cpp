// Opens the loader, and says which devices a program can use.
#include "runtime/core/Message.h"
#include "runtime/vulkan/Vulkan.h"

#include <algorithm>
#include <dlfcn.h>

namespace onnxrule::runtime {
namespace {

/// Older lavapipes, such as Debian 12's 22.3, end a shader's loops after 65,535 steps in all. This is the oldest that
/// was seen not to.
constexpr int minLavapipeMajor = 26, minLavapipeMinor = 1;

/// Calls `visit(feature, name)` on each feature that kernels with these needs use.
template <typename Visit> void forEachFeature(const DeviceNeeds &needs, Features &all, Visit visit) {
  visit(all.base.features.shaderInt64, "shaderInt64");
  visit(all.v12.bufferDeviceAddress, "bufferDeviceAddress");
  visit(all.v12.shaderSubgroupExtendedTypes, "shaderSubgroupExtendedTypes");
  visit(all.v13.computeFullSubgroups, "computeFullSubgroups");
  if (needs.features & DeviceNeeds::Int8) {
    visit(all.v12.shaderInt8, "shaderInt8");
    visit(all.v12.storageBuffer8BitAccess, "storageBuffer8BitAccess");
  }
  if (needs.features & DeviceNeeds::Int16)
    visit(all.base.features.shaderInt16, "shaderInt16");
  if (needs.features & DeviceNeeds::Float16)
    visit(all.v12.shaderFloat16, "shaderFloat16");
  if (needs.features & (DeviceNeeds::Int16 | DeviceNeeds::Float16))
    visit(all.v11.storageBuffer16BitAccess, "storageBuffer16BitAccess");
  if (needs.features & DeviceNeeds::Float64)
    visit(all.base.features.shaderFloat64, "shaderFloat64");
}

bool cutsLoopsShort(const VkPhysicalDeviceVulkan12Properties &properties) {
  if (properties.driverID != VK_DRIVER_ID_MESA_LLVMPIPE)
    return false;
  // Its `driverVersion` was not always Mesa's. The text starts as in "Mesa 22.3.6".
  char *rest = nullptr;
  long major = strtol(properties.driverInfo + strcspn(properties.driverInfo, "0123456789"), &rest, 10);
  long minor = *rest ? strtol(rest + 1, nullptr, 10) : 0;
  return major < minLavapipeMajor || (major == minLavapipeMajor && minor < minLavapipeMinor);
}

/// Leaves `message` empty if there is none.
void describeObstacle(const Instance &vk, VkPhysicalDevice device, uint32_t version, const DeviceNeeds &needs,
                      Message message) {
  if (version < VK_API_VERSION_1_3) {
    message.add("it has Vulkan %u.%u, and 1.3 is needed", VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version));
    return;
  }
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
  VkPhysicalDeviceProperties2 base{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  vk.GetPhysicalDeviceProperties2(device, &base);
  if (cutsLoopsShort(v12)) {
    message.add("its driver is lavapipe of %s, and those before Mesa %d.%d may cut long loops short without an error",
                v12.driverInfo, minLavapipeMajor, minLavapipeMinor);
    return;
  }

  int lacking = 0;
  auto require = [&](bool has, const char *name) {
    if (!has)
      message.add("%s%s", lacking++ ? ", " : "it lacks ", name);
  };
  Features features;
  vk.GetPhysicalDeviceFeatures2(device, &features.base);
  forEachFeature(needs, features, require);
  require(findQueueFamily(vk, device) >= 0, "a compute queue with timestamps");
  require(v12.shaderSignedZeroInfNanPreserveFloat32, "shaderSignedZeroInfNanPreserveFloat32");
  if (needs.features & DeviceNeeds::Float16) {
    require(v12.shaderSignedZeroInfNanPreserveFloat16, "shaderSignedZeroInfNanPreserveFloat16");
    require(v12.shaderRoundingModeRTEFloat16, "shaderRoundingModeRTEFloat16");
  }
  if (needs.features & DeviceNeeds::Float64)
    require(v12.shaderSignedZeroInfNanPreserveFloat64, "shaderSignedZeroInfNanPreserveFloat64");
  if (needs.subgroupSize > 1) {
    require(v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT, "subgroup shuffles");
    require(v11.subgroupSize >= needs.subgroupSize, "large enough subgroups");
  }
  const VkPhysicalDeviceLimits &limits = base.properties.limits;
  require(std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]) >= needs.groupSize,
          "large enough workgroups");
  require(limits.maxComputeSharedMemorySize >= needs.sharedBytes, "enough shared memory");
}

const char *kindOf(VkPhysicalDeviceType type) {
  switch (type) {
  case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
    return "discrete";
  case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
    return "integrated";
  case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU:
    return "virtual";
  case VK_PHYSICAL_DEVICE_TYPE_CPU:
    return "software";
  default:
    return "other";
  }
}

} // namespace

onnxrule_status check(VkResult result, const char *action, onnxrule_error *error) {
  if (result >= VK_SUCCESS)
    return ONNXRULE_OK;
  Message message(error);
  message.add("cannot %s: ", action);
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY:
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
  case VK_ERROR_TOO_MANY_OBJECTS:
    message.add("the %s is out of memory", result == VK_ERROR_OUT_OF_HOST_MEMORY ? "host" : "device");
    return ONNXRULE_OUT_OF_MEMORY;
  case VK_ERROR_DEVICE_LOST:
    message.add("the device was lost, so the model must be loaded again");
    break;
  case VK_ERROR_INCOMPATIBLE_DRIVER:
    message.add("no Vulkan driver is installed, or none could be loaded");
    break;
  case VK_ERROR_INITIALIZATION_FAILED:
    message.add("the Vulkan driver could not initialize a device");
    break;
  default:
    message.add("Vulkan gave error %d", result);
  }
  return ONNXRULE_DEVICE_ERROR;
}

Features::Features()
    : base{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11},
      v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12},
      v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v13},
      v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES} {}

void enableFeatures(const DeviceNeeds &needs, Features &features) {
  forEachFeature(needs, features, [](VkBool32 &feature, const char *) { feature = VK_TRUE; });
}

int findQueueFamily(const Instance &vk, VkPhysicalDevice device) {
  VkQueueFamilyProperties families[16];
  uint32_t count = std::size(families);
  vk.GetPhysicalDeviceQueueFamilyProperties(device, &count, families);
  for (uint32_t family = 0; family < count; ++family)
    if ((families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) && families[family].timestampValidBits)
      return static_cast<int>(family);
  return -1;
}

Instance::~Instance() {
  if (handle)
    DestroyInstance(handle, nullptr);
}

onnxrule_status Instance::open(onnxrule_error *error) {
  // Drivers leave threads and exit handlers behind, so the loader is never closed.
  void *loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  auto lookUp = reinterpret_cast<PFN_vkGetInstanceProcAddr>(loader ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr);
  if (!lookUp) {
    Message(error).add("cannot load the Vulkan loader (Debian's libvulkan1): %s", dlerror());
    return ONNXRULE_DEVICE_ERROR;
  }
  VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "onnxrule", .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  auto createInstance = reinterpret_cast<PFN_vkCreateInstance>(lookUp(nullptr, "vkCreateInstance"));
  if (onnxrule_status status = check(createInstance(&info, nullptr, &handle), "start Vulkan", error)) {
    handle = VK_NULL_HANDLE;
    return status;
  }
  const char *missing = nullptr;
#define ONNXRULE_LOOK_UP(name)                                                                                         \
  if (!(name = reinterpret_cast<PFN_vk##name>(lookUp(handle, "vk" #name))))                                            \
    missing = #name;
  ONNXRULE_VULKAN_FUNCTIONS(ONNXRULE_LOOK_UP)
#undef ONNXRULE_LOOK_UP
  if (missing) {
    Message(error).add("the Vulkan loader is too old: it lacks vk%s", missing);
    return ONNXRULE_DEVICE_ERROR;
  }
  return check(EnumeratePhysicalDevices(handle, &deviceCount, devices), "list the Vulkan devices", error);
}

onnxrule_status listDevices(const DeviceProgram &program, onnxrule_device *devices, size_t capacity, size_t &count,
                            onnxrule_error *error) {
  Instance vk;
  if (onnxrule_status status = vk.open(error))
    return status;
  count = vk.deviceCount;
  for (size_t index = 0; index < std::min(count, capacity); ++index) {
    VkPhysicalDeviceProperties properties;
    vk.GetPhysicalDeviceProperties(vk.devices[index], &properties);
    onnxrule_error obstacle;
    describeObstacle(vk, vk.devices[index], properties.apiVersion, program.needs, Message(&obstacle));
    onnxrule_device &device = devices[index];
    snprintf(device.name, sizeof device.name, "%s", properties.deviceName);
    snprintf(device.obstacle, sizeof device.obstacle, "%.*s", int{sizeof device.obstacle - 1}, obstacle.message);
    snprintf(device.kind, sizeof device.kind, "%s", kindOf(properties.deviceType));
  }
  return ONNXRULE_OK;
}

} // namespace onnxrule::runtime
