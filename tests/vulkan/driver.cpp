// Takes the Vulkan loader's place, to count calls, to make them fail, and to pass for other
// drivers. It links the real one, which has the other functions.

#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <map>
#include <string>
#include <utility>

struct Calls {
    long count = 0;
    int failure = 0;  // What one returns, once the count has reached `failing`.
    long failing = 0;
};
static std::map<std::string, Calls> calls;

extern "C" long count(const char* name) { return calls[name].count; }
extern "C" void fail_after(const char* name, int more, int result) {
    calls[name].failure = result, calls[name].failing = count(name) + more;
}

// What the driver claims in place of the truth, by the name of the member in Vulkan's structures.
static std::map<std::string, int> claims;
extern "C" void claim(const char* name, int value) { claims[name] = value; }

// What accy last asked for.
static std::string shader;
extern "C" const char* last_shader(int* bytes) { return *bytes = shader.size(), shader.data(); }
int last_family, last_required_lanes;

template <class Result, class... Arguments>
static Result pass_on(const char* name, Arguments... arguments) {
    static void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
    Calls& own = calls[name];
    if (own.failure && own.count == own.failing) return Result(std::exchange(own.failure, 0));
    own.count++;
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(loader, name))(arguments...);
}

using Callbacks = const VkAllocationCallbacks*;

#define MAKER(name, Parent, Info, Handle)                                       \
    VkResult name(Parent a, const Info* b, Callbacks c, Handle* d) {            \
        return pass_on<VkResult>(#name, a, b, c, d);                            \
    }
MAKER(vkCreateBuffer, VkDevice, VkBufferCreateInfo, VkBuffer)
MAKER(vkCreateDescriptorPool, VkDevice, VkDescriptorPoolCreateInfo, VkDescriptorPool)
MAKER(vkCreatePipelineLayout, VkDevice, VkPipelineLayoutCreateInfo, VkPipelineLayout)

VkResult vkCreateShaderModule(VkDevice a, const VkShaderModuleCreateInfo* b, Callbacks c,
                              VkShaderModule* d) {
    shader.assign(reinterpret_cast<const char*>(b->pCode), b->codeSize);
    return pass_on<VkResult>("vkCreateShaderModule", a, b, c, d);
}

#define CLAIM(part, member) \
    if (claims.count(#member)) (part).member = decltype((part).member)(claims[#member]);
#define CLAIM_IN(Part, TYPE, member)                                          \
    for (auto* part = (VkBaseOutStructure*)b; part; part = part->pNext) {     \
        if (part->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE) continue; \
        CLAIM(*(VkPhysicalDevice##Part*)part, member)                         \
    }
#define CLAIM_SIZES(member) \
    CLAIM_IN(SubgroupSizeControlProperties, SUBGROUP_SIZE_CONTROL_PROPERTIES, member)
#define CLAIM_FLOATS(member) CLAIM_IN(FloatControlsProperties, FLOAT_CONTROLS_PROPERTIES, member)

void vkGetPhysicalDeviceProperties(VkPhysicalDevice a, VkPhysicalDeviceProperties* b) {
    pass_on<void>("vkGetPhysicalDeviceProperties", a, b);
    CLAIM(*b, vendorID) CLAIM(*b, driverVersion) CLAIM(*b, deviceType)
}
void vkGetPhysicalDeviceProperties2(VkPhysicalDevice a, VkPhysicalDeviceProperties2* b) {
    pass_on<void>("vkGetPhysicalDeviceProperties2", a, b);
    CLAIM_IN(DriverProperties, DRIVER_PROPERTIES, driverID)
    CLAIM_IN(Maintenance3Properties, MAINTENANCE_3_PROPERTIES, maxMemoryAllocationSize)
    CLAIM_IN(Maintenance4Properties, MAINTENANCE_4_PROPERTIES, maxBufferSize)
    CLAIM_SIZES(minSubgroupSize)
    CLAIM_SIZES(requiredSubgroupSizeStages)
    CLAIM_SIZES(maxComputeWorkgroupSubgroups)
    CLAIM_FLOATS(denormBehaviorIndependence)
    CLAIM_FLOATS(roundingModeIndependence)
    CLAIM_FLOATS(shaderDenormPreserveFloat32)
    CLAIM_FLOATS(shaderDenormPreserveFloat64)
    CLAIM_FLOATS(shaderRoundingModeRTEFloat32)
    CLAIM_FLOATS(shaderRoundingModeRTEFloat64)
    CLAIM_FLOATS(shaderSignedZeroInfNanPreserveFloat32)
    CLAIM_FLOATS(shaderSignedZeroInfNanPreserveFloat64)
}
void vkGetPhysicalDeviceFeatures(VkPhysicalDevice a, VkPhysicalDeviceFeatures* b) {
    pass_on<void>("vkGetPhysicalDeviceFeatures", a, b);
    CLAIM(*b, shaderFloat64)
}
void vkGetPhysicalDeviceFeatures2(VkPhysicalDevice a, VkPhysicalDeviceFeatures2* b) {
    pass_on<void>("vkGetPhysicalDeviceFeatures2", a, b);
    CLAIM_IN(SubgroupSizeControlFeatures, SUBGROUP_SIZE_CONTROL_FEATURES, computeFullSubgroups)
}

// If `queueFlags` is claimed, a second family has those. Lavapipe's only family serves for both.
void vkGetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice a, uint32_t* b,
                                              VkQueueFamilyProperties* c) {
    pass_on<void>("vkGetPhysicalDeviceQueueFamilyProperties", a, b, c);
    if (!claims.count("queueFlags")) return;
    *b = 2;
    if (c) c[1] = c[0], c[1].queueFlags = claims["queueFlags"];
}
VkResult vkCreateDevice(VkPhysicalDevice a, const VkDeviceCreateInfo* b, Callbacks c, VkDevice* d) {
    VkDeviceCreateInfo device = *b;
    VkDeviceQueueCreateInfo queue = *b->pQueueCreateInfos;
    last_family = std::exchange(queue.queueFamilyIndex, 0);
    device.pQueueCreateInfos = &queue;
    return pass_on<VkResult>("vkCreateDevice", a, &device, c, d);
}
void vkGetDeviceQueue(VkDevice a, uint32_t family, uint32_t c, VkQueue* d) {
    pass_on<void>("vkGetDeviceQueue", a, family - last_family, c, d);
}
VkResult vkCreateCommandPool(VkDevice a, const VkCommandPoolCreateInfo* b, Callbacks c,
                             VkCommandPool* d) {
    VkCommandPoolCreateInfo pool = *b;
    pool.queueFamilyIndex -= last_family;
    return pass_on<VkResult>("vkCreateCommandPool", a, &pool, c, d);
}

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
    if (d->stage.flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT) {
        calls["full subgroups"].count++;
        auto* size = (const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo*)d->stage.pNext;
        last_required_lanes = size ? size->requiredSubgroupSize : 0;
    }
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
