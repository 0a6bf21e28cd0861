# wheels/hook.py runs this, and gives it KOMPUTE, the folder of Kompute's source.

cmake_minimum_required(VERSION 3.20)
project(accy_binding CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_path(VULKAN_HEADERS vulkan/vulkan.hpp REQUIRED)
find_path(GLSLANG_HEADERS glslang/build_info.h REQUIRED)
find_library(GLSLANG glslang REQUIRED)

# Each release divides glslang differently, and on Debian find_package fails without its programs.
# So this takes whichever parts lie beside the main one.
cmake_path(GET GLSLANG PARENT_PATH glslang_folder)
foreach(part glslang-default-resource-limits SPIRV glslang MachineIndependent GenericCodeGen HLSL
        OGLCompiler OSDependent SPIRV-Tools-opt SPIRV-Tools)
    find_library(${part}_file ${part} PATHS "${glslang_folder}" NO_DEFAULT_PATH)
    if(${part}_file)
        list(APPEND glslang_parts "${${part}_file}")
    endif()
endforeach()

pybind11_add_module(_binding NO_EXTRAS module.cpp)
target_compile_features(_binding PRIVATE cxx_std_17)
target_compile_definitions(_binding PRIVATE KOMPUTE_OPT_LOG_LEVEL_DISABLED=1 NOMINMAX)
target_include_directories(_binding PRIVATE .)
target_include_directories(_binding SYSTEM PRIVATE
    "${KOMPUTE}/src" "${KOMPUTE}/src/include" "${VULKAN_HEADERS}" "${GLSLANG_HEADERS}")
if(NOT MSVC)
    target_compile_options(_binding PRIVATE -O1)  # More only makes the build slower.
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    # The archives call each other in circles. Their symbols are hidden, as a driver or a layer may
    # have its own copy of them.
    target_link_libraries(_binding PRIVATE -Wl,--start-group ${glslang_parts} -Wl,--end-group)
    target_link_options(_binding PRIVATE -Wl,--exclude-libs,ALL -Wl,--gc-sections -pthread)
else()
    target_link_libraries(_binding PRIVATE ${glslang_parts})
endif()

# Where glslang is a shared library, this is how the tools that repair a wheel find it.
set_target_properties(_binding PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _binding DESTINATION .)
