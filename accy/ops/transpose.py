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
from accy.model.kernel import BufferParameter
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
from accy.ops.problem import MAX_LENGTH, REGISTRY, declare, itemsize, tag
from accy.tuning.key import bucket

# Elements are only moved, so one dtype stands for all of its size.
OPAQUE = {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64", 16: "complex128"}

_TILED = [Schedule("tiled", threads, items) for threads, items in [(256, 16), (128, 8), (64, 4)]]
_DIRECT = [Schedule("tiled_direct", threads, items) for threads, items in [(64, 16), (32, 16)]]
_NAIVE = [Schedule("naive", threads, 4) for threads in (256, 128)]
_NAIVE_SOFTWARE = Schedule("naive", 64, 16)  # Its divisions are dear, so fewer threads do them.


@dataclass(frozen=True)
class Transpose:
    family: ClassVar[str] = "transpose"
    version: ClassVar[int] = 1

    dtype: str
    extents: tuple[int, ...]
    axes: tuple[int, ...]

    @classmethod
    def simplest(cls, itemsize: int, shape: Sequence[int], axes: Sequence[int]) -> Self:
        """The same movement, less its unit axes, and with neighbours that stay together merged."""
        kept = [axis for axis, extent in enumerate(shape) if extent > 1]
        if 0 in shape or not kept:
            return cls(OPAQUE[itemsize], (math.prod(shape),), (0,))
        order = [kept.index(axis) for axis in axes if axis in kept]
        heads = order[:1] + [axis for before, axis in pairwise(order) if axis != before + 1]
        starts = sorted(heads)
        extents = [
            math.prod(shape[axis] for axis in kept[start:stop])
            for start, stop in pairwise([*starts, len(kept)])
        ]
        return cls(OPAQUE[itemsize], tuple(extents), tuple(map(starts.index, heads)))

    @property
    def operation(self) -> str:
        return "transpose_" + "_".join(map(str, self.axes))

    @property
    def types(self) -> str:
        return tag(self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.extents)

    @property
    def scalars(self) -> dict[str, int]:
        return {f"extent{axis}": extent for axis, extent in enumerate(self.extents)}

    def candidates(self, device: Gpu) -> list[Schedule]:
        naive = [_NAIVE_SOFTWARE, *_NAIVE] if device.software else _NAIVE
        if self.axes[-1] == len(self.axes) - 1:  # Both sides are contiguous along the last axis.
            return naive
        tiled = _DIRECT + _TILED if device.software else _TILED
        # A matrix that fills no tile lies in a few cache lines, where a gather loses nothing.
        filled = [s for s in tiled if s.threads * s.items <= math.prod(self._matrix())]
        return filled + naive + [s for s in tiled if s not in filled]

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        build, rank = PipelineBuilder(), len(self.axes)
        extents = [build.scalar() for _ in self.axes]
        size = _product(extents)
        build.bound(size, MAX_LENGTH)
        x, y = build.operand(self.dtype, size), build.result(self.dtype, size)
        per_word = max(4 // itemsize(self.dtype), 1)
        constants: dict[str, int | str] = {
            "ITEMS": schedule.items,
            "PER_WORD": per_word,
            "RANK": rank,
            "AXES": ", ".join(map(str, self.axes)),
            "EXTENTS": ", ".join(self.scalars),
        }
        variant = f"{self.types}_{self.operation.removeprefix('transpose_')}"
        variant += f"_{schedule.threads}x{schedule.items}"
        groups: Derivation = ceil_div(size, schedule.threads * schedule.items)
        shared_bytes = 0
        if schedule.algorithm != "naive":
            height, width = self._tile(schedule)
            spans = {self.axes[-1]: height, rank - 1: width}
            groups = _product([ceil_div(Scalar(axis), spans.get(axis, 1)) for axis in range(rank)])
            constants |= {
                "HEIGHT": height,
                "WIDTH": width,
                "COLUMN_AXIS": self.axes.index(rank - 1),
            }
            variant += f"_as_{height}x{width}"
            if schedule.algorithm == "tiled":
                shared_bytes = height * (width + 1) * itemsize(self.dtype) * per_word
        # GLSL stores a narrow value by updating the word that it shares with its neighbours.
        kernel = declare(
            format,
            f"transpose.{schedule.algorithm}",
            variant,
            [
                BufferParameter("x", self.dtype),
                BufferParameter("y", self.dtype, "update" if per_word > 1 else "write"),
            ],
            list(self.scalars),
            groups=groups,
            threads=schedule.threads,
            constants=constants,
            shared_bytes=shared_bytes,
        )
        build.stage(kernel, [x, y], extents)
        target = f"accy.pipeline.transpose.{schedule.algorithm}_{variant}"
        return build.register(REGISTRY, target, self.version)

    def _matrix(self) -> tuple[int, int]:
        """Rows and columns, by the tuning key's buckets, so that a record means one kernel."""
        return bucket(self.extents[self.axes[-1]]), bucket(self.extents[-1])

    def _tile(self, schedule: Schedule) -> tuple[int, int]:
        """Height and width: as near to square as a thin matrix allows."""
        area, (rows, columns) = schedule.threads * schedule.items, self._matrix()
        width = min(1 << (area.bit_length() - 1) // 2, columns)
        height = min(area // width, rows)
        return height, area // height


def _product(factors: Sequence[Derivation]) -> Derivation:
    return reduce(lambda left, right: Binary("multiply", left, right), factors)
