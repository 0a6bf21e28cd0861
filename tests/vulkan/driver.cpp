// Takes the Vulkan loader's place, to count calls and to make them fail. It links the real one,
// which has the other functions.

#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <map>
#include <string>
#include <utility>

struct Calls {
    long count = 0;
    int failure = 0;  // What the next one returns.
};
static std::map<std::string, Calls> calls;

extern "C" long count(const char* name) { return calls[name].count; }
extern "C" void fail_next(const char* name, int result) { calls[name].failure = result; }

template <class Result, class... Arguments>
static Result pass_on(const char* name, Arguments... arguments) {
    static void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
    Calls& own = calls[name];
    if (int failure = own.failure) return own.failure = 0, Result(failure);
    own.count++;
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(loader, name))(arguments...);
}

using Callbacks = const VkAllocationCallbacks*;

#define MAKER(name, Parent, Info, Handle)                                       \
    VkResult name(Parent a, const Info* b, Callbacks c, Handle* d) {            \
        return pass_on<VkResult>(#name, a, b, c, d);                            \
    }
MAKER(vkCreateDevice, VkPhysicalDevice, VkDeviceCreateInfo, VkDevice)
MAKER(vkCreateBuffer, VkDevice, VkBufferCreateInfo, VkBuffer)
MAKER(vkCreateCommandPool, VkDevice, VkCommandPoolCreateInfo, VkCommandPool)
MAKER(vkCreateDescriptorPool, VkDevice, VkDescriptorPoolCreateInfo, VkDescriptorPool)
MAKER(vkCreatePipelineLayout, VkDevice, VkPipelineLayoutCreateInfo, VkPipelineLayout)
MAKER(vkCreateShaderModule, VkDevice, VkShaderModuleCreateInfo, VkShaderModule)

// As many drivers do, it allows 4,096 at once.
VkResult vkAllocateMemory(VkDevice a, const VkMemoryAllocateInfo* b, Callbacks c,
                          VkDeviceMemory* d) {
    if (count("vkAllocateMemory") - count("vkFreeMemory") >= 4096) return VK_ERROR_TOO_MANY_OBJECTS;
    return pass_on<VkResult>("vkAllocateMemory", a, b, c, d);
}
void vkFreeMemory(VkDevice a, VkDeviceMemory b, Callbacks c) {
    pass_on<void>("vkFreeMemory", a, b, c);
}

VkResult vkCreateComputePipelines(VkDevice a, VkPipelineCache b, uint32_t c,
                                  const VkComputePipelineCreateInfo* d, Callbacks e,
                                  VkPipeline* f) {
    return pass_on<VkResult>("vkCreateComputePipelines", a, b, c, d, e, f);
}
VkResult vkQueueSubmit(VkQueue a, uint32_t b, const VkSubmitInfo* c, VkFence d) {
    return pass_on<VkResult>("vkQueueSubmit", a, b, c, d);
}
VkResult vkWaitForFences(VkDevice a, uint32_t b, const VkFence* c, VkBool32 d, uint64_t e) {
    // A device that is lost has stopped. lavapipe would run on, in memory that has been freed.
    const int failure = std::exchange(calls["vkWaitForFences"].failure, 0);
    const VkResult result = pass_on<VkResult>("vkWaitForFences", a, b, c, d, e);
    return failure ? VkResult(failure) : result;
}
