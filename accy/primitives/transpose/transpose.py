"""Permutations of an array's axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.model.derivation import Derivation, ceil_div, product
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, HostArrays, Primitive, Sizes
from accy.primitives.stages import Stages
from accy.primitives.tiles import itemsize, opaque, per_word
from accy.primitives.transpose.on_cpu import add_blocks
from accy.tuning.key import bucket

_TILED = [Schedule("tiled", threads, items) for threads, items in [(256, 16), (128, 8), (64, 4)]]
_DIRECT = [Schedule("tiled_direct", threads, items) for threads, items in [(64, 16), (32, 16)]]
_NAIVE = [Schedule("naive", threads, 4) for threads in (256, 128)]
_NAIVE_SOFTWARE = Schedule("naive", 64, 16)  # Its divisions are dear, so fewer threads do them.

_DEEPEST = 4  # A last axis that stays, and is no longer than this, moves with the tiles.


def simplest(shape: Sequence[int], axes: Sequence[int]) -> tuple[list[int], tuple[int, ...]]:
    """The same movement, less its unit axes, and with neighbours that stay together merged."""
    kept = [axis for axis, extent in enumerate(shape) if extent > 1]
    if 0 in shape or not kept:
        return [math.prod(shape)], (0,)
    order = [kept.index(axis) for axis in axes if axis in kept]
    heads = order[:1] + [axis for before, axis in pairwise(order) if axis != before + 1]
    starts = sorted(heads)
    extents = [
        math.prod(shape[axis] for axis in kept[start:stop])
        for start, stop in pairwise([*starts, len(kept)])
    ]
    return extents, tuple(map(starts.index, heads))


@dataclass(frozen=True)
class Transpose(Primitive):
    """Its scalars are the input's extents, in their `simplest` form."""

    family = "transpose"
    cpu_algorithm = "blocks"

    dtype: str
    axes: tuple[int, ...]

    @cached_property
    def scalars(self) -> tuple[str, ...]:
        return tuple(f"extent{axis}" for axis in range(len(self.axes)))

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("x", self.dtype, self.scalars),)

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(sizes[name] for name in self.scalars)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        naive = [_NAIVE_SOFTWARE, *_NAIVE] if gpu.software else _NAIVE
        rows, columns, depth = self._matrix(*self.extents(sizes))
        if len(self.axes) == 1 or depth > _DEEPEST:  # Both sides have long contiguous runs.
            return naive
        tiled = _DIRECT + _TILED if gpu.software else _TILED
        filled = [s for s in tiled if _area(s, depth) <= rows * columns]
        return filled + naive + [s for s in tiled if s not in filled]

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        extents, element = [stages.sizes[name] for name in self.scalars], opaque(self.dtype)
        size = product(extents)
        stages.build.bound(size, MAX_LENGTH)
        x, y = stages.arrays["x"], stages.result(self.dtype, size).written()
        constants: dict[str, int | str] = {
            "ITEMS": schedule.items,
            "PER_WORD": per_word(element),
            "RANK": len(self.axes),
            "AXES": ", ".join(map(str, self.axes)),
            "EXTENTS": ", ".join(self.scalars),
        }
        groups: Derivation = ceil_div(size, schedule.threads * schedule.items)
        shared_bytes, axes = 0, self._tiled_axes
        if schedule.algorithm != "naive":
            height, width, depth = stages.observe(partial(self._tile, schedule), *extents)
            if depth > 1:  # It is compiled in: only that value makes both of these at most 1.
                stages.build.bound(ceil_div(extents[-1], depth), 1)
                stages.build.bound(ceil_div(depth, extents[-1]), 1)
            spans = {axes[-1]: height, len(axes) - 1: width}
            groups = product(ceil_div(extents[axis], spans.get(axis, 1)) for axis in axes)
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
            if schedule.algorithm == "tiled":
                shared_bytes = height * pitch * max(itemsize(element), 4)
        stages.add(
            f"transpose/transpose.{schedule.algorithm}",
            {"x": x._replace(dtype=element), "y": y._replace(dtype=element)},
            dict(zip(self.scalars, extents, strict=True)),
            groups=groups,
            threads=schedule.threads,
            constants=constants,
            shared_bytes=shared_bytes,
        )

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        y = stages.result(self.dtype, stages.extent(self.scalars))
        add_blocks(stages, schedule, y, self.scalars, self._tiled_axes)

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[Any]]:
        return [operands["x"].reshape(self.extents(sizes)).transpose(self.axes).copy(order="C")]

    @property
    def _tiled_axes(self) -> tuple[int, ...]:
        """All but a last axis that stays."""
        stays = len(self.axes) > 1 and self.axes[-1] == len(self.axes) - 1
        return self.axes[:-1] if stays else self.axes

    def _matrix(self, *extents: int) -> tuple[int, int, int]:
        """Rows, columns, and the elements that stay together in a cell, as a pixel's channels do.

        The first two are rounded as a tuning key rounds them, so that a record means one tile.
        """
        axes = self._tiled_axes
        rows, columns = bucket(extents[axes[-1]]), bucket(extents[len(axes) - 1])
        return rows, columns, math.prod(extents[len(axes) :])

    def _tile(self, schedule: Schedule, *extents: int) -> tuple[int, int, int]:
        """Height, width and depth: as near to square as a thin matrix allows."""
        rows, columns, depth = self._matrix(*extents)
        area = _area(schedule, depth)
        width = min(1 << (area.bit_length() - 1) // 2, columns)
        height = min(area // width, rows)
        return height, area // height, depth


def _area(schedule: Schedule, depth: int) -> int:
    return schedule.threads * schedule.items // bucket(depth)
