"""What is known about a device, as plain data."""

from dataclasses import dataclass, field
from enum import Enum

Triple = tuple[int, int, int]


class ArtifactFormat(Enum):
    """What a kernel is compiled to."""

    CUDA_PTX = "cuda_ptx"
    VULKAN_SPIRV = "vulkan_spirv"
    METAL_MSL = "metal_msl"  # For export only: no device runs it.
    CPU_NATIVE = "cpu_native"  # Built for this very processor, and so never exported.

    @property
    def _index_bits(self) -> int:
        """The width of an index in this format's kernels."""
        return 64 if self is ArtifactFormat.CPU_NATIVE else 32


@dataclass(frozen=True)
class Limits:
    threads: int  # in a group; on the CPU, in all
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
class Target(Device):
    """A device, with all that planning and tuning need to know of it."""

    format: ArtifactFormat
    family: str
    vendor_id: int
    device_id: int
    driver: str
    software: bool
    limits: Limits
    # What shaders may use beyond Vulkan 1.1's minimum. device_features.h has the names.
    features: frozenset[str] = field(default=frozenset(), kw_only=True)
    memory_bytes: int = field(default=0, kw_only=True)  # A GPU's total memory.
    fewest_lanes: int = field(default=4, kw_only=True)  # The smallest subgroup size.
    # Whether pipelines are being made for export. Such a pipeline must serve other shapes too, so
    # it cannot, for example, move vectors across rows.
    exports: bool = field(default=False, kw_only=True)

    def __hash__(self) -> int:
        return self.index  # Every call hashes its device, so the hash must be cheap.


class Gpu(Target):
    """A CUDA or Vulkan device, which may be a software driver such as lavapipe."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.index}"


@dataclass(frozen=True, repr=False)
class Processor(Target):
    """The CPU. Its family stands for its features, and its driver is the compiler."""

    compiler: tuple[str, ...]  # The command that runs the compiler.

    __hash__ = Target.__hash__
