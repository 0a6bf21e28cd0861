"""Finds the distinct keys by hashing, on the CPU."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.model.derivation import ceil_div
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import shared_out
from accy.primitives.primitive import HostArrays, Primitive, Sizes
from accy.primitives.stages import Stages


@dataclass(frozen=True)
class FindSlots(Primitive):
    """For unsigned keys, whose dtype is `types`. `capacity` is a power of two.

    It gives each row's slot; the key in each slot, or 0; the count of distinct keys other than 0;
    and whether 0 occurs, whose slot is `capacity`. It gives up if the count passes half of that.
    """

    family = "slots"
    cpu_algorithm = "hashing"
    scalars = ("count", "capacity")

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("x", self.types, ("count",)),)

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (sizes["count"],)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        count, capacity = stages.sizes["count"], stages.sizes["capacity"]
        slots = stages.result("uint32", count)
        table = stages.result("uint64", capacity + 1, zeroed=True)
        filled = stages.result("uint32", 2, zeroed=True)
        height, threads = shared_out(stages, schedule, count)
        stages.add(
            "segment/slots.find_slots",
            {
                "x": stages.arrays["x"],
                "slots": slots.written(),
                "table": table.updated(),
                "filled": filled.updated(),
            },
            {"count": count, "capacity": capacity, "height": height},
            groups=ceil_div(count, height),
            threads=threads,
            constants={},
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        x, capacity = operands["x"], sizes["capacity"]
        table, keys = np.zeros(capacity + 1, np.uint64), np.unique(x[x != 0])
        table[: min(keys.size, capacity)] = keys[:capacity]
        slots = np.where(x == 0, capacity, keys.searchsorted(x)).astype(np.uint32)
        return [slots, table, np.array([keys.size, not x.all()], np.uint32)]
