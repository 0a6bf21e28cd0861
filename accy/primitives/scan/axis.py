"""Scans along the middle axis of (outer, length, inner), in either direction."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from accy.expressions.operators import Monoid
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, Fused, HostArrays, Sizes
from accy.primitives.scan import columns
from accy.primitives.scan.in_numpy import scan_lines
from accy.primitives.stages import Stages


@dataclass(frozen=True)
class AxisScan(Fused):
    """The lines follow one another down the rows of its space. Each has `period` rows."""

    family = "axis_scan"
    own_scalars = ("outer", "length", "inner", "exclusive")

    operator: Monoid
    reverse: bool = False
    extra_rows: int = 0  # In each line, beyond its length.

    def derive(self, scalars: Sizes) -> Sizes:
        return {**scalars, "period": scalars["length"] + self.extra_rows}

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return self.rows(sizes), self.width(sizes)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return columns.candidates(gpu, self.operator, *self.extents(sizes))

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        (rows, width), sizes = map(stages.extent, self.space), stages.sizes
        stages.build.bound(rows * width, MAX_LENGTH)
        stages.build.bound(sizes["exclusive"], 1)
        if "outer" not in self.space.rows:
            stages.build.bound(sizes["outer"], 1)
        columns.ColumnScan(
            stages,
            schedule,
            self.operator,
            rows,
            width,
            heads="periodic",
            period=sizes["period"],
            reverse=self.reverse,
            exclusive=sizes["exclusive"],
        ).add(stages.bind(self.load, self.space), stages.bind(self.store, self.space))

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[Any]]:
        return scan_lines(self, self.operator, sizes, operands, sizes["period"], self.reverse)
