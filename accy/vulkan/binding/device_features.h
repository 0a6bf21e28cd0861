// What shaders may use beyond Vulkan 1.1's minimum. A device is opened with all that it has.

#pragma once

#include <algorithm>
#include <set>
#include <utility>

#include "loader.h"

using Names = std::set<std::string>;

inline Names names_of(const std::vector<vk::ExtensionProperties>& extensions) {
    Names names;
    for (const auto& extension : extensions) names.insert(extension.extensionName.data());
    return names;
}

struct Features {
    Names names;
    uint32_t fewest_lanes = 4;    // No subgroup is narrower.
    uint32_t required_lanes = 0;  // The width that pipelines ask for, or 0 if the driver picks it.
    uint64_t buffer_bytes;
    bool is_moltenvk;

    std::vector<const char*> extensions;
    vk::PhysicalDeviceFeatures core;
    vk::PhysicalDevice16BitStorageFeatures halves;  // The other structures are chained to this.

    explicit Features(vk::PhysicalDevice gpu)
        : gpu(gpu), offered(names_of(gpu.enumerateDeviceExtensionProperties())) {
        take("VK_KHR_portability_subset");  // A portability driver requires it.
        is_moltenvk = offered.count("VK_KHR_driver_properties") &&
                      ask<vk::PhysicalDeviceDriverProperties>().driverID == vk::DriverId::eMoltenvk;
        if ((core.shaderInt64 = gpu.getFeatures().shaderInt64)) names.insert("int64");
        if ((core.shaderFloat64 = gpu.getFeatures().shaderFloat64)) names.insert("float64");
        if (take("VK_KHR_shader_float_controls")) find_float_controls();
        if (take("VK_EXT_subgroup_size_control")) find_subgroups();
        if (take("VK_KHR_8bit_storage") && has(bytes).storageBuffer8BitAccess &&
            has(halves).storageBuffer16BitAccess) {
            bytes.storageBuffer8BitAccess = halves.storageBuffer16BitAccess = true;
            enable(bytes, "narrow_storage");
        }

        buffer_bytes = std::min<uint64_t>(
            gpu.getProperties().limits.maxStorageBufferRange,
            ask<vk::PhysicalDeviceMaintenance3Properties>().maxMemoryAllocationSize);
        if (offered.count("VK_KHR_maintenance4")) {
            const auto most = ask<vk::PhysicalDeviceMaintenance4PropertiesKHR>().maxBufferSize;
            buffer_bytes = std::min<uint64_t>(buffer_bytes, most);
        }
    }
    Features(const Features&) = delete;

  private:
    vk::PhysicalDevice gpu;
    Names offered;
    vk::PhysicalDevice8BitStorageFeatures bytes;
    vk::PhysicalDeviceSubgroupSizeControlFeaturesEXT sizing;

    void find_float_controls() {
        using Independence = vk::ShaderFloatControlsIndependence;
        const auto offers = ask<vk::PhysicalDeviceFloatControlsProperties>();
        auto note = [&](std::string name, bool in_32, bool in_64, Independence independence) {
            // Where the widths are tied, a shader must have the mode for both or for neither.
            if (core.shaderFloat64 && independence == Independence::eNone && in_32 != in_64) return;
            if (in_32) names.insert(name + "_float32");
            if (in_64 && core.shaderFloat64) names.insert(name + "_float64");
        };
        note("subnormal", offers.shaderDenormPreserveFloat32, offers.shaderDenormPreserveFloat64,
             offers.denormBehaviorIndependence);
        note("rounding", offers.shaderRoundingModeRTEFloat32, offers.shaderRoundingModeRTEFloat64,
             offers.roundingModeIndependence);
        note("special", offers.shaderSignedZeroInfNanPreserveFloat32,
             offers.shaderSignedZeroInfNanPreserveFloat64, Independence::eAll);
    }

    // Our shaders need every lane of a subgroup to be active, which only a request ensures.
    void find_subgroups() {
        using Operation = vk::SubgroupFeatureFlagBits;
        const auto used = Operation::eBasic | Operation::eBallot | Operation::eShuffle;
        const auto compute = vk::ShaderStageFlagBits::eCompute;
        const auto subgroups = ask<vk::PhysicalDeviceSubgroupProperties>();
        const auto sizes = ask<vk::PhysicalDeviceSubgroupSizeControlPropertiesEXT>();
        if ((subgroups.supportedOperations & used) != used || sizes.minSubgroupSize < 4 ||
            !(subgroups.supportedStages & compute) || !has(sizing).computeFullSubgroups) {
            return;
        }
        sizing.computeFullSubgroups = true;
        enable(sizing, "subgroups");

        // Full subgroups should have the reported size, but MoltenVK leaves the width to Metal.
        // That varies on Intel's GPUs, and not on Apple's.
        const auto properties = gpu.getProperties();
        const bool is_apple = properties.vendorID == 0x106b;
        fewest_lanes = is_apple ? subgroups.subgroupSize : sizes.minSubgroupSize;

        // With no size required, Mesa gives Intel's full subgroups 32 lanes, which leaves a thread
        // few registers. With 16, a sort's counters still fit in shared memory.
        const uint32_t lanes = 16, threads = properties.limits.maxComputeWorkGroupInvocations;
        if (has(sizing).subgroupSizeControl && sizes.requiredSubgroupSizeStages & compute &&
            fewest_lanes <= lanes && lanes <= sizes.maxSubgroupSize &&
            threads / lanes <= sizes.maxComputeWorkgroupSubgroups) {
            sizing.subgroupSizeControl = true;
            fewest_lanes = required_lanes = lanes;
        }
    }

    bool take(const char* extension) {
        if (offered.count(extension)) extensions.push_back(extension);
        return offered.count(extension) > 0;
    }
    template <class Part>
    void enable(Part& part, const char* name) {
        part.pNext = std::exchange(halves.pNext, &part);
        names.insert(name);
    }
    template <class Part>
    Part ask() const {
        return gpu.getProperties2<vk::PhysicalDeviceProperties2, Part>().template get<Part>();
    }
    template <class Part>
    Part has(const Part&) const {
        return gpu.getFeatures2<vk::PhysicalDeviceFeatures2, Part>().template get<Part>();
    }
};
