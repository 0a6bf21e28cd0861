"""The primitives for ids that only the CPU has."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import INDEX, record_bytes
from accy.expressions.operators import Monoid
from accy.model.derivation import ceil_div
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time
from accy.primitives.primitive import Fused, HostArrays, Primitive, Sizes
from accy.primitives.scan.in_numpy import SHORT, between_casts
from accy.primitives.segment.in_numpy import reduce_segments
from accy.primitives.segment.on_cpu import add_flag_decrease
from accy.primitives.sort.on_cpu import add_radix_sort
from accy.primitives.stages import Stages

# Each part of the rows has this many for each cell of its table, so that the table costs little
# beside them.
_ROWS_A_CELL = 8
_STRIPE = 256
_MOST_COUNTED = 2**17  # Rows plus segments. With more, the radix sort's threads pay.
_LARGE_TABLE = 2**17
_MOST_RANGES = 4  # Each thread reads all the ids, so more would gain little.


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
        keys = _keys(operands["x"], sizes["limit"])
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
        return _grouped(operands["ids"], sizes["segments"], self.in_order)


@dataclass(frozen=True)
class TableReduce(Fused):
    """A reduction of one column by ids, for an operator that commutes. It sorts nothing."""

    family = "segment_table"
    cpu_algorithm = "tables"
    own_scalars = ("rows", "segments")

    operator: Monoid
    ids: NamedArray

    @property
    def own_operands(self) -> tuple[NamedArray, ...]:
        return (self.ids,)

    @property
    def result_space(self) -> Space:
        return Space(("segments",))

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return sizes["rows"], sizes["segments"]

    def size(self, sizes: Sizes) -> int:
        return int(sizes["rows"])

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        rows, segments, operator = stages.sizes["rows"], stages.sizes["segments"], self.operator
        parts = stages.observe(partial(_parts, schedule.items), rows, segments)
        is_sparse = stages.observe(_is_sparse, rows, segments)
        ranges = min(schedule.threads, _MOST_RANGES) if is_sparse else 1
        is_counted = any(s.op == "parameter" and s.dtype == INDEX for s in self.store.steps)
        entry = record_bytes(operator.fields + ("uint32",) * is_counted)
        # The kernels skip to the start of a cache line.
        tables = stages.scratch(ceil_div((segments + 1) * (parts * entry) + 64, 8), "uint64")
        constants = {"COUNTED": int(is_counted), "STRIPE": _STRIPE}
        add = partial(stages.add, threads=schedule.threads, operator=operator, constants=constants)
        load = stages.bind(self.load, self.space)
        add(
            f"segment/tables.fill_{'ranges' if is_sparse else 'tables'}",
            {"ids": stages.arrays["ids"], "tables": tables.written()},
            {"rows": rows, "segments": segments},
            groups=at_run_time(parts * ranges),
            functions=[load.as_load(), load.as_prefetch()],
        )
        store = stages.bind(self.store, self.result_space)
        add(
            "segment/tables.join_tables",
            {"tables": tables},
            {"segments": segments, "parts": at_run_time(parts)},
            groups=ceil_div(segments, _STRIPE),
            functions=[store.as_store(operator.fields, counted=True)],
        )

    def numpy_function(self, sizes: Sizes) -> Callable[..., list[NDArray[np.generic]]]:
        ufunc, segments = self.operator.ufunc, sizes["segments"]
        if not (self.casts and ufunc and sizes["rows"] <= SHORT):
            return super().numpy_function(sizes)

        def reduce(x: NDArray[np.generic], ids: NDArray[np.integer]) -> NDArray[np.generic]:
            table = np.full(segments + 1, self.operator.neutral[0])
            ufunc.at(table, _keys(ids, segments), x)
            return table[:-1]

        return between_casts(self.casts, (-1,), reduce)

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        offsets, order = _grouped(operands["ids"], sizes["segments"], in_order=False)
        return reduce_segments(self, self.operator, sizes, operands, offsets, order)


def _parts(items: int, rows: int, segments: int) -> int:
    """A power of two, so that the usual numbers of threads get equal shares."""
    if rows <= items or _is_sparse(rows, segments):
        return 1
    return 1 << max(round(math.log2(rows / max(_ROWS_A_CELL * segments, items))), 1)


def _is_sparse(rows: int, segments: int) -> bool:
    """Whether a second table would cost more than its rows, and the one table is large."""
    return rows < 4 * segments and segments > _LARGE_TABLE


def _keys(ids: NDArray[np.integer], limit: int) -> NDArray[np.int64]:
    # A negative id wraps to a huge one, and so becomes `limit`.
    return np.minimum(ids.astype(np.uint64), limit).view(np.int64)


def _grouped(ids: NDArray[np.integer], segments: int, in_order: bool) -> list[NDArray[np.generic]]:
    keys, offsets = _keys(ids, segments), np.zeros(segments + 1, np.int64)
    np.cumsum(np.bincount(keys, minlength=segments)[:segments], out=offsets[1:])
    if in_order:
        return [offsets]
    # NumPy sorts narrow integers by radix, which is many times faster.
    return [offsets, keys.astype(np.min_scalar_type(segments)).argsort(stable=True)]
