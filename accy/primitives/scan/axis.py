"""Scans along the middle axis of (outer, length, inner), in either direction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.operators import Monoid
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import width_of
from accy.primitives.primitive import MAX_LENGTH, Fused, HostArrays, Sizes
from accy.primitives.scan import columns
from accy.primitives.scan.in_numpy import scan_lines, short_scan
from accy.primitives.scan.on_cpu import add_scan
from accy.primitives.stages import Stages


@dataclass(frozen=True)
class AxisScan(Fused):
    """A scan of each line along an axis.

    The lines follow one another down the rows of the space, and each has `period` rows.
    """

    family = "axis_scan"
    cpu_algorithm = "chained"
    own_scalars = ("outer", "length", "inner", "exclusive")

    operator: Monoid
    reverse: bool = False
    extra_rows: int = 0  # The rows that each line has beyond `length`.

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
        if len(self.space.rows) == 1:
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

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        width, sizes = width_of(stages, self.space.columns), stages.sizes
        stages.results(self.results)
        add_scan(
            stages,
            schedule,
            self.operator,
            stages.bind(self.load, self.space),
            stages.bind(self.store, self.space),
            rows=stages.extent(self.space.rows),
            width=width,
            lines=(sizes["outer"], sizes["period"]),
            reverse=self.reverse,
            exclusive=sizes["exclusive"],
        )

    def numpy_function(self, sizes: Sizes) -> Callable[..., list[NDArray[np.generic]]]:
        short = None if self.reverse else short_scan(self, self.operator, sizes, sizes["period"])
        return short or super().numpy_function(sizes)

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        return scan_lines(self, self.operator, sizes, operands, sizes["period"], self.reverse)
