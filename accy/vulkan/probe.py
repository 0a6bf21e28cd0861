"""Finds the Vulkan devices."""

import mmap
import os
import sys
from dataclasses import dataclass

from accy.errors import DeviceUnavailable
from accy.model.device import ArtifactFormat, Gpu, Limits
from accy.model.foreign import Foreign
from accy.vulkan.extension import binding
from accy.vulkan.loader import FAST_MATH, GET_A_DRIVER, ON_DEMAND, open_loader

# A buffer's size is a multiple of this, which covers the padding to 16 elements in storage.glsl.
PADDING_BYTES = 256

_FAMILIES = {1: "integrated", 2: "discrete", 3: "virtual", 4: "cpu"}  # VkPhysicalDeviceType


@dataclass(frozen=True, repr=False)
class VulkanGpu(Gpu):
    allocations: int  # The most allocations that may exist at once.
    tick_seconds: float  # The length of one tick of its timestamps.
    tick_bits: int  # The valid bits in a timestamp, or 0 if it has no timestamps.

    __hash__ = Gpu.__hash__


def find_devices() -> list[Gpu]:
    """The usable devices. If there is none, DeviceUnavailable says what is missing."""
    open_loader()
    try:
        found = binding().devices()
    except (MemoryError, RuntimeError) as error:
        raise DeviceUnavailable(f"no Vulkan driver starts ({error}); {GET_A_DRIVER}") from error
    if not found:
        raise DeviceUnavailable(f"no driver offers Vulkan 1.1 with compute; {GET_A_DRIVER}")
    return [_describe(index, facts) for index, facts in found.items()]


def open_device(gpu: VulkanGpu) -> object:
    if sys.platform != "win32":  # Windows has no such limit, and would reserve real memory.
        _check_address_space(gpu)
    try:
        device = binding().Device(gpu.index, gpu.memory_bytes, gpu.allocations)
    except (IndexError, MemoryError, RuntimeError) as error:
        raise DeviceUnavailable(
            f"{gpu} does not open ({error}); close other programs that use it, or use device='cpu'"
        ) from error
    if device.describe()["name"] != gpu.name:
        raise DeviceUnavailable(f"{gpu} is no longer {gpu.name}; restart this process")
    return device


def _check_address_space(gpu: VulkanGpu) -> None:
    """Raises if `ulimit -v` leaves no room for the driver's threads. The driver would crash."""
    threads = 2 * min(os.cpu_count() or 1, 16) if gpu.software else 0
    needed = (256 + 72 * threads) * 2**20  # A thread maps a stack, and an arena for malloc.
    try:
        mmap.mmap(-1, needed, access=mmap.ACCESS_READ).close()
    except OSError:
        raise DeviceUnavailable(
            f"{gpu} needs {needed // 2**20:,} MiB more address space than this process has "
            "left; raise the limit of ulimit -v, or use device='cpu'"
        ) from None


def _keeps_order(facts: dict[str, Foreign]) -> bool:
    """Whether the driver keeps the order of additions even where they are not marked `precise`.

    MoltenVK does so when it uses Metal's safe math. Versions before 1.4 are not trusted, because
    they default to fast math and may have read their settings before accy changed that default.
    """
    is_on_demand = os.environ.get(FAST_MATH, ON_DEMAND) == ON_DEMAND
    is_asked = "special_float32" in facts["features"]
    return bool(facts["is_moltenvk"] and facts["driver"] >= 10400 and is_on_demand and is_asked)


def _describe(index: int, facts: dict[str, Foreign]) -> VulkanGpu:
    family = _FAMILIES.get(facts["type"], "other")
    features = facts["features"] | ({"ordered_sums"} if _keeps_order(facts) else set())
    return VulkanGpu(
        kind="vulkan",
        index=index,
        name=facts["name"],
        format=ArtifactFormat.VULKAN_SPIRV,
        family=family,
        vendor_id=facts["vendor_id"],
        device_id=facts["device_id"],
        driver=str(facts["driver"]),
        software=family == "cpu",
        limits=Limits(
            threads=facts["threads"],
            shared_bytes=facts["shared_bytes"],
            grid=facts["grid"],
            buffers=facts["buffers"],
            buffer_bytes=facts["buffer_bytes"] // PADDING_BYTES * PADDING_BYTES,
        ),
        features=frozenset(features),
        fewest_lanes=facts["fewest_lanes"],
        memory_bytes=facts["memory_bytes"],
        allocations=facts["allocations"] - 1,  # The binding keeps one for itself.
        tick_seconds=facts["tick_nanoseconds"] * 1e-9,
        tick_bits=facts["tick_bits"],
    )
