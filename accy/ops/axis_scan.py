"""Prefix scans along an axis of (outer, length, inner), in either direction."""

from dataclasses import dataclass
from typing import ClassVar

from accy.model.device import ArtifactFormat, Gpu
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
from accy.ops import columns
from accy.ops.arithmetic import Arithmetic
from accy.ops.kernels import tag
from accy.ops.problem import MAX_LENGTH, finish
from accy.ops.stages import Stages


@dataclass(frozen=True)
class AxisScan:
    family: ClassVar[str] = "axis_scan"
    version: ClassVar[int] = 1

    operator: str
    dtype: str
    result: str
    outer: int
    length: int
    inner: int
    exclusive: bool = False
    reverse: bool = False
    initial: bool = False  # Whether each line of the result starts with one more identity.

    @property
    def operation(self) -> str:
        return f"cum{self.operator}"

    @property
    def types(self) -> str:
        return tag(self.dtype, self.result)

    @property
    def extents(self) -> tuple[int, ...]:
        """Lines follow one another down the rows, so only their total matters."""
        return self.outer * (self.length + self.initial), self.inner

    @property
    def size(self) -> int:
        return self.outer * (self.length + self.initial) * self.inner

    @property
    def scalars(self) -> dict[str, int]:
        shape = {"outer": self.outer, "length": self.length, "inner": self.inner}
        return shape | {"exclusive": int(self.exclusive)}

    def candidates(self, device: Gpu) -> list[Schedule]:
        return columns.candidates(device, Arithmetic.of(self.operator, self.result), *self.extents)

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        stages = Stages(format, Arithmetic.of(self.operator, self.result))
        one_line = self.initial and self.outer == 1  # It then needs no division to find x.
        outer = stages.build.scalar(1 if one_line else None)
        length, inner = stages.build.scalar(), stages.build.scalar()
        exclusive = stages.build.scalar(1)
        period = length + 1 if self.initial else length
        stages.build.bound(outer * period * inner, MAX_LENGTH)
        x = stages.operand("x", self.dtype, outer * length * inner)
        y = stages.result(self.result, outer * period * inner)
        line_of = "0" if one_line else "row / period" if self.initial else ""
        rows, width = self.extents
        scan = columns.ColumnScan(schedule, rows, width, "periodic", self.reverse, line_of)
        scan.add_to(
            stages, x, y, None, rows=outer * period, width=inner, period=period, exclusive=exclusive
        )
        return finish(stages.build, self)
