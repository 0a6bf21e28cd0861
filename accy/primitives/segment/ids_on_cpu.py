"""The primitives for ids that only the CPU has."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.model.derivation import ceil_div
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time
from accy.primitives.primitive import HostArrays, Primitive, Sizes
from accy.primitives.segment.on_cpu import add_flag_decrease
from accy.primitives.sort.on_cpu import add_radix_sort
from accy.primitives.stages import Stages

_MOST_COUNTED = 2**17  # Rows plus segments. With more, the radix sort's threads pay.


@dataclass(frozen=True)
class Decreases(Primitive):
    """Tells whether x ever decreases.

    Values out of range count as `limit`. `types` is x's dtype.
    """

    family = cpu_algorithm = "order"
    scalars = ("count", "limit")

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("x", self.types, ("count",)),)

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (sizes["count"],)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        flag, sizes = stages.result("uint32", 1, zeroed=True), stages.sizes
        add_flag_decrease(
            stages,
            schedule,
            stages.arrays["x"],
            flag,
            sizes["count"],
            sizes["limit"],
            clipped=False,
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        keys = keys_of(operands["x"], sizes["limit"])
        return [np.array([(keys[1:] < keys[:-1]).any()], np.uint32)]


@dataclass(frozen=True)
class SortIds(Primitive):
    """Gives the offsets, and the sorting order unless the ids are `in_order`.

    `types` is their dtype.
    """

    family = "ids"
    cpu_algorithm = "radix"
    scalars = ("rows", "segments")

    in_order: bool

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("ids", self.types, ("rows",)),)

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (max(sizes["rows"], sizes["segments"]),)

    def suits_cpu_kernels(self, sizes: Sizes) -> bool:
        return super().suits_cpu_kernels(sizes) and (self.in_order or sizes["rows"] < 2**32)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        ids, rows, segments = stages.arrays["ids"], stages.sizes["rows"], stages.sizes["segments"]
        offsets = stages.result("int64", segments + 1)
        if not self.in_order:
            order, keys = stages.result("int64", rows), stages.scratch(rows)
            if stages.is_at_most(rows + segments, _MOST_COUNTED):
                written = {"keys": keys, "offsets": offsets, "order": order}
                stages.add(
                    "sort/counting.count_and_place",
                    {"ids": ids} | {name: each.written() for name, each in written.items()},
                    {"rows": rows, "segments": segments},
                    groups=1,
                    threads=1,
                    constants={},
                )
                return
            constants = {"OF_IDS": 1, "KEY_BYTES": 4, "DESCENDING": 0}
            add_radix_sort(stages, schedule, ids, rows, constants, segments, order=order, keys=keys)
            ids = keys
        stages.add(
            "segment/order.find_offsets",
            {"ids": ids, "offsets": offsets.written()},
            {"rows": rows, "segments": segments, "height": at_run_time(schedule.items // 8)},
            groups=ceil_div(segments + 1, schedule.items // 8),
            threads=schedule.threads,
            constants={},
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        return grouped(operands["ids"], sizes["segments"], self.in_order)


def keys_of(ids: NDArray[np.integer], limit: int) -> NDArray[np.int64]:
    # A negative id wraps to a huge one, and so becomes `limit`.
    return np.minimum(ids.astype(np.uint64), limit).view(np.int64)


def grouped(ids: NDArray[np.integer], segments: int, in_order: bool) -> list[NDArray[np.generic]]:
    keys, offsets = keys_of(ids, segments), np.zeros(segments + 1, np.int64)
    np.cumsum(np.bincount(keys, minlength=segments)[:segments], out=offsets[1:])
    if in_order:
        return [offsets]
    # NumPy sorts narrow integers by radix, which is many times faster.
    return [offsets, keys.astype(np.min_scalar_type(segments)).argsort(stable=True)]
