"""Permutations of an array's axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import ClassVar, Self

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Binary, Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import BufferParameter, Kernel
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
from accy.ops.kernels import declare, itemsize, opaque, per_word, tag
from accy.ops.problem import MAX_LENGTH, finish
from accy.tuning.key import bucket

_TILED = [Schedule("tiled", threads, items) for threads, items in [(256, 16), (128, 8), (64, 4)]]
_DIRECT = [Schedule("tiled_direct", threads, items) for threads, items in [(64, 16), (32, 16)]]
_NAIVE = [Schedule("naive", threads, 4) for threads in (256, 128)]
_NAIVE_SOFTWARE = Schedule("naive", 64, 16)  # Its divisions are dear, so fewer threads do them.

_DEEPEST = 4  # A last axis that stays, and is no longer than this, moves with the tiles.


@dataclass(frozen=True)
class Transpose:
    family: ClassVar[str] = "transpose"
    version: ClassVar[int] = 1

    dtype: str
    extents: tuple[int, ...]
    axes: tuple[int, ...]

    @classmethod
    def simplest(cls, dtype: str, shape: Sequence[int], axes: Sequence[int]) -> Self:
        """The same movement, less its unit axes, and with neighbours that stay together merged."""
        kept = [axis for axis, extent in enumerate(shape) if extent > 1]
        if 0 in shape or not kept:
            return cls(dtype, (math.prod(shape),), (0,))
        order = [kept.index(axis) for axis in axes if axis in kept]
        heads = order[:1] + [axis for before, axis in pairwise(order) if axis != before + 1]
        starts = sorted(heads)
        extents = [
            math.prod(shape[axis] for axis in kept[start:stop])
            for start, stop in pairwise([*starts, len(kept)])
        ]
        return cls(dtype, tuple(extents), tuple(map(starts.index, heads)))

    @property
    def operation(self) -> str:
        return "transpose_" + "_".join(map(str, self.axes))

    @property
    def types(self) -> str:
        return tag(opaque(self.dtype))

    @property
    def size(self) -> int:
        return math.prod(self.extents)

    @property
    def scalars(self) -> dict[str, int]:
        return {f"extent{axis}": extent for axis, extent in enumerate(self.extents)}

    def candidates(self, device: Gpu) -> list[Schedule]:
        naive = [_NAIVE_SOFTWARE, *_NAIVE] if device.software else _NAIVE
        if len(self.axes) == 1 or self._depth > _DEEPEST:  # Both sides have long contiguous runs.
            return naive
        tiled = _DIRECT + _TILED if device.software else _TILED
        filled = [s for s in tiled if self._area(s) <= math.prod(self._matrix())]
        return filled + naive + [s for s in tiled if s not in filled]

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        build = PipelineBuilder()
        extents = [build.scalar() for _ in self.axes]
        size = _product(extents)
        build.bound(size, MAX_LENGTH)
        x, y = build.operand(self.dtype, size), build.result(self.dtype, size)
        if schedule.algorithm != "naive" and self._depth > 1:
            # The depth is compiled in: only that value makes both of these at most 1.
            build.bound(ceil_div(extents[-1], self._depth), 1)
            build.bound(ceil_div(self._depth, extents[-1]), 1)
        build.stage(self._kernel(schedule, format), [x, y], extents)
        return finish(build, self)

    def _kernel(self, schedule: Schedule, format: ArtifactFormat) -> Kernel:
        element = opaque(self.dtype)
        constants: dict[str, int | str] = {
            "ITEMS": schedule.items,
            "PER_WORD": per_word(element),
            "RANK": len(self.axes),
            "AXES": ", ".join(map(str, self.axes)),
            "EXTENTS": ", ".join(self.scalars),
        }
        variant = "_".join(
            map(str, [self.types, *self.axes, f"{schedule.threads}x{schedule.items}"])
        )
        extents = [Scalar(axis) for axis in range(len(self.axes))]
        groups: Derivation = ceil_div(_product(extents), schedule.threads * schedule.items)
        shared_bytes = 0
        if schedule.algorithm != "naive":
            (height, width), depth, axes = self._tile(schedule), self._depth, self._tiled_axes
            spans = {axes[-1]: height, len(axes) - 1: width}
            groups = _product([ceil_div(extents[axis], spans.get(axis, 1)) for axis in axes])
            # The padding spreads the 32 elements that a warp takes down the columns over the banks.
            pitch = (width + max(32 // height, 1)) * depth
            constants |= {
                "ITEMS": height * width * depth // schedule.threads,
                "HEIGHT": height,
                "WIDTH": width,
                "DEPTH": depth,
                "PITCH": pitch,
                "ROW_AXIS": len(axes) - 1,
                "COLUMN_AXIS": axes.index(len(axes) - 1),
            }
            variant += f"_as_{height}x{width}x{depth}"
            if schedule.algorithm == "tiled":
                shared_bytes = height * pitch * max(itemsize(element), 4)
        return declare(
            format,
            f"transpose.{schedule.algorithm}",
            variant,
            [
                BufferParameter("x", element, opaque=True),
                BufferParameter("y", element, "write", opaque=True),
            ],
            list(self.scalars),
            groups=groups,
            threads=schedule.threads,
            constants=constants,
            shared_bytes=shared_bytes,
        )

    @property
    def _tiled_axes(self) -> tuple[int, ...]:
        """All but a last axis that stays."""
        return self.axes[:-1] if self.axes[-1] == len(self.axes) - 1 else self.axes

    @property
    def _depth(self) -> int:
        """How many elements stay together, as a pixel's channels do."""
        return math.prod(self.extents[len(self._tiled_axes) :])

    def _matrix(self) -> tuple[int, int]:
        """Rows and columns, by the tuning key's buckets, so that a record means one tile."""
        axes = self._tiled_axes
        return bucket(self.extents[axes[-1]]), bucket(self.extents[len(axes) - 1])

    def _area(self, schedule: Schedule) -> int:
        return schedule.threads * schedule.items // bucket(self._depth)

    def _tile(self, schedule: Schedule) -> tuple[int, int]:
        """Height and width: as near to square as a thin matrix allows."""
        area, (rows, columns) = self._area(schedule), self._matrix()
        width = min(1 << (area.bit_length() - 1) // 2, columns)
        height = min(area // width, rows)
        return height, area // height


def _product(factors: Sequence[Derivation]) -> Derivation:
    return reduce(lambda left, right: Binary("multiply", left, right), factors)
