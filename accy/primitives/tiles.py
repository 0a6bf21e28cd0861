"""The shapes in which kernels take their elements, and the shared memory that those need."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from accy.expressions.access import NamedArray
from accy.expressions.dtypes import RECORD
from accy.expressions.routines import Patch
from accy.model.derivation import Derivation, ceil_div, maximum
from accy.model.device import ArtifactFormat, Target
from accy.model.schedule import Schedule
from accy.primitives.stages import Binding, Stages

# What a shader's thread moves as one vector, in a flat array.
QUAD = Patch(rows=4, lanes=4, whole_rows=True, overhangs=True)


def itemsize(dtype: str) -> int:
    return np.dtype(dtype).itemsize


def opaque(dtype: str) -> str:
    """The dtype that stands for all of this size, where elements are only moved."""
    return "complex128" if itemsize(dtype) == 16 else f"uint{8 * itemsize(dtype)}"


def tag(*dtypes: str) -> str:
    """Short names for a tuning key: f32, i32_i64."""
    return "_".join(f"{np.dtype(dtype).kind}{8 * itemsize(dtype)}" for dtype in dtypes)


def is_serial(schedule: Schedule) -> bool:
    """Whether a thread takes a whole tile, as suits a software driver."""
    return schedule.algorithm.endswith("_serial")


def tile_of(schedule: Schedule) -> int:
    return schedule.items if is_serial(schedule) else schedule.threads * schedule.items


def launch_bounds(schedule: Schedule, default_threads: int = 0) -> dict[str, int]:
    """The blocks that a CUDA kernel's registers must leave room for, if that is more than one."""
    resident = schedule.resident or default_threads // schedule.threads
    return {"RESIDENT_BLOCKS": resident} if resident > 1 else {}


def with_resident(schedules: list[Schedule], gpu: Target, *threads: int) -> list[Schedule]:
    """The schedules, and on CUDA the first again, with room for each such number of threads."""
    firsts = schedules[:1] if gpu.format is ArtifactFormat.CUDA_PTX else []
    return schedules + [replace(s, resident=n // s.threads) for s in firsts for n in threads]


def cuda_vector(items: int, arrays: Iterable[NamedArray]) -> Patch:
    """The longest vector that divides a thread's items, and is at most 16 bytes in every array."""
    widest = max((16 if a.dtype == RECORD else itemsize(a.dtype) for a in arrays), default=4)
    lanes = min(16 // widest, items & -items)
    return Patch(rows=lanes, lanes=lanes, whole_rows=True)


def has_lines_of(stages: Stages, load: Binding, lanes: int) -> bool:
    """Whether a flat load gathers or broadcasts lines whose length is a multiple of `lanes`."""
    axes = load.space.rows
    if len(axes) < 2 or all(each.axes == axes for each in load.accessed):
        return False
    return bool(stages.observe(lambda n: n > 0 and n % lanes == 0, load.sizes[axes[-1]]))


def patch_for(width: int, most_columns: int = 16) -> Patch:
    """The rows and columns that a thread of a serial shader moves at once. See patch.glsl."""
    if 0 < width <= 4:
        return Patch(4, width, lanes=4, whole_rows=True, overhangs=True)
    if width % 4:
        return Patch(1, min(most_columns, 8), overhangs=True)
    return Patch(1, min(width & -width or 4, most_columns), lanes=4, overhangs=True)


def patch_constants(patch: Patch) -> dict[str, int]:
    return {"PATCH_ROWS": patch.rows, "COLUMNS": patch.columns, "WHOLE_ROWS": int(patch.whole_rows)}


def bound_width(stages: Stages, patch: Patch, width: Derivation) -> None:
    """Limits an exported pipeline to the widths that its kernels were compiled for."""
    if patch.whole_rows:
        stages.build.bound(width, patch.columns)
    # The width must be a multiple of the patch's. A bound is only an upper limit, so this says that
    # rounding the width up must not make it larger.
    if patch.lanes:
        rounded = ceil_div(width, patch.columns) * patch.columns
        stages.build.bound(ceil_div(rounded, maximum(width, 1)), 1)


def segmented_bytes(accumulator_bytes: int) -> int:
    """The size of an accumulator with its head flag, including any padding."""
    return accumulator_bytes + min(accumulator_bytes, 8)


def group_scan_bytes(
    stages: Stages, threads: int, rounds: int, item_bytes: int, stride: int = 1
) -> int:
    """The shared memory of group.cuh or group.glsl, for `stride` scans at once."""
    lanes = 32 if stages.is_cuda else stages.fewest_lanes(threads)
    return (threads * min(stride, lanes) // lanes if lanes else (rounds + 2) * threads) * item_bytes
