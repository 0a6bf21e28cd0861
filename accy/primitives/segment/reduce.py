"""Reductions of [rows, width] over segments of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space, clip, index, size
from accy.expressions.evaluation import clipped
from accy.expressions.expression import Expression
from accy.expressions.operators import Monoid
from accy.expressions.tracing import freeze
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import BLOCK, MAX_LENGTH, Fused, HostArrays, Sizes
from accy.primitives.scan.columns import WALKED_ROWS
from accy.primitives.scan.in_numpy import SHORT, between_casts
from accy.primitives.segment import merge_path
from accy.primitives.segment.direct import LANES, SHORT_ROWS, reduce_long, reduce_short
from accy.primitives.segment.in_numpy import reduce_at, reduce_segments
from accy.primitives.segment.lines import add_lines, suits_lines
from accy.primitives.segment.offsets import flag_decrease
from accy.primitives.segment.on_cpu import add_merge_path
from accy.primitives.segment.reduction import Reduction
from accy.primitives.segment.teams import Lines, team_schedules
from accy.primitives.stages import Stages
from accy.primitives.tiles import with_resident

_THREAD = [Schedule("thread", threads) for threads in (128, 256)]
_WARP = [Schedule("warp", threads) for threads in (128, 256)]


@dataclass(frozen=True)
class SegmentReduce(Fused):
    """Reduces each segment of the rows.

    The store's rows are the `segment_axes`. After the fields, it takes each segment's length.
    """

    family = "segment"
    cpu_algorithm = "merge_path"

    operator: Monoid
    offsets: NamedArray | None  # With none, every segment has `length` rows.
    ordered: bool = True  # Whether the offsets are known never to decrease.
    segment_axes: tuple[str, ...] = ("segments",)  # Their product is the scalar `segments`.

    @property
    def result_space(self) -> Space:
        return Space(self.segment_axes, self.space.columns)

    @property
    def own_scalars(self) -> tuple[str, ...]:
        return ("rows", "segments") if self.offsets else ("length", "segments")

    @property
    def own_operands(self) -> tuple[NamedArray, ...]:
        return (self.offsets,) if self.offsets else ()

    @cached_property
    def _offset(self) -> Expression:
        if self.offsets:
            return freeze([clip(self.offsets.read(), size("rows"))])
        return freeze([index("edges") * size("length")])

    def derive(self, scalars: Sizes) -> Sizes:
        return {**scalars, "edges": scalars["segments"] + 1}

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        extents = self.rows(sizes), sizes["segments"]
        return (*extents, self.width(sizes)) if self.space.columns else extents

    def size(self, sizes: Sizes) -> int:
        return int(self.rows(sizes) + sizes["segments"]) * max(self.width(sizes), 1)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        rows, is_flat, operator = self.rows(sizes), not self.space.columns, self.operator
        balanced = merge_path.group_schedules(gpu, operator.nbytes, is_flat)
        if is_flat and self.casts and operator.nbytes == 4:  # Anything more would spill registers.
            balanced = with_resident(balanced, gpu, 1280)
        bands = merge_path.band_schedules(gpu, self.width(sizes))
        # Shared memory would slow gathered rows, which come from the cache at a higher rate than
        # memory's. It also holds only a few rows of a very wide accumulator.
        gathers = any(indexed for _, indexed in self.load.details("read"))
        balanced = bands + balanced if gathers or operator.nbytes > 32 else balanced + bands
        if rows and is_flat and operator.commutative and not self.offsets:
            is_long = self.load.is_long or operator.combine.is_long
            balanced = team_schedules(gpu, operator.nbytes, is_long) + balanced
        if gpu.software:
            balanced = merge_path.serial_schedules(self.width(sizes)) + balanced
        direct = _THREAD + _WARP if gpu.software else _WARP + _THREAD
        # A small input gains nothing from load balancing, and a direct schedule takes one launch
        # where merge path takes three.
        is_small = max(rows, sizes["segments"]) <= SHORT_ROWS
        if not is_flat:
            direct, is_small = _THREAD, rows <= WALKED_ROWS
        return direct + balanced if is_small else balanced + direct

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        (rows, width), segments = map(stages.extent, self.space), stages.sizes["segments"]
        stages.build.bound((rows + segments) * width, MAX_LENGTH)
        reduction = Reduction(
            stages,
            self.operator,
            load=stages.bind(self.load, self.space),
            store=stages.bind(self.store, self.result_space),
            offset_at=stages.bind(self._offset, Space(("edges",))).as_index("offset_at"),
            rows=rows,
            segments=segments,
            width=width,
        )
        if schedule.algorithm == "teams":
            length = stages.sizes["length"]
            lines = Lines(stages, schedule, self.operator, reduction.store, segments, length)
            lines.reduce(reduction.load, length)
        elif schedule.algorithm not in LANES:
            decreasing = None if self.ordered else flag_decrease(stages)
            merge_path.MergePath(reduction, schedule).add(decreasing)
            if decreasing:
                reduce_long(reduction, decreasing, shortest=0)
        elif stages.is_at_most(rows, SHORT_ROWS):
            stages.build.bound(rows, SHORT_ROWS)
            reduce_short(reduction, schedule, None)
        else:
            found_long = stages.scratch(1, zeroed=True)
            reduce_short(reduction, schedule, found_long)
            reduce_long(reduction, found_long, shortest=SHORT_ROWS + 1)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        if not self.offsets and suits_lines(stages, self, self.operator):
            add_lines(stages, schedule, self, self.operator)
        else:
            add_merge_path(stages, schedule, self, self.operator, self.ordered)

    def numpy_function(self, sizes: Sizes) -> Callable[..., list[NDArray[np.generic]]]:
        rows, width, ufunc = self.rows(sizes), self.width(sizes), self.operator.ufunc
        is_short = 0 < rows <= SHORT and 0 < rows * width <= BLOCK and sizes["segments"]
        if not (is_short and self.casts and ufunc and self.ordered):
            return super().numpy_function(sizes)
        if self.offsets:
            return between_casts(self.casts, (rows, width), partial(reduce_at, self.operator))
        lines = partial(ufunc.reduce, axis=1, dtype=np.dtype(self.operator.fields[0]))
        return between_casts(self.casts, (sizes["segments"], sizes["length"], width), lines)

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        if self.offsets:
            offsets = clipped(operands["offsets"], sizes["rows"])
        else:
            offsets = np.arange(sizes["edges"]) * sizes["length"]
        return reduce_segments(self, self.operator, sizes, operands, offsets)
