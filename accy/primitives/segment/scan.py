"""Scans down [rows, width] that start afresh in each segment that CSR offsets mark."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.expressions.evaluation import clipped
from accy.expressions.operators import Monoid
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import width_of
from accy.primitives.primitive import MAX_LENGTH, Fused, HostArrays, Sizes
from accy.primitives.scan import columns
from accy.primitives.scan.in_numpy import scan_segments, short_segment_scan
from accy.primitives.scan.on_cpu import add_scan
from accy.primitives.segment.offsets import flag_heads
from accy.primitives.stages import Stages


@dataclass(frozen=True)
class SegmentScan(Fused):
    """A segmented scan.

    The rows before the first offset, and from the last on, are segments too.
    """

    family = "segment_scan"
    cpu_algorithm = "chained"
    own_scalars = ("rows", "segments", "width", "exclusive")

    operator: Monoid
    offsets: NamedArray
    reverse: bool = False

    @property
    def own_operands(self) -> tuple[NamedArray, ...]:
        return (self.offsets,)

    def derive(self, scalars: Sizes) -> Sizes:
        return {**scalars, "edges": scalars["segments"] + 1}

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return sizes["rows"], self.width(sizes)

    def size(self, sizes: Sizes) -> int:
        return int(max(sizes["rows"] * self.width(sizes), sizes["rows"], sizes["segments"]))

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return columns.candidates(gpu, self.operator, *self.extents(sizes))

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        (rows, width), sizes = map(stages.extent, self.space), stages.sizes
        for count in (rows, sizes["segments"], rows * width):
            stages.build.bound(count, MAX_LENGTH)
        stages.build.bound(sizes["exclusive"], 1)
        columns.ColumnScan(
            stages,
            schedule,
            self.operator,
            rows,
            width,
            heads="bits",
            head_flags=flag_heads(stages, self.reverse),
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
            rows=sizes["rows"],
            width=width,
            reverse=self.reverse,
            exclusive=sizes["exclusive"],
        )

    def numpy_function(self, sizes: Sizes) -> Callable[..., list[NDArray[np.generic]]]:
        short = None if self.reverse else short_segment_scan(self, self.operator, sizes)
        return short or super().numpy_function(sizes)

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        starts = np.zeros(sizes["rows"] + 1, bool)
        starts[clipped(operands["offsets"], sizes["rows"])] = True
        heads = starts[1:] if self.reverse else starts[:-1]
        return scan_segments(self, self.operator, sizes, operands, heads, self.reverse)
