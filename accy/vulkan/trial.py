"""Asks the driver first for what Kompute is about to, because Kompute crashes on a refusal."""

import functools
import mmap
import os
from contextlib import ExitStack

from accy.errors import DeviceUnavailable
from accy.vulkan.probe import VulkanGpu, create_instance, first_memory_type

# Left over for pipelines and command buffers, which Kompute does not check either.
_SPARE_BYTES = 2**24


def check_address_space(device: VulkanGpu) -> None:
    """Under `ulimit -v`, a driver that cannot start its threads crashes, or makes Kompute crash."""
    threads = 2 * min(os.cpu_count() or 1, 16) if device.software else 0
    needed = (128 + 72 * threads) * 2**20  # A thread maps a stack, and an arena for malloc.
    try:
        mmap.mmap(-1, needed, access=mmap.ACCESS_READ).close()
    except OSError:
        raise DeviceUnavailable(
            f"{device} needs {needed // 2**20:,} MiB more address space than this process has "
            "left; raise the limit of ulimit -v, or use device='cpu'"
        ) from None


class Trial:
    """A second handle on a device. It lasts as long as the process."""

    def __init__(self, index: int) -> None:
        import vulkan as vk

        self._vk = vk
        queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])]
        try:
            handle = vk.vkEnumeratePhysicalDevices(create_instance(vk))[index]
            wanted = vk.VkDeviceCreateInfo(pQueueCreateInfos=queues)
            self._device = vk.vkCreateDevice(handle, wanted, None)
        except (vk.VkError, vk.VkException) as error:
            raise DeviceUnavailable(
                f"vulkan:{index} does not open ({type(error).__name__}); close other programs "
                "that use it, or use device='cpu'"
            ) from error
        memory = vk.vkGetPhysicalDeviceMemoryProperties(handle)
        visible = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
        self._local = first_memory_type(memory, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        self._staging = first_memory_type(memory, visible | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
        self._mappable = [bool(kind.propertyFlags & visible) for kind in memory.memoryTypes]

    def allocates(self, nbytes: int, *, staged: bool) -> bool:
        """Whether the driver has the memory for a tensor just now."""
        needs = [(nbytes, self._local), (_SPARE_BYTES, self._local)]
        needs += [(nbytes, self._staging)] * staged
        with ExitStack() as held:
            try:
                return all(self._allocate(size, kind, held) for size, kind in needs)
            except self._vk.VkError:
                return False

    def _allocate(self, nbytes: int, kind: int, held: ExitStack) -> bool:
        vk, device = self._vk, self._device
        wanted = vk.VkMemoryAllocateInfo(allocationSize=nbytes, memoryTypeIndex=kind)
        memory = vk.vkAllocateMemory(device, wanted, None)
        held.callback(vk.vkFreeMemory, device, memory, None)
        if not self._mappable[kind]:
            return True
        # Mesa 26's lavapipe reports success, and then gives mmap's failure as the address.
        mapped = vk.ffi.from_buffer(vk.vkMapMemory(device, memory, 0, nbytes, 0))
        return int(vk.ffi.cast("intptr_t", mapped)) != -1


trial_of = functools.cache(Trial)
