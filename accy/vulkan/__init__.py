"""The Vulkan back end, through glslang and Kompute."""
