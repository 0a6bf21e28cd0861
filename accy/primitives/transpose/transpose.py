"""Permutations of an array's axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.model.derivation import Derivation, ceil_div, product
from accy.model.device import ArtifactFormat, Gpu, Target
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, HostArrays, Primitive, Sizes
from accy.primitives.stages import Stages
from accy.primitives.tiles import itemsize, launch_bounds, opaque, with_resident
from accy.primitives.transpose.on_cpu import add_blocks
from accy.tuning.key import bucket

_TILED = [Schedule("tiled", threads, items) for threads, items in [(256, 16), (128, 8), (64, 4)]]
_DIRECT = [Schedule("tiled_direct", threads, items) for threads, items in [(64, 16), (32, 16)]]
_NAIVE = [Schedule("naive", threads, 4) for threads in (256, 128)]
# Each thread starts with divisions, which are slow on a software driver, so it takes more items.
_NAIVE_SOFTWARE = Schedule("naive", 64, 16)

_DEEPEST = 4  # A last axis that stays, and is no longer than this, moves with the tiles.


class _Shape(NamedTuple):
    """The parts of the transpose's one stage that depend on the algorithm."""

    groups: Derivation
    constants: dict[str, int | str]
    shared_bytes: int = 0
    in_quads: Sequence[bool] = (False, False)  # Whether a shader accesses x, and y, by quads.


