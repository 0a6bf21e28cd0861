"""Devices to plan for without having them."""

from dataclasses import replace

from accy.model.device import ArtifactFormat, Gpu, Limits

H100 = Gpu(
    kind="cuda",
    index=0,
    name="NVIDIA H100",
    format=ArtifactFormat.CUDA_PTX,
    family="sm_90",
    vendor_id=0x10DE,
    device_id=0,
    driver="none",
    software=False,
    limits=Limits(1024, 48 * 1024, (2**31 - 1, 65535, 65535), 256, 80 * 2**30),
    memory_bytes=80 * 2**30,
)

# It has the least threads and shared memory that Vulkan allows, so its plans suit any GPU.
MODEST_VULKAN_GPU = replace(
    H100,
    kind="vulkan",
    name="modest Vulkan GPU",
    format=ArtifactFormat.VULKAN_SPIRV,
    family="discrete",
    vendor_id=0,
    limits=Limits(128, 16 * 1024, (65535, 65535, 65535), 8, 2**32 - 256),
)
