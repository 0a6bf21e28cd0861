// Opens a device, with all the features that it offers.

#pragma once

#include <map>
#include <set>

#include "device_features.h"
#include "failures.h"
#include "kompute/Tensor.hpp"

inline vk::UniqueInstance create_instance() {
    vk::ApplicationInfo application("accy", 0, nullptr, 0, VK_API_VERSION_1_1);
    vk::InstanceCreateInfo wanted({}, &application);
    // Without this, the loader hides MoltenVK. Older headers lack its names.
    const char* portability = "VK_KHR_portability_enumeration";
    if (names_of(vk::enumerateInstanceExtensionProperties()).count(portability)) {
        wanted.setFlags(vk::InstanceCreateFlags(1)).setPEnabledExtensionNames(portability);
    }
    return vk::createInstanceUnique(wanted);
}

// Or -1, if the device cannot run accy. A family without graphics is preferred, as the display's
// work does not queue behind it.
inline int compute_family(vk::PhysicalDevice gpu) {
    if (gpu.getProperties().apiVersion < VK_API_VERSION_1_1) return -1;
    const auto families = gpu.getQueueFamilyProperties();
    const auto compute = vk::QueueFlagBits::eCompute;
    for (const auto mask : {compute | vk::QueueFlagBits::eGraphics, vk::QueueFlags(compute)}) {
        for (size_t k = 0; k < families.size(); k++) {
            if ((families[k].queueFlags & mask) == compute) return int(k);
        }
    }
    return -1;
}

// The first that is `allowed` and has the flags, or -1. Drivers list the fastest first.
inline int memory_type(vk::PhysicalDevice gpu, vk::MemoryPropertyFlags flags, uint32_t allowed) {
    const auto memory = gpu.getMemoryProperties();
    for (uint32_t k = 0; k < memory.memoryTypeCount; k++) {
        if (allowed >> k & 1 && (memory.memoryTypes[k].propertyFlags & flags) == flags) return k;
    }
    return -1;
}

struct Slab;

// Everything that is made on a device holds it, so Python may free them in any order.
struct Device {
    vk::UniqueInstance instance = create_instance();
    std::shared_ptr<vk::PhysicalDevice> gpu;
    uint32_t family, required_lanes;
    vk::UniqueDevice owner;
    std::shared_ptr<vk::Device> handle;
    std::shared_ptr<vk::Queue> queue;
    std::shared_ptr<kp::Tensor> stand_in;  // An Algorithm must be built with some buffers.

    // A driver may grant more than it has, and leave the system to swap, or to kill us.
    uint64_t free_bytes, free_allocations;
    std::map<uint64_t, std::set<Slab*>> slabs_with_room;  // By the size of their slots.

    Device(uint32_t index, uint64_t bytes, uint64_t allocations)
        : gpu(std::make_shared<vk::PhysicalDevice>(instance->enumeratePhysicalDevices().at(index))),
          family(compute_family(*gpu)),
          free_bytes(bytes),
          free_allocations(allocations) {
        const float priority = 1;
        const vk::DeviceQueueCreateInfo queues({}, family, 1, &priority);
        const Features features(*gpu);
        required_lanes = features.required_lanes;
        vk::DeviceCreateInfo wanted({}, queues, {}, features.extensions, &features.core);
        owner = gpu->createDeviceUnique(wanted.setPNext(&features.halves));
        handle = std::make_shared<vk::Device>(*owner);
        queue = std::make_shared<vk::Queue>(handle->getQueue(family, 0));
        stand_in = std::make_shared<kp::Tensor>(gpu, handle, nullptr, 64, 4,
                                                kp::Tensor::TensorDataTypes::eUnsignedInt,
                                                kp::Tensor::TensorTypes::eStorage);
    }
};
