// Turns the driver's failures into exceptions.
//
// Kompute ignores most of what the driver returns, and calls it through functions that may not
// throw. So the first failure is noted, the calls that would use its missing result are skipped,
// and `checked` throws once Kompute has returned.

#pragma once

#include <type_traits>
#include <utility>

#include "loader.h"

inline thread_local VkResult failure = VK_SUCCESS;

// This template is instantiated for each member, so each has its own `original`.
template <auto member, class Result, class... Arguments>
void guard(Result (*&function)(Arguments...)) {
    static const auto original = function;
    function = [](Arguments... arguments) -> Result {
        if constexpr (std::is_void_v<Result>) {
            if (!failure) original(arguments...);
        } else {
            VkResult result = failure ? failure : original(arguments...);
            if (result < 0) failure = result;
            return result;
        }
    };
}

inline Functions guarded(Functions functions) {
#define GUARD(name) guard<&Functions::name>(functions.name);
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
#undef GUARD
    return functions;
}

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
