"""What every family needs to declare its kernels."""

from collections.abc import Mapping, Sequence

import numpy as np

from accy.model.derivation import Derivation
from accy.model.device import ArtifactFormat
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.schedule import Schedule

HELPER_THREADS = 128  # For the stages that no schedule shapes. Every Vulkan device has 128.


def itemsize(dtype: str) -> int:
    return np.dtype(dtype).itemsize


def opaque(dtype: str) -> str:
    """The dtype that stands for all of this size, where elements are only moved."""
    return "complex128" if itemsize(dtype) == 16 else f"uint{8 * itemsize(dtype)}"


def per_word(dtype: str) -> int:
    return max(4 // itemsize(dtype), 1)


def tag(*dtypes: str) -> str:
    """Short names for a target: f32, i32_i64."""
    return "_".join(f"{np.dtype(dtype).kind}{8 * itemsize(dtype)}" for dtype in dtypes)


def is_serial(schedule: Schedule) -> bool:
    """Whether a thread takes a whole tile, as suits a software driver."""
    return schedule.algorithm.endswith("_serial")


def tile_of(schedule: Schedule) -> int:
    return schedule.items if is_serial(schedule) else schedule.threads * schedule.items


def declare(
    format: ArtifactFormat,
    name: str,
    variant: str,
    buffers: Sequence[BufferParameter],
    scalars: Sequence[str],
    *,
    groups: Derivation,
    threads: int,
    constants: Mapping[str, int | str],
    shared_bytes: int = 0,
) -> Kernel:
    """The kernel `name`, given as source.entry, with unsigned scalars."""
    source, entry = name.split(".")
    return Kernel(
        target=f"accy.kernel.{name}_{variant}",
        version=1,
        format=format,
        source=source,
        entry=entry,
        buffers=tuple(buffers),
        scalars=tuple(map(ScalarParameter, scalars)),
        launch=Launch.derived(groups, threads),
        constants=tuple(constants.items()),
        shared_bytes=shared_bytes,
    )


def group_scan_bytes(format: ArtifactFormat, threads: int, quads: int, link_bytes: int) -> int:
    """The shared memory of group.cuh or group.glsl, for so many quads a thread."""
    if format is ArtifactFormat.CUDA_PTX:
        return threads // 32 * link_bytes
    return (quads + 2) * threads * link_bytes
