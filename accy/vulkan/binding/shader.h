// Compiles a compute shader for Vulkan 1.1, with glslang.

#pragma once

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <glslang/build_info.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

// Python sees a fault in the text as ValueError, with glslang's own words.
inline std::vector<uint32_t> spirv_of(const std::string& glsl) {
    [[maybe_unused]] static const int once = glslang_initialize_process();
    const int rules = GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT;
    glslang_input_t input = {};
    input.language = GLSLANG_SOURCE_GLSL;
    input.stage = GLSLANG_STAGE_COMPUTE;
    input.client = GLSLANG_CLIENT_VULKAN;
    input.client_version = GLSLANG_TARGET_VULKAN_1_1;
    input.target_language = GLSLANG_TARGET_SPV;
    input.target_language_version = GLSLANG_TARGET_SPV_1_3;
    input.code = glsl.c_str();
    input.default_version = 100;
    input.default_profile = GLSLANG_NO_PROFILE;
    input.messages = glslang_messages_t(rules);
    input.resource = glslang_default_resource();

    const std::shared_ptr<glslang_shader_t> shader(glslang_shader_create(&input),
                                                   glslang_shader_delete);
    if (!glslang_shader_preprocess(shader.get(), &input) ||
        !glslang_shader_parse(shader.get(), &input)) {
        throw std::invalid_argument(glslang_shader_get_info_log(shader.get()));
    }
    const std::shared_ptr<glslang_program_t> program(glslang_program_create(),
                                                     glslang_program_delete);
    glslang_program_add_shader(program.get(), shader.get());
    if (!glslang_program_link(program.get(), rules) || !glslang_program_map_io(program.get())) {
        throw std::invalid_argument(glslang_program_get_info_log(program.get()));
    }
    glslang_program_SPIRV_generate(program.get(), input.stage);
    std::vector<uint32_t> words(glslang_program_SPIRV_get_size(program.get()));
    glslang_program_SPIRV_get(program.get(), words.data());
    return words;
}
