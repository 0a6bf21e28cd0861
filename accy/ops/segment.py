"""Reductions of [rows, width] over segments of the rows that CSR offsets mark."""

from dataclasses import dataclass, replace
from typing import ClassVar

from accy.model.derivation import ceil_div
from accy.model.device import ArtifactFormat, Gpu
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
from accy.ops import merge_path
from accy.ops.arithmetic import Arithmetic
from accy.ops.columns import WALKED_ROWS
from accy.ops.kernels import HELPER_THREADS, itemsize, tag
from accy.ops.offsets import flag_decrease
from accy.ops.problem import MAX_LENGTH, finish
from accy.ops.segment_direct import LANES, SHORT_ROWS, reduce_long, reduce_short
from accy.ops.segment_stages import Segments, Sizes
from accy.ops.stages import Argument, Stages

_THREAD = [Schedule("thread", threads) for threads in (128, 256)]
_WARP = [Schedule("warp", threads) for threads in (128, 256)]

_FILL_WORDS = ("even_low", "even_high", "odd_low", "odd_high")  # See finish.comp.


@dataclass(frozen=True)
class SegmentReduction:
    family: ClassVar[str] = "segment"
    version: ClassVar[int] = 1

    operator: str  # sum, mean, min or max
    dtype: str
    result: str
    offsets_dtype: str
    rows: int
    segments: int
    ordered: bool = True  # Whether the offsets are known never to decrease.
    width: int = 1
    fill: tuple[int, ...] = ()  # Four words for empty segments, if not the identity.

    @property
    def operation(self) -> str:
        return f"segment_{self.operator}"

    @property
    def types(self) -> str:
        return tag(self.dtype, self.result)

    @property
    def extents(self) -> tuple[int, ...]:
        return (self.rows, self.segments) + (self.width,) * (self.width != 1)

    @property
    def size(self) -> int:
        return (self.rows + self.segments) * max(self.width, 1)

    @property
    def scalars(self) -> dict[str, int]:
        return dict(zip(("rows", "segments", "width"), self.extents, strict=False))

    @property
    def arithmetic(self) -> Arithmetic:
        return Arithmetic.of("sum" if self.operator == "mean" else self.operator, self.result)

    def candidates(self, device: Gpu) -> list[Schedule]:
        balanced = merge_path.group_schedules(device.format, self.arithmetic, self.width)
        if device.software:
            balanced = merge_path.serial_schedules(self.width) + balanced
        direct = _THREAD + _WARP if device.software else _WARP + _THREAD
        # So little work has no balance to lose, and takes one launch where merge path takes three.
        small = max(self.rows, self.segments) <= SHORT_ROWS
        if self.width != 1:
            direct, small = _THREAD, self.rows <= WALKED_ROWS
        return direct + balanced if small else balanced + direct

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        stages = Stages(format, self.arithmetic)
        rows, count = stages.build.scalar(), stages.build.scalar()
        width = 1 if self.width == 1 else stages.build.scalar()
        stages.build.bound((rows + count) * width, MAX_LENGTH)
        x = stages.operand("x", self.dtype, rows * width)
        offsets = stages.operand("offsets", self.offsets_dtype, count + 1)
        y = stages.result(self.result, count * width)
        known = Sizes(self.rows, self.segments, self.width)
        segments = Segments(stages, x, offsets, y, rows, count, width, known)
        totals = y
        if self.operator == "mean" and itemsize(self.result) < self.arithmetic.nbytes:
            totals = stages.partials("y", count * width)  # To round only once.
        self._reduce(replace(segments, y=totals), schedule)
        if self.fill:
            self._fill_and_divide(segments, totals)
        return finish(stages.build, self)

    def _reduce(self, segments: Segments, schedule: Schedule) -> None:
        stages = segments.stages
        if schedule.algorithm in LANES and self.rows <= SHORT_ROWS:
            stages.build.bound(segments.rows, SHORT_ROWS)
            reduce_short(segments, schedule, None)
        elif schedule.algorithm in LANES:
            found_long = stages.zeros("flag", 1)
            reduce_short(segments, schedule, found_long)
            reduce_long(segments, found_long, shortest=SHORT_ROWS + 1)
        elif self.ordered:
            merge_path.merge_path(segments, schedule, None)
        else:
            decreasing = flag_decrease(stages, segments.offsets, segments.rows, segments.count)
            merge_path.merge_path(segments, schedule, decreasing)
            reduce_long(segments, decreasing, shortest=0)

    def _fill_and_divide(self, segments: Segments, totals: Argument) -> None:
        stages, mean = segments.stages, self.operator == "mean"
        apart = [totals.read_as("totals")] if totals != segments.y else []
        sizes = {"rows": segments.rows, "segments": segments.count, "width": segments.width}
        stages.add(
            "finish.finish_segments",
            f"{stages.variant(segments.y)}_by_{tag(segments.offsets.parameter.dtype)}",
            [segments.offsets, segments.y if apart else segments.y.updated(), *apart],
            sizes | dict(zip(_FILL_WORDS, self.fill, strict=True)),
            groups=lambda _, count, width, *__: ceil_div(count * width, HELPER_THREADS),
            constants={"MEAN": int(mean), "TOTALS": len(apart)},
        )
