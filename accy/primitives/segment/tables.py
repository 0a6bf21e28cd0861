"""Reductions by ids that keep a table of the segments, and so sort nothing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import INDEX, record_bytes
from accy.expressions.expression import Expression
from accy.expressions.operators import COUNTING, Monoid
from accy.expressions.tracing import cast, constant, freeze, inline, parameters
from accy.model.derivation import ceil_div
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time
from accy.primitives.primitive import Fused, HostArrays, Sizes
from accy.primitives.scan.in_numpy import SHORT, between_casts
from accy.primitives.segment.ids_on_cpu import grouped, keys_of
from accy.primitives.segment.in_numpy import reduce_segments
from accy.primitives.segment.teams import Lines, team_schedules
from accy.primitives.stages import Stages, load_from
from accy.primitives.tiles import tile_of
from accy.statistics.siblings import side_by_side
from accy.tuning.key import bucket

# Four warps' tables fill the 48 KiB of shared memory that a CUDA block may declare.
MOST_WARP_TABLE_BYTES = 12 * 1024
# A table's entry adds up to `items` values in sequence, and a float32 sum of 256 stays accurate.
_ON_CUDA = [Schedule("tables", 128, items) for items in (64, 16, 256)]

# On the CPU, each part of the input has about this many rows for each cell of its table, so that
# the table costs little beside the rows.
_ROWS_A_CELL = 8
_STRIPE = 256
_LARGE_TABLE = 2**17
_MOST_RANGES = 4  # Each thread reads all the ids, so more would gain little.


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

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return [*_ON_CUDA]

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        """Each tile fills a table, and a plain reduction joins each segment's entries."""
        stages.results(self.results)
        rows, segments = stages.sizes["rows"], stages.sizes["segments"]
        load, store, operator = self._counting()
        tiles, slots = ceil_div(rows, tile_of(schedule)), stages.observe(bucket, segments)
        parts = stages.accumulators(operator, segments * tiles)
        stages.add(
            "segment/tables.fill_tables",
            {"ids": stages.arrays["ids"], "parts": parts.written()},
            {"rows": rows, "segments": segments},
            groups=tiles,
            threads=schedule.threads,
            constants={"ITEMS": schedule.items, "SLOTS": slots},
            shared_bytes=schedule.threads // 32 * slots * operator.nbytes,
            operator=operator,
            functions=[stages.bind(load, self.space).as_load()],
        )
        teams = team_schedules(stages.gpu, operator.nbytes, operator.combine.is_long)[0]
        lines = Lines(stages, teams, operator, stages.bind(store, self.result_space), segments, 0)
        lines.reduce(load_from(parts, operator, segments * tiles), tiles)

    def _counting(self) -> tuple[Expression, Expression, Monoid]:
        """The load, store and operator, with one more field if the store needs the rows' count."""
        if not reads_count(self.store):
            return self.load, self.store, self.operator
        operator = side_by_side((self.operator, COUNTING))
        *totals, count = parameters(operator.fields)
        load = freeze([*inline(self.load), constant(1, "uint32")])
        return load, freeze(inline(self.store, *totals, cast(count, INDEX))), operator

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        rows, segments, operator = stages.sizes["rows"], stages.sizes["segments"], self.operator
        parts = stages.observe(partial(_parts, schedule.items), rows, segments)
        is_sparse = stages.observe(_is_sparse, rows, segments)
        ranges = min(schedule.threads, _MOST_RANGES) if is_sparse else 1
        is_counted = reads_count(self.store)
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
            ufunc.at(table, keys_of(ids, segments), x)
            return table[:-1]

        return between_casts(self.casts, (-1,), reduce)

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        offsets, order = grouped(operands["ids"], sizes["segments"], in_order=False)
        return reduce_segments(self, self.operator, sizes, operands, offsets, order)


def _parts(items: int, rows: int, segments: int) -> int:
    """A power of two, so that the usual numbers of threads get equal shares."""
    if rows <= items or _is_sparse(rows, segments):
        return 1
    return 1 << max(round(math.log2(rows / max(_ROWS_A_CELL * segments, items))), 1)


def _is_sparse(rows: int, segments: int) -> bool:
    """Whether a second table would cost more than its rows, and the one table is large."""
    return rows < 4 * segments and segments > _LARGE_TABLE


def reads_count(expression: Expression) -> bool:
    """Whether a reduction's last steps need the number of rows in a segment."""
    return any(step.op == "parameter" and step.dtype == INDEX for step in expression.steps)
