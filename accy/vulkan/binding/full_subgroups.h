// Asks for full subgroups in a pipeline. Kompute's Algorithm has no such option, so the request is
// added as its call passes to the driver.

#pragma once

#include <optional>

#include "loader.h"

// If this is set, the thread's next pipeline has full subgroups: of this width, unless it is 0.
inline thread_local std::optional<uint32_t> next_subgroups;

inline Functions with_subgroup_requests(Functions functions) {
    static const auto create = functions.vkCreateComputePipelines;
    functions.vkCreateComputePipelines = [](VkDevice device, VkPipelineCache cache, uint32_t,
                                            const VkComputePipelineCreateInfo* only,
                                            const VkAllocationCallbacks* callbacks,
                                            VkPipeline* made) {
        VkComputePipelineCreateInfo wanted = *only;
        vk::PipelineShaderStageRequiredSubgroupSizeCreateInfoEXT size(next_subgroups.value_or(0));
        if (next_subgroups) {
            wanted.stage.flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
        }
        if (size.requiredSubgroupSize) wanted.stage.pNext = &size;
        return create(device, cache, 1, &wanted, callbacks, made);
    };
    return functions;
}