def simplest(shape: Sequence[int], axes: Sequence[int]) -> tuple[list[int], tuple[int, ...]]:
    """An equivalent shape and permutation, with unit axes dropped and unseparated axes merged."""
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
    """A permutation of axes. Its scalars are the input's extents, in their `simplest` form."""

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
        tiled = _DIRECT + _TILED if gpu.software else with_resident(_TILED, gpu, 256, 1024)
        filled = [s for s in tiled if self._area(s, gpu) // bucket(depth) <= rows * columns]
        return filled + naive + [s for s in tiled if s not in filled]

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        extents = [stages.sizes[name] for name in self.scalars]
        stages.build.bound(product(extents), MAX_LENGTH)
        shape = self._naive if schedule.algorithm == "naive" else self._tiled
        groups, constants, shared_bytes, in_quads = shape(stages, schedule, extents)
        constants |= {"RANK": len(self.axes), "EXTENTS": ", ".join(self.scalars)}
        constants["AXES"] = ", ".join(map(str, self.axes))
        arrays = stages.arrays["x"], stages.result(self.dtype, product(extents)).written()
        x, y = (each._replace(dtype=opaque(self.dtype)) for each in arrays)
        if not stages.is_cuda:  # CUDA's kernels decide at run time whether to use vectors.
            x, y = x.in_quads(in_quads[0]), y.in_quads(in_quads[1])
            constants |= {"LOADED": 4 if x.quads else 1, "STORED": 4 if y.quads else 1}
        stages.add(
            f"transpose/transpose.{schedule.algorithm}",
            {"x": x, "y": y},
            dict(zip(self.scalars, extents, strict=True)),
            groups=groups,
            threads=schedule.threads,
            constants=constants,
            shared_bytes=shared_bytes,
        )

    def _naive(self, stages: Stages, schedule: Schedule, extents: list[Derivation]) -> _Shape:
        stays = self.axes[-1] == len(self.axes) - 1
        lanes = 16 // itemsize(self.dtype) if stays and stages.is_cuda else 1
        groups = ceil_div(product(extents), schedule.threads * schedule.items * lanes)
        # The last quad of a plain copy may hang over into the padding.
        loads_quads = len(self.axes) == 1 or (stays and _is_in_quads(stages, extents[-1]))
        return _Shape(
            groups, {"ITEMS": schedule.items, "VECTOR_ITEMS": lanes}, 0, [loads_quads, True]
        )

    def _tiled(self, stages: Stages, schedule: Schedule, extents: list[Derivation]) -> _Shape:
        axes, nbytes, area = (
            self._tiled_axes,
            itemsize(self.dtype),
            self._area(schedule, stages.gpu),
        )
        height, width, depth = stages.observe(partial(self._tile, area), *extents)
        # The depth is compiled in, so the last extent must equal it. Two upper bounds say that:
        # each ratio of the two is at most 1.
        if depth > 1:
            stages.build.bound(ceil_div(extents[-1], depth), 1)
            stages.build.bound(ceil_div(depth, extents[-1]), 1)
        spans = {len(axes) - 1: width, axes[-1]: height}  # Along the input, and along the output.
        groups = product(ceil_div(extents[axis], spans.get(axis, 1)) for axis in axes)
        constants: dict[str, int | str] = {"HEIGHT": height, "WIDTH": width, "DEPTH": depth}
        constants |= {"ROW_AXIS": len(axes) - 1, "COLUMN_AXIS": axes.index(len(axes) - 1)}
        if stages.is_cuda:
            # Unbounded, the path for misaligned arrays takes registers that halve the occupancy.
            bounds = launch_bounds(schedule, 1536 if nbytes > 1 else 1024)
            constants |= {"VECTOR_ITEMS": 16 // nbytes, **bounds}
            return _Shape(groups, constants, height * width * depth * nbytes)
        # Padding each row avoids bank conflicts when a warp reads down the columns.
        constants["PITCH"] = pitch = (width + max(32 // height, 1)) * depth
        constants["ITEMS"] = height * width * depth // schedule.threads
        constants["PER_WORD"] = (
            1 if "narrow_storage" in stages.gpu.features else max(4 // nbytes, 1)
        )
        if schedule.algorithm == "tiled_direct":
            return _Shape(groups, constants)
        quads = [
            _is_in_quads(stages, n * depth, extents[axis] * depth) for axis, n in spans.items()
        ]
        return _Shape(groups, constants, height * pitch * max(nbytes, 4), quads)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        y = stages.result(self.dtype, stages.extent(self.scalars))
        add_blocks(stages, schedule, y, self.scalars, self._tiled_axes)

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        return [operands["x"].reshape(self.extents(sizes)).transpose(self.axes).copy(order="C")]

    @property
    def _tiled_axes(self) -> tuple[int, ...]:
        """The permutation, without its last axis if that stays in place."""
        stays = len(self.axes) > 1 and self.axes[-1] == len(self.axes) - 1
        return self.axes[:-1] if stays else self.axes

    def _matrix(self, *extents: int) -> tuple[int, int, int]:
        """Rows, columns, and the elements that stay together in a cell, as a pixel's channels do.

        The first two are rounded as a tuning key rounds them, so that a record means one tile.
        """
        axes = self._tiled_axes
        rows, columns = bucket(extents[axes[-1]]), bucket(extents[len(axes) - 1])
        return rows, columns, math.prod(extents[len(axes) :])

    def _area(self, schedule: Schedule, gpu: Target) -> int:
        """The elements in a tile.

        A CUDA item is at least 4 bytes, so narrow dtypes fill vectors.
        """
        is_cuda = gpu.format is ArtifactFormat.CUDA_PTX
        per_item = max(4 // itemsize(self.dtype), 1) if is_cuda else 1
        return schedule.threads * schedule.items * per_item

    def _tile(self, elements: int, *extents: int) -> tuple[int, int, int]:
        """A tile's height, width and depth. It is as near to square as the matrix allows."""
        rows, columns, depth = self._matrix(*extents)
        area = elements // bucket(depth)
        width = min(1 << (area.bit_length() - 1) // 2, columns)
        height = min(area // width, rows)
        return height, area // height, depth


def _is_in_quads(stages: Stages, *lengths: Derivation) -> bool:
    return not (stages.is_cuda or stages.gpu.exports) and stages.observe(_divide_by_four, *lengths)


def _divide_by_four(*lengths: int) -> bool:
    return not any(length % 4 for length in lengths)
