"""Selection by a mask: count what each tile keeps, scan the counts, and move what is kept.

A result's size is known only after the scan. So besides its whole pipeline, which is given room for
`kept` entries, a problem has that pipeline's two halves, for a call to read the size between them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import BufferParameter, Kernel
from accy.model.pipeline import Pipeline, Reference
from accy.model.schedule import Schedule
from accy.ops.counts import COUNTING, Tiling
from accy.ops.gather import gather
from accy.ops.kernels import declare, group_scan_bytes, is_serial, opaque, per_word, tag
from accy.ops.problem import MAX_LENGTH, finish

_GROUPS = [Schedule("compact", threads, 16) for threads in (256, 128)]
# The odd size keeps neighbouring threads' streams out of one another's cache sets.
_SERIAL = Schedule("compact_serial", 16, 4112)

_MASK = BufferParameter("mask", "uint8", quads=True, opaque=True)


@dataclass(frozen=True)
class Compress:
    """Keeps slices along the middle of (outer, length, inner); with no dtype, their positions."""

    family: ClassVar[str] = "compress"
    version: ClassVar[int] = 1

    dtype: str | None
    length: int
    kept: int
    outer: int = 1
    inner: int = 1

    @classmethod
    def along(cls, dtype: str, shape: Sequence[int], axis: int, kept: int) -> Self:
        if 0 in shape:  # The other extents may then be anything.
            return cls(dtype, shape[axis], kept, 0, 1)
        return cls(dtype, shape[axis], kept, math.prod(shape[:axis]), math.prod(shape[axis + 1 :]))

    @property
    def operation(self) -> str:
        return "compress" if self.dtype else "flatnonzero"

    @property
    def types(self) -> str:
        return tag(opaque(self.dtype)) if self.dtype else tag("bool", "int64")

    @property
    def extents(self) -> tuple[int, ...]:
        return (self.length,) if self._is_flat else (self.outer, self.length, self.inner)

    @property
    def size(self) -> int:
        return max(self.outer * self.inner, 1) * self.length

    @property
    def scalars(self) -> dict[str, int]:
        around = {} if self._is_flat else {"outer": self.outer, "inner": self.inner}
        return {"length": self.length, "kept": self.kept, **around}

    def candidates(self, device: Gpu) -> list[Schedule]:
        return [_SERIAL, *_GROUPS] if device.software else [*_GROUPS]

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        """From (x, mask) to (y, ends). The last of `ends` is how many the mask keeps."""
        build, tiling = PipelineBuilder(), Tiling.of(format, schedule, self.length, 1)
        scalars, operands, y = self._add_arguments(build)
        ends = build.result("uint32", tiling.tiles(scalars[0]))
        build.include(self.counting(schedule, format), [operands[-1], ends], scalars[:1])
        build.include(self.moving(schedule, format), [*operands, ends, y], scalars)
        return finish(build, self)

    def counting(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        """From the mask to `ends`: how many it keeps up to the end of each tile. Takes `length`."""
        build, tiling = PipelineBuilder(), Tiling.of(format, schedule, self.length, 1)
        length = build.scalar(MAX_LENGTH)
        tiles = tiling.tiles(length)
        mask, ends = build.operand("bool", length), build.result("uint32", tiles)
        counts = build.intermediate("uint32", tiles)
        buffers = [_MASK, BufferParameter("counts", "uint32", "write")]
        kernel = _by_tile(format, schedule, "count_kept", "mask", buffers, ["count"])
        build.stage(kernel, [mask, counts], [length])
        tiling.add_scan(build, counts, ends, tiles, exclusive=False)
        return finish(build, self)

    def moving(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        """From (x, mask, ends) to y."""
        build, tiling = PipelineBuilder(), Tiling.of(format, schedule, self.length, 1)
        scalars, operands, y = self._add_arguments(build)
        ends = build.operand("uint32", tiling.tiles(scalars[0]))
        if self.dtype is None:
            build.stage(_positions(format, schedule, "int64"), [*operands, ends, y], scalars)
        elif self._is_flat:
            build.stage(_elements(format, schedule, self.dtype), [*operands, ends, y], scalars)
        else:
            x, mask = operands
            positions = build.intermediate("uint32", scalars[1])
            build.stage(
                _positions(format, schedule, "uint32"), [mask, ends, positions], scalars[:2]
            )
            build.stage(gather(format, is_serial(schedule), self.dtype), [x, positions, y], scalars)
        return finish(build, self)

    @property
    def _is_flat(self) -> bool:
        return self.outer == self.inner == 1

    def _add_arguments(
        self, build: PipelineBuilder
    ) -> tuple[list[Scalar], list[Reference], Reference]:
        """The scalars; x, if there is one, and the mask; and y."""
        length, kept, *around = scalars = [build.scalar(MAX_LENGTH) for _ in self.scalars]
        size: Derivation = length
        kept_size: Derivation = kept
        for extent in around:
            size, kept_size = extent * size, extent * kept_size
        if around:
            build.bound(size, MAX_LENGTH)
            build.bound(kept_size, MAX_LENGTH)
        x = [build.operand(self.dtype, size)] if self.dtype else []
        mask = build.operand("bool", length)
        return scalars, [*x, mask], build.result(self.dtype or "int64", kept_size)


def _positions(format: ArtifactFormat, schedule: Schedule, dtype: str) -> Kernel:
    buffers = [_MASK, BufferParameter("ends", "uint32"), BufferParameter("y", dtype, "write")]
    return _by_tile(format, schedule, "keep_positions", tag(dtype), buffers, ["count", "kept"])


def _elements(format: ArtifactFormat, schedule: Schedule, dtype: str) -> Kernel:
    x = BufferParameter("x", opaque(dtype), opaque=True)
    y = BufferParameter("y", opaque(dtype), "write", opaque=True)
    buffers = [x, _MASK, BufferParameter("ends", "uint32"), y]
    return _by_tile(format, schedule, "keep_elements", tag(x.dtype), buffers, ["count", "kept"])


def _by_tile(
    format: ArtifactFormat,
    schedule: Schedule,
    entry: str,
    types: str,
    buffers: list[BufferParameter],
    scalars: list[str],
) -> Kernel:
    threads, items = schedule.threads, schedule.items
    shared_bytes = 4 * threads * items + group_scan_bytes(format, threads, 0, 4)
    return declare(
        format,
        f"{schedule.algorithm}.{entry}",
        f"{types}_{threads}x{items}",
        buffers,
        scalars,
        groups=ceil_div(Scalar(0), threads * items),
        threads=threads,
        constants={"ITEMS": items, "PER_WORD": per_word(buffers[-1].dtype), **COUNTING},
        shared_bytes=0 if is_serial(schedule) else shared_bytes,
    )
