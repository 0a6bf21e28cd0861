// What `glslangValidator -S comp --target-env vulkan1.1` does, as a function. See glslang.py.

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>

#include <vector>

// The SPIR-V lasts until the thread's next call. It has no bytes if the text does not compile.
extern "C" const void* compile(const char* text, size_t* bytes) {
    static thread_local std::vector<unsigned> words;
    words.clear();
    [[maybe_unused]] static int once = glslang_initialize_process();
    glslang_input_t input = {};
    input.language = GLSLANG_SOURCE_GLSL;
    input.stage = GLSLANG_STAGE_COMPUTE;
    input.client = GLSLANG_CLIENT_VULKAN;
    input.client_version = GLSLANG_TARGET_VULKAN_1_1;
    input.target_language = GLSLANG_TARGET_SPV;
    input.target_language_version = GLSLANG_TARGET_SPV_1_3;
    input.code = text;
    input.default_version = 100;
    input.default_profile = GLSLANG_NO_PROFILE;
    input.messages = glslang_messages_t(GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT);
    input.resource = glslang_default_resource();

    glslang_shader_t* shader = glslang_shader_create(&input);
    glslang_program_t* program = glslang_program_create();
    glslang_program_add_shader(program, shader);
    if (glslang_shader_preprocess(shader, &input) && glslang_shader_parse(shader, &input) &&
        glslang_program_link(program, input.messages) && glslang_program_map_io(program)) {
        glslang_program_SPIRV_generate(program, input.stage);
        words.resize(glslang_program_SPIRV_get_size(program));
        glslang_program_SPIRV_get(program, words.data());
    }
    glslang_program_delete(program);
    glslang_shader_delete(shader);
    *bytes = words.size() * sizeof(unsigned);
    return words.data();
}
