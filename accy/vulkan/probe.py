"""Finds the Vulkan devices. Kompute aborts the process if there is none, so it is not asked."""

import logging
import shutil
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from accy.errors import DeviceUnavailable
from accy.model.device import ArtifactFormat, Gpu, Limits
from accy.vulkan.compiler import GLSLANG, GLSLANG_MISSING

PADDING_BYTES = 256  # Every buffer is a multiple of this: more than storage.glsl's 16 elements.

_API_VERSION = 1 << 22 | 1 << 12  # 1.1, which Kompute asks for.
_FAMILIES = {1: "integrated", 2: "discrete", 3: "virtual", 4: "cpu"}  # VkPhysicalDeviceType
_GET_A_DRIVER = "install your GPU's Vulkan driver, or run: sudo apt-get install mesa-vulkan-drivers"


@dataclass(frozen=True, repr=False)
class VulkanGpu(Gpu):
    memory_bytes: int
    allocations: int  # How many may be alive at once.

    __hash__ = Gpu.__hash__


def find_devices() -> list[Gpu]:
    """At least one device. Otherwise DeviceUnavailable lists all that is missing."""
    missing = [] if shutil.which(GLSLANG) else [GLSLANG_MISSING]
    try:
        devices = _ask_the_driver()
    except DeviceUnavailable as error:
        missing.append(str(error))
    try:
        import_kompute()
    except ImportError as error:
        missing.append(f"Kompute cannot be imported ({error}); run: accy install-kompute")
    if missing:
        raise DeviceUnavailable(". ".join(missing))
    return devices


def import_kompute() -> ModuleType:
    # Importing kp calls logging.basicConfig, which does nothing while the root has a handler.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        import kp
    finally:
        logging.root.removeHandler(placeholder)
    return kp  # type: ignore[no-any-return]


def create_instance(vk: Any) -> Any:
    application = vk.VkApplicationInfo(apiVersion=_API_VERSION)
    return vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)


def first_memory_type(memory: Any, flags: int) -> int:
    """The one that Kompute takes."""
    kinds = range(memory.memoryTypeCount)
    return next(i for i in kinds if memory.memoryTypes[i].propertyFlags & flags == flags)


def _ask_the_driver() -> list[Gpu]:
    try:
        import vulkan as vk
    except ImportError as error:
        raise DeviceUnavailable(
            f"the vulkan package cannot be imported ({error}); run: pip install vulkan"
        ) from error
    except OSError as error:
        raise DeviceUnavailable(f"there is no Vulkan loader ({error}); {_GET_A_DRIVER}") from error
    try:
        instance = create_instance(vk)
        try:
            devices: list[Gpu] = [
                _describe(vk, index, handle)
                for index, handle in enumerate(vk.vkEnumeratePhysicalDevices(instance))
                if _can_compute(vk, handle)
            ]
        finally:
            vk.vkDestroyInstance(instance, None)
    except (vk.VkError, vk.VkException) as error:
        raise DeviceUnavailable(
            f"no Vulkan driver starts ({type(error).__name__}); {_GET_A_DRIVER}"
        ) from error
    if not devices:
        raise DeviceUnavailable(f"no driver offers Vulkan 1.1 with compute; {_GET_A_DRIVER}")
    return devices


def _can_compute(vk: Any, handle: Any) -> bool:
    queues = vk.vkGetPhysicalDeviceQueueFamilyProperties(handle)
    return vk.vkGetPhysicalDeviceProperties(handle).apiVersion >= _API_VERSION and any(
        queue.queueFlags & vk.VK_QUEUE_COMPUTE_BIT for queue in queues
    )


def _describe(vk: Any, index: int, handle: Any) -> VulkanGpu:
    properties = vk.vkGetPhysicalDeviceProperties(handle)
    limits = properties.limits
    memory = vk.vkGetPhysicalDeviceMemoryProperties(handle)
    local = memory.memoryTypes[first_memory_type(memory, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)]
    family = _FAMILIES.get(properties.deviceType, "other")
    x, y, z = limits.maxComputeWorkGroupCount
    return VulkanGpu(
        kind="vulkan",
        index=index,
        name=properties.deviceName,
        format=ArtifactFormat.VULKAN_SPIRV,
        family=family,
        vendor_id=properties.vendorID,
        device_id=properties.deviceID,
        driver=str(properties.driverVersion),
        software=family == "cpu",
        limits=Limits(
            threads=min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
            shared_bytes=limits.maxComputeSharedMemorySize,
            grid=(x, y, z),
            buffers=min(
                limits.maxPerStageDescriptorStorageBuffers,
                limits.maxDescriptorSetStorageBuffers,
                limits.maxPerStageResources,
            ),
            # A 32-bit field, so this also keeps within Kompute's 32-bit sizes.
            buffer_bytes=limits.maxStorageBufferRange // PADDING_BYTES * PADDING_BYTES,
        ),
        memory_bytes=memory.memoryHeaps[local.heapIndex].size,
        allocations=limits.maxMemoryAllocationCount - 4,  # Each manager's canary takes two.
    )
