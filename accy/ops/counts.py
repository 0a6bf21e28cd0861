"""What sorting and selection share: tiles count their elements, and a scan gives them places."""

from dataclasses import dataclass
from typing import Self

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, ceil_div
from accy.model.device import ArtifactFormat
from accy.model.pipeline import Reference
from accy.model.schedule import Schedule
from accy.ops.arithmetic import Arithmetic
from accy.ops.kernels import is_serial, tile_of
from accy.ops.scan import Scan

COUNTING = Arithmetic.of("sum", "uint32").constants

FEW_COUNTS = 2**13


@dataclass(frozen=True)
class Tiling:
    """A schedule in a format. If its counts are `few`, one launch scans them, and bounds them."""

    format: ArtifactFormat
    schedule: Schedule
    few: bool = False

    @classmethod
    def of(cls, format: ArtifactFormat, schedule: Schedule, length: int, per_tile: int) -> Self:
        return cls(format, schedule, -(-length // tile_of(schedule)) * per_tile <= FEW_COUNTS)

    @property
    def scan(self) -> Schedule:
        """It fits every device that the schedule fits."""
        if self.format is ArtifactFormat.CUDA_PTX:
            return Schedule("one_block" if self.few else "look_back", 256, 16)
        if self.few:
            return Schedule("one_block", 128, 4)
        if is_serial(self.schedule):
            return Schedule("reduce_then_scan_serial", 32, 2064)
        return Schedule("reduce_then_scan", 128, 16)

    def tiles(self, length: Derivation) -> Derivation:
        return ceil_div(length, tile_of(self.schedule))

    def add_scan(
        self,
        build: PipelineBuilder,
        counts: Reference,
        sums: Reference,
        length: Derivation,
        *,
        exclusive: bool,
        operator: str = "sum",
    ) -> None:
        pipeline = Scan(operator, "uint32", "uint32", 0, exclusive).pipeline(self.scan, self.format)
        build.include(pipeline, [counts, sums], [length, int(exclusive)])
