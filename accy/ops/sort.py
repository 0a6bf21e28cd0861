"""Stable sorts of a flat array."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from accy.model.builder import PipelineBuilder
from accy.model.device import ArtifactFormat, Gpu
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
from accy.ops.counts import Tiling
from accy.ops.kernels import itemsize, tag
from accy.ops.problem import MAX_LENGTH, finish
from accy.ops.radix import BINS, DIGIT_BITS, Digit, Radix, radix_schedules

Operation = Literal["sort", "argsort"]


@dataclass(frozen=True)
class Sort:
    family: ClassVar[str] = "sort"
    version: ClassVar[int] = 1

    operation: Operation
    dtype: str
    length: int
    descending: bool = False

    @property
    def types(self) -> str:
        return tag(self.dtype)

    @property
    def extents(self) -> tuple[int, ...]:
        return (self.length,)

    @property
    def size(self) -> int:
        return self.length

    @property
    def scalars(self) -> dict[str, int]:
        return {"count": self.length}

    def candidates(self, device: Gpu) -> list[Schedule]:
        return radix_schedules(device, self.dtype)

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        build = PipelineBuilder()
        count = build.scalar(MAX_LENGTH)
        x = build.operand(self.dtype, count)
        tiling = Tiling.of(format, schedule, self.length, BINS)
        radix = Radix(build, tiling, self.dtype, count)
        if self.operation == "sort":
            radix.sort(x, build.result(self.dtype, count), self._digits())
        else:
            radix.argsort(x, build.result("int64", count), self._digits())
        return finish(build, self)

    def _digits(self) -> list[Digit]:
        """Flipping the sign bit puts negatives first, and flipping every bit reverses the order."""
        bits = 8 * itemsize(self.dtype)
        flips = 2 ** (bits - 1) if np.dtype(self.dtype).kind in "if" else 0
        if self.descending:
            flips = ~flips
        return [
            Digit(shift, (flips >> shift) % BINS, BINS - 1) for shift in range(0, bits, DIGIT_BITS)
        ]
