"""What a family of operations tells the planner, and what the families share."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

import numpy as np

from accy.model.derivation import Derivation
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.pipeline import Pipeline
from accy.model.registry import Registry
from accy.model.schedule import Schedule

REGISTRY = Registry()

# Kernels count elements in 32 bits. This leaves room for the tiles that hang over the end.
MAX_LENGTH = 2**32 - 2**21


class Problem(Hashable, Protocol):
    """One call, less its data. Frozen, so that it can key a cache."""

    @property
    def family(self) -> str: ...

    @property
    def version(self) -> int: ...

    @property
    def operation(self) -> str: ...

    @property
    def types(self) -> str:
        """The input's and the result's dtypes, as a tag."""

    @property
    def extents(self) -> tuple[int, ...]:
        """The sizes that decide which schedule is best."""

    @property
    def size(self) -> int:
        """The most that a kernel has to count to."""

    @property
    def scalars(self) -> dict[str, int]:
        """The pipeline's scalars, in order, by name."""

    def candidates(self, device: Gpu) -> list[Schedule]:
        """Every schedule that is right for this problem, the default first."""

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        """The schedule's pipeline, with its kernels in REGISTRY."""


class Wrapper:
    """A problem that puts stages around `inner`, and shares its schedules and tuning records."""

    inner: Problem

    family = property(lambda self: self.inner.family)
    version = property(lambda self: self.inner.version)
    operation = property(lambda self: self.inner.operation)
    types = property(lambda self: self.inner.types)
    extents = property(lambda self: self.inner.extents)
    scalars = property(lambda self: self.inner.scalars)

    @property
    def size(self) -> int:
        return self.inner.size

    def candidates(self, device: Gpu) -> list[Schedule]:
        return self.inner.candidates(device)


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
