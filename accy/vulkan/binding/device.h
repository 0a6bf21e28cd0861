// Finds what a device offers, and opens it with those features.

#pragma once

#include <map>
#include <set>

#include "failures.h"
#include "kompute/Tensor.hpp"

using Names = std::set<std::string>;

inline Names names_of(const std::vector<vk::ExtensionProperties>& extensions) {
    Names names;
    for (const auto& extension : extensions) names.insert(extension.extensionName.data());
    return names;
}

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

// Or -1, if the device cannot run accy.
inline int compute_family(vk::PhysicalDevice gpu) {
    if (gpu.getProperties().apiVersion < VK_API_VERSION_1_1) return -1;
    const auto families = gpu.getQueueFamilyProperties();
    for (size_t k = 0; k < families.size(); k++) {
        if (families[k].queueFlags & vk::QueueFlagBits::eCompute) return int(k);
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

// What shaders may use beyond Vulkan 1.1's minimum. A device is opened with all that it has.
struct Features {
    Names names;
    uint32_t fewest_lanes = 4;  // A subgroup may be narrower than the one size that 1.1 reports.

    std::vector<const char*> extensions;
    vk::PhysicalDeviceFeatures core;
    vk::PhysicalDevice16BitStorageFeatures halves;
    vk::PhysicalDevice8BitStorageFeatures bytes;

    explicit Features(vk::PhysicalDevice gpu) : gpu(gpu) {
        const Names offered = names_of(gpu.enumerateDeviceExtensionProperties());
        auto take = [&](const char* extension) {
            if (offered.count(extension)) extensions.push_back(extension);
            return offered.count(extension) > 0;
        };
        take("VK_KHR_portability_subset");  // A portability driver requires it.
        if ((core.shaderInt64 = gpu.getFeatures().shaderInt64)) names.insert("int64");
        if ((core.shaderFloat64 = gpu.getFeatures().shaderFloat64)) names.insert("float64");
        if (take("VK_KHR_shader_float_controls")) {
            const auto controls = ask<vk::PhysicalDeviceFloatControlsProperties>();
            if (controls.shaderDenormPreserveFloat32) names.insert("subnormal_float32");
            if (controls.shaderDenormPreserveFloat64) names.insert("subnormal_float64");
            if (controls.shaderSignedZeroInfNanPreserveFloat32) names.insert("special_float32");
            if (controls.shaderSignedZeroInfNanPreserveFloat64) names.insert("special_float64");
        }
        if (take("VK_KHR_8bit_storage") && has(bytes).storageBuffer8BitAccess &&
            has(halves).storageBuffer16BitAccess) {
            bytes.storageBuffer8BitAccess = halves.storageBuffer16BitAccess = true;
            halves.pNext = &bytes;
            names.insert("narrow_storage");
        }

        using Operation = vk::SubgroupFeatureFlagBits;
        const auto used = Operation::eBasic | Operation::eBallot | Operation::eShuffle;
        const auto subgroups = ask<vk::PhysicalDeviceSubgroupProperties>();
        if (offered.count("VK_EXT_subgroup_size_control")) {
            using Sizes = vk::PhysicalDeviceSubgroupSizeControlPropertiesEXT;
            fewest_lanes = ask<Sizes>().minSubgroupSize;
        }
        if ((subgroups.supportedOperations & used) == used &&
            subgroups.supportedStages & vk::ShaderStageFlagBits::eCompute &&
            std::min(subgroups.subgroupSize, fewest_lanes) >= 4) {
            names.insert("subgroups");
        }
    }
    Features(const Features&) = delete;

  private:
    vk::PhysicalDevice gpu;

    template <class Part>
    Part ask() const {
        return gpu.getProperties2<vk::PhysicalDeviceProperties2, Part>().template get<Part>();
    }
    template <class Part>
    Part has(const Part&) const {
        return gpu.getFeatures2<vk::PhysicalDeviceFeatures2, Part>().template get<Part>();
    }
};

struct Slab;

// Everything that is made on a device holds it, so Python may free them in any order.
struct Device {
    vk::UniqueInstance instance = create_instance();
    std::shared_ptr<vk::PhysicalDevice> gpu;
    uint32_t family;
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
        vk::DeviceCreateInfo wanted({}, queues, {}, features.extensions, &features.core);
        owner = gpu->createDeviceUnique(wanted.setPNext(&features.halves));
        handle = std::make_shared<vk::Device>(*owner);
        queue = std::make_shared<vk::Queue>(handle->getQueue(family, 0));
        stand_in = std::make_shared<kp::Tensor>(gpu, handle, nullptr, 64, 4,
                                                kp::Tensor::TensorDataTypes::eUnsignedInt,
                                                kp::Tensor::TensorTypes::eStorage);
    }
};
