// Turns the driver's failures into exceptions. It must be included before Kompute.
//
// Kompute ignores most of what the driver returns, and calls it through functions that may not
// throw. So the first failure is noted, the calls that would use its missing result are skipped,
// and `checked` throws once Kompute has returned.

#pragma once

#include <vulkan/vulkan.h>

#include <type_traits>

inline thread_local VkResult failure = VK_SUCCESS;

template <auto function>
constexpr auto guard = [](auto... arguments) {
    if constexpr (std::is_void_v<decltype(function(arguments...))>) {
        if (!failure) function(arguments...);
    } else {
        VkResult result = failure ? failure : function(arguments...);
        if (result < 0) failure = result;
        return result;
    }
};

#define GUARD(name) constexpr auto guarded_##name = guard<name>;
GUARD(vkAllocateCommandBuffers)
GUARD(vkAllocateDescriptorSets)
GUARD(vkAllocateMemory)
GUARD(vkBindBufferMemory)
GUARD(vkCreateBuffer)
GUARD(vkCreateCommandPool)
GUARD(vkCreateComputePipelines)
GUARD(vkCreateDescriptorPool)
GUARD(vkCreateDescriptorSetLayout)
GUARD(vkCreatePipelineCache)
GUARD(vkCreatePipelineLayout)
GUARD(vkCreateShaderModule)
GUARD(vkFreeCommandBuffers)
GUARD(vkGetBufferMemoryRequirements)
GUARD(vkQueueSubmit)
GUARD(vkUpdateDescriptorSets)
GUARD(vkWaitForFences)
#define vkAllocateCommandBuffers guarded_vkAllocateCommandBuffers
#define vkAllocateDescriptorSets guarded_vkAllocateDescriptorSets
#define vkAllocateMemory guarded_vkAllocateMemory
#define vkBindBufferMemory guarded_vkBindBufferMemory
#define vkCreateBuffer guarded_vkCreateBuffer
#define vkCreateCommandPool guarded_vkCreateCommandPool
#define vkCreateComputePipelines guarded_vkCreateComputePipelines
#define vkCreateDescriptorPool guarded_vkCreateDescriptorPool
#define vkCreateDescriptorSetLayout guarded_vkCreateDescriptorSetLayout
#define vkCreatePipelineCache guarded_vkCreatePipelineCache
#define vkCreatePipelineLayout guarded_vkCreatePipelineLayout
#define vkCreateShaderModule guarded_vkCreateShaderModule
#define vkFreeCommandBuffers guarded_vkFreeCommandBuffers
#define vkGetBufferMemoryRequirements guarded_vkGetBufferMemoryRequirements
#define vkQueueSubmit guarded_vkQueueSubmit
#define vkUpdateDescriptorSets guarded_vkUpdateDescriptorSets
#define vkWaitForFences guarded_vkWaitForFences

#include <vulkan/vulkan.hpp>

// Python sees a lack of memory as MemoryError, and any other failure as RuntimeError.
template <class Work>
void checked(Work work) {
    failure = VK_SUCCESS;
    try {
        work();
    } catch (const vk::SystemError& error) {
        if (!failure) failure = VkResult(error.code().value());
    } catch (const std::runtime_error&) {
        if (!failure) throw;
    }
    switch (VkResult result = std::exchange(failure, VK_SUCCESS)) {
        case VK_SUCCESS:
            return;
        case VK_ERROR_OUT_OF_HOST_MEMORY:
        case VK_ERROR_OUT_OF_DEVICE_MEMORY:
        case VK_ERROR_MEMORY_MAP_FAILED:
        case VK_ERROR_TOO_MANY_OBJECTS:
            throw std::bad_alloc();
        default:
            throw std::runtime_error(vk::to_string(vk::Result(result)));
    }
}
