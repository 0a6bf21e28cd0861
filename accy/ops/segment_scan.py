"""Prefix sums down [rows, width] that start afresh in each segment that CSR offsets mark."""

from dataclasses import dataclass
from typing import ClassVar

from accy.model.device import ArtifactFormat, Gpu
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
from accy.ops import columns
from accy.ops.arithmetic import Arithmetic
from accy.ops.kernels import tag
from accy.ops.offsets import mark_heads
from accy.ops.problem import MAX_LENGTH, finish
from accy.ops.stages import Stages


@dataclass(frozen=True)
class SegmentScan:
    family: ClassVar[str] = "segment_scan"
    version: ClassVar[int] = 1
    operation: ClassVar[str] = "segment_cumsum"

    dtype: str
    result: str
    offsets_dtype: str
    rows: int
    segments: int
    width: int = 1
    exclusive: bool = False
    reverse: bool = False

    @property
    def types(self) -> str:
        return tag(self.dtype, self.result)

    @property
    def extents(self) -> tuple[int, ...]:
        return self.rows, self.width

    @property
    def size(self) -> int:
        return max(self.rows * self.width, self.rows, self.segments)

    @property
    def scalars(self) -> dict[str, int]:
        sizes = {"rows": self.rows, "segments": self.segments, "width": self.width}
        return sizes | {"exclusive": int(self.exclusive)}

    def candidates(self, device: Gpu) -> list[Schedule]:
        return columns.candidates(device, Arithmetic.of("sum", self.result), *self.extents)

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        stages = Stages(format, Arithmetic.of("sum", self.result))
        rows, segments, width = (stages.build.scalar(MAX_LENGTH) for _ in range(3))
        exclusive = stages.build.scalar(1)
        stages.build.bound(rows * width, MAX_LENGTH)
        x = stages.operand("x", self.dtype, rows * width)
        offsets = stages.operand("offsets", self.offsets_dtype, segments + 1)
        y = stages.result(self.result, rows * width)
        marks = mark_heads(stages, offsets, rows, segments, self.reverse)
        scan = columns.ColumnScan(schedule, self.rows, self.width, "marked", self.reverse)
        scan.add_to(stages, x, y, marks, rows=rows, width=width, exclusive=exclusive)
        return finish(stages.build, self)
