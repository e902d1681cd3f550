/* Stands in for libvulkan.so.1. It passes calls on to the real loader, but for the fault that FAULT names. */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

static PFN_vkGetInstanceProcAddr lookUp;
static VkInstance current;
#define REAL(name) ((PFN_##name)lookUp(current, #name))

static int is(const char *fault) { return strcmp(getenv("FAULT"), fault) == 0; }

static VkResult listTwice(VkInstance instance, uint32_t *count, VkPhysicalDevice *devices) {
  VkResult result = REAL(vkEnumeratePhysicalDevices)(instance, count, devices);
  devices[1] = devices[0];
  *count = 2;
  return result;
}

static void disguiseSecond(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
  static int calls;
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  strcpy(properties->deviceName, calls % 2 ? "Pretend GPU" : "Pretend CPU");
  properties->deviceType = calls++ % 2 ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU : VK_PHYSICAL_DEVICE_TYPE_CPU;
}

static void claimOldLavapipe(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
  REAL(vkGetPhysicalDeviceProperties2)(device, properties);
  for (VkBaseOutStructure *next = properties->pNext; next; next = next->pNext) {
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES) {
      ((VkPhysicalDeviceVulkan12Properties *)next)->driverID = VK_DRIVER_ID_MESA_LLVMPIPE;
      strcpy(((VkPhysicalDeviceVulkan12Properties *)next)->driverInfo, "Mesa 22.3.6 (LLVM 15.0.6)");
    }
  }
}

static void hideDoubles(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *features) {
  REAL(vkGetPhysicalDeviceFeatures2)(device, features);
  features->features.shaderFloat64 = VK_FALSE;
}

static VkResult loseDevice(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence) {
  return VK_ERROR_DEVICE_LOST;
}

static VkResult allocateLittle(VkDevice device, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  return info->allocationSize > 1 << 20 ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                        : REAL(vkAllocateMemory)(device, info, allocator, memory);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
  static const struct {
    const char *fault, *name;
    PFN_vkVoidFunction function;
  } faults[] = {{"two devices", "vkEnumeratePhysicalDevices", (PFN_vkVoidFunction)listTwice},
                {"two devices", "vkGetPhysicalDeviceProperties", (PFN_vkVoidFunction)disguiseSecond},
                {"old lavapipe", "vkGetPhysicalDeviceProperties2", (PFN_vkVoidFunction)claimOldLavapipe},
                {"no doubles", "vkGetPhysicalDeviceFeatures2", (PFN_vkVoidFunction)hideDoubles},
                {"lost device", "vkQueueSubmit", (PFN_vkVoidFunction)loseDevice},
                {"little memory", "vkAllocateMemory", (PFN_vkVoidFunction)allocateLittle}};
  lookUp = (PFN_vkGetInstanceProcAddr)dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
  current = instance;
  for (size_t k = 0; k < sizeof faults / sizeof *faults; ++k)
    if (is(faults[k].fault) && strcmp(name, faults[k].name) == 0)
      return faults[k].function;
  return lookUp(instance, name);
}
