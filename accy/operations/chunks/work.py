"""What one chunk of rows contributes to a scan or a reduction, and what it then gives.

A chunk has a summary: the total of the rows whose segment goes on into the next chunk. The
summaries before a chunk join into its carry, with which one job gives its part of the result. A
scan along an axis is one segment. With ids, a chunk has a table instead, with a total for each
segment. Totals are the operator's own fields, and are kept on the host.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from accy.arguments.call import Call
from accy.arguments.dtypes import check_computable, part_of
from accy.arguments.ids import Ids, accept_ids
from accy.arguments.offsets import Grouping
from accy.cpu.probe import CPU
from accy.expressions.access import Space, number_scalars
from accy.expressions.dtypes import name_of
from accy.expressions.evaluation import evaluate
from accy.expressions.tracing import freeze, parameters
from accy.operations.framework import parts
from accy.operations.framework.arithmetic import Arithmetic
from accy.operations.framework.mapping import broadcast_to
from accy.operations.framework.settling import HAS_NEGATIVE, widened
from accy.operations.jobs.dropping import without_stray_indices
from accy.operations.jobs.lines import Walk, job_for
from accy.operations.jobs.reducing import reduce_rows, store_for
from accy.operations.jobs.rows import Reading, Rows
from accy.operations.jobs.segment_scan import scan_rows
from accy.primitives.map.map import Map

Fields = list[NDArray[Any]]


class Chunk(NamedTuple):
    arrays: Sequence[Any]  # The fields of x. They broadcast together.
    first_row: int
    # Among its own rows, the offsets of the segments that end in it, and then of the next one.
    edges: Any = None
    indices: Any = None
    weights: Any = None
    ids: Any = None


class Summary(NamedTuple):
    fields: Fields | None = None  # None if it has no rows.
    rows: int = 0
    is_cut_off: bool = False  # Whether a segment has ended, so that nothing earlier counts.
    last_weights: Sequence[NDArray[np.int32 | np.int64]] = ()  # In a scan; see settling.py.


class Surroundings(NamedTuple):
    """What a chunk's result needs to know of the others."""

    carry: Summary
    is_first: bool
    # The chunk's own summary, and the next chunk's carry. The last chunk needs neither.
    own: Summary = Summary()
    next_carry: Summary = Summary()


def edges_of(offsets: NDArray[Any], rows: range, segments: range) -> NDArray[Any]:
    """For a chunk of these rows, in which these segments end."""
    own = offsets[segments.start : segments.stop + 2]
    own = np.pad(own, (0, len(segments) + 2 - own.size), "edge")
    own = own.clip(0, min(rows.stop, np.iinfo(own.dtype).max)).astype(np.int64)
    edges: NDArray[Any] = np.maximum(own - rows.start, 0)
    return edges


