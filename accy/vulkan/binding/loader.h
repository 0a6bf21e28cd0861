// Vulkan's functions, which are found at run time so that the module loads with no Vulkan loader.
// It must be included before Kompute.

#pragma once

#define VK_NO_PROTOTYPES
#define VULKAN_HPP_DISPATCH_LOADER_DYNAMIC 1
#define VULKAN_HPP_ENABLE_DYNAMIC_LOADER_TOOL 0

#include <functional>
#include <vulkan/vulkan.hpp>

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

using Functions = VULKAN_HPP_DEFAULT_DISPATCHER_TYPE;
using AddressOf = std::function<uintptr_t(const char*)>;

// It takes what the loader exports, which serves every instance. vkGetInstanceProcAddr's answers
// are promised only for the instance that it is given.
inline Functions functions_from(const AddressOf& address_of) {
    static thread_local const AddressOf* asked;
    asked = &address_of;
    const PFN_vkGetInstanceProcAddr find = [](VkInstance, const char* name) {
        return reinterpret_cast<PFN_vkVoidFunction>((*asked)(name));
    };
    Functions functions(find);
    functions.init(vk::Instance());
    return functions;
}
