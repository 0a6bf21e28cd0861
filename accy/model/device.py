"""What is known about a device, as plain data."""

from dataclasses import dataclass
from enum import Enum

Triple = tuple[int, int, int]


class ArtifactFormat(Enum):
    """What a kernel is compiled to."""

    CUDA_PTX = "cuda_ptx"
    VULKAN_SPIRV = "vulkan_spirv"
    METAL_MSL = "metal_msl"  # For export only: no device runs it.


@dataclass(frozen=True)
class Limits:
    threads: int  # in a group
    shared_bytes: int  # for a group
    grid: Triple
    buffers: int  # for a stage
    buffer_bytes: int


@dataclass(frozen=True, repr=False)
class Device:
    """Somewhere that accy runs. `str(device)` is what `device=` takes."""

    kind: str
    index: int
    name: str

    def __str__(self) -> str:
        return self.kind

    def __repr__(self) -> str:
        return f"<accy device {self}: {self.name}>"


@dataclass(frozen=True, repr=False)
class Gpu(Device):
    """A device that runs plans. A software Vulkan driver counts."""

    format: ArtifactFormat
    family: str
    vendor_id: int
    device_id: int
    driver: str
    software: bool
    limits: Limits

    def __str__(self) -> str:
        return f"{self.kind}:{self.index}"

    def __hash__(self) -> int:
        return self.index  # Every call hashes its device.


CPU = Device("cpu", 0, "NumPy")