@dataclass(frozen=True)
class Work:
    name: str
    arithmetic: Arithmetic
    axis: int
    walk: Walk | None = None  # For a scan.
    covers: bool = True  # Whether every row is in a segment.
    clips_indices: bool = False
    fill: Any = None
    scalars: Mapping[str, Any] | None = None  # Those that the arithmetic itself names.

    @property
    def is_reversed(self) -> bool:
        return bool(self.walk and self.walk.reverse)

    def placed(self, call: Call, chunk: Chunk) -> Chunk:
        """For the other methods. It is uploaded only once."""
        if not call.on_cpu:
            steps = self.arithmetic.operator.combine.steps
            sources = (name_of(part_of(each)) for each in self.arithmetic.sources)
            check_computable(*sources, *(step.dtype for step in steps))
        shape = np.broadcast_shapes(*(each.shape for each in chunk.arrays))
        arrays = [call.place(broadcast_to(call, each, shape)) for each in chunk.arrays]
        weights = (
            None if chunk.weights is None else call.place(call.accept(chunk.weights, "weights"))
        )
        return chunk._replace(arrays=arrays, weights=weights)

    def start(self, starts: Sequence[Any], shape: tuple[int, ...]) -> Summary:
        """The carry that `initial` stands for, in a chunk of this shape."""
        if not starts:
            return Summary()
        across = shape[: self.axis] + shape[self.axis + 1 :]
        row = [np.expand_dims(np.broadcast_to(each, across), self.axis) for each in starts]
        own = replace(self, arithmetic=self.arithmetic.reading(tuple(each.dtype for each in row)))
        return own.summary(Call(CPU, chunks=1), Chunk(row, 0))

    def summary(self, call: Call, chunk: Chunk) -> Summary:
        rows = self._rows(call, chunk)
        edges = np.array([0, rows.count]) if chunk.edges is None else chunk.edges
        passed = edges[:2] if self.is_reversed else edges[-2:]
        count, is_cut_off = int(passed[1] - passed[0]), edges.size > 2
        if not count:
            return Summary(None, 0, is_cut_off)
        grouping, arithmetic = Grouping(_for(call, passed), covers=False), self.arithmetic
        if self.walk:  # Its ranks count from the chunk's own first row.
            chunk = chunk._replace(first_row=0)
            partial = arithmetic.summarising(self.is_reversed, rows.count)
        else:
            partial = arithmetic.partial(is_reversed=False)
        totals = self._totals(call, chunk, rows, grouping, partial)
        fields = len(arithmetic.operator.fields)
        return Summary(totals[:fields], count, is_cut_off, totals[fields:])

    def joined(self, earlier: Summary, later: Summary) -> Summary:
        if later.is_cut_off or earlier.fields is None:
            return later._replace(is_cut_off=earlier.is_cut_off or later.is_cut_off)
        if later.fields is None:
            return earlier
        fields = self.merged(earlier.fields, later.fields)
        return Summary(fields, earlier.rows + later.rows, earlier.is_cut_off)

    def result(self, call: Call, chunk: Chunk, around: Surroundings) -> list[Any]:
        """The chunk's prefixes, or the segments that end in it."""
        arithmetic, rows = self.arithmetic.carried(), self._rows(call, chunk)
        carry, shape = around.carry, rows.shape(1) + (2,) * arithmetic.by_parts
        fields = carry.fields or arithmetic.operator.neutral
        extras = self._scalars(chunk) | number_scalars("carried", np.int64(carry.rows), "int64")
        extras |= arithmetic.operands(
            [np.broadcast_to(each, shape) for each in fields], "carried_in"
        )
        if self.walk is None:
            grouping = Grouping(_for(call, chunk.edges[:-1]), covers=False)
            return reduce_rows(self.name, call, arithmetic, rows, grouping, None, self.fill, extras)
        extras |= self._bounds(around, shape)
        if chunk.edges is None:
            is_longer = self.walk.include_initial and around.is_first
            walk = self.walk._replace(include_initial=is_longer)
            primitive, sizes, operands, layouts = job_for(
                self.name, arithmetic, chunk.arrays, self.axis, walk
            )
            return call.finish(primitive, sizes | extras, operands | extras, layouts, "given")
        # The rows that the carry reaches, and those whose total is passed on.
        reached, passed = (chunk.edges[:2], chunk.edges[-2:])[:: -1 if self.is_reversed else 1]
        names = "reached_start", "reached_stop", "passed_start", "passed_stop"
        extras |= dict(zip(names, [*reached.tolist(), *passed.tolist()], strict=True))
        grouping = Grouping(_for(call, chunk.edges), covers=self.covers)
        return scan_rows(self.name, call, arithmetic, rows, grouping, self.walk, None, extras)

    def table(self, call: Call, chunk: Chunk, segments: int, mode: str) -> Fields:
        rows = self._rows(call, chunk)
        ids: Grouping | Ids = accept_ids(call, chunk.ids, rows.count, segments, mode)
        if chunk.indices is not None and self.clips_indices:  # With ids, that is mode="drop".
            indices = call.accept(chunk.indices, "indices")
            ids = without_stray_indices(call, ids, indices, chunk.arrays[0].shape[self.axis])
        return self._totals(call, chunk, rows, ids, self.arithmetic.partial(False, self._counts))

    @np.errstate(all="ignore")  # A kernel gives infinities and NaNs in silence too.
    def merged(self, earlier: Fields, later: Fields) -> Fields:
        """Two totals, or two tables. The last of those may be the segments' counts."""
        operator, count = self.arithmetic.operator, len(self.arithmetic.operator.fields)
        fields = operator.apply(earlier[:count], later[:count])
        whole = [np.broadcast_to(each, earlier[0].shape) for each in fields]
        return [*whole, *map(np.add, earlier[count:], later[count:])]

    def finished(self, call: Call, table: Fields) -> list[Any]:
        """The results, from the table of all the rows."""
        arithmetic, has_fill = self.arithmetic, self.fill is not None
        shape = table[0].shape[: table[0].ndim - arithmetic.by_parts]
        rows = Rows(self.name, call, [np.broadcast_to(0, shape)], self.axis)
        sizes = rows.sizes(rows.count) | dict(self.scalars or {})
        sizes |= parts.scalars_of("fill", self.fill) if has_fill else {}
        primitive = _leaving(self.name, arithmetic, rows.reading, has_fill, self._counts)
        operands, layouts = arithmetic.operands(table, "totalled"), arithmetic.layouts(shape)
        return call.finish(primitive, sizes, operands, layouts, "given")

    @property
    def _counts(self) -> bool:
        """Whether a result depends on the number of its segment's rows."""
        read = self.arithmetic.accumulation.leave.details("parameter")
        return self.fill is not None or len(self.arithmetic.operator.fields) in read

    @np.errstate(all="ignore")
    def _bounds(self, around: Surroundings, shape: tuple[int, ...]) -> dict[str, NDArray[Any]]:
        """The operands of `Arithmetic.before_next_chunk`."""
        arithmetic, sums = self.arithmetic, self.arithmetic.float_sums
        if not sums:
            return {}
        fields = around.next_carry.fields or arithmetic.operator.neutral
        ends = evaluate(arithmetic.accumulation.leave, *fields)
        ranks = around.own.last_weights or [np.full(shape, HAS_NEGATIVE)] * len(sums)
        last_weights = [*map(widened, ranks)]
        ceilings = [
            np.where(last == HAS_NEGATIVE, np.inf, ends[k])
            for k, last in zip(sums, last_weights, strict=True)
        ]
        named = arithmetic.operands(ceilings, "ceiling")
        return named | arithmetic.operands(last_weights, "last_weight")

    def _rows(self, call: Call, chunk: Chunk) -> Rows:
        gathering = chunk.indices, chunk.weights
        return Rows(
            self.name, call, chunk.arrays, self.axis, *gathering, clipping=self.clips_indices
        )

    def _scalars(self, chunk: Chunk) -> dict[str, Any]:
        first_row = number_scalars("first_row", np.int64(chunk.first_row), "int64")
        return first_row | dict(self.scalars or {})

    def _totals(
        self, call: Call, chunk: Chunk, rows: Rows, grouping: Any, partial: Arithmetic
    ) -> Fields:
        is_main = call.is_main and chunk.ids is not None
        to_host = replace(call.part(main=is_main), from_host=True)
        extras = self._scalars(chunk)
        fields: Any = reduce_rows(self.name, to_host, partial, rows, grouping, extras=extras)
        return [*fields]


def _for(call: Call, offsets: NDArray[Any]) -> NDArray[Any]:
    return offsets if call.on_cpu else offsets.astype(np.uint32)


@functools.lru_cache(256)
def _leaving(
    name: str, arithmetic: Arithmetic, reading: Reading, has_fill: bool, counts: bool
) -> Map:
    dtypes = (*arithmetic.operator.fields, *["int64"] * counts)
    arrays = arithmetic.field_arrays("totalled", reading.axes("segments"), dtypes)
    *totals, count = parameters([*arithmetic.operator.fields, "int64"])
    store = store_for(arithmetic, reading, has_fill, totals, count)
    space = Space(("segments",), reading.space(arithmetic).columns)
    types = f"{arithmetic.types}_of_totals"
    return Map(name, types, space, freeze(each.read() for each in arrays), store)
