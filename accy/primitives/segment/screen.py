"""The CPU's quick look at offsets, ids or indices, which reports a stray as a hazard."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.model.derivation import ceil_div
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time
from accy.primitives.primitive import HostArrays, Primitive, Sizes
from accy.primitives.stages import Stages
from accy.primitives.tiles import opaque


@dataclass(frozen=True)
class Screen(Primitive):
    """Its one result is empty, as it has only the hazard to give. `types` is x's dtype.

    Offsets must start at 0, never decrease, and end at `limit`. Any others must lie in
    [-shift, limit - shift).
    """

    family = cpu_algorithm = "screen"
    scalars = ("count", "shift", "limit")

    of_offsets: bool

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("x", self.types, ("count",)),)

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (sizes["count"],)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        x = stages.arrays["x"]
        stages.result("uint32", 0, zeroed=True)
        stages.add(
            "segment/screen.screen",
            {"x": x if self.of_offsets else x._replace(dtype=opaque(self.types))},
            {**stages.sizes, "height": at_run_time(schedule.items)},
            groups=ceil_div(stages.sizes["count"], schedule.items),
            threads=schedule.threads,
            constants={"OFFSETS": 1} if self.of_offsets else {},
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        return [np.empty(0, np.uint32)]


def within(dtype: str, count: int, allowed: range) -> tuple[Screen, Sizes]:
    """The screen for integers that must be in a range, which starts at or below 0."""
    limits = np.iinfo(dtype)
    start, stop = max(allowed.start, int(limits.min)), min(allowed.stop, int(limits.max) + 1)
    sizes = {"count": count, "shift": -start, "limit": stop - start}
    return Screen("screen", dtype, of_offsets=False), sizes


def rising_to(dtype: str, count: int, rows: int) -> tuple[Screen, Sizes]:
    return Screen("screen", dtype, of_offsets=True), {"count": count, "shift": 0, "limit": rows}
