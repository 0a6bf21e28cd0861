"""Moving windows, as two scans (van Herk; Gil and Werman).

Each segment is cut into blocks as long as the window. A window is then the end of one block and the
start of the next, so it joins a suffix and a prefix, and nothing is ever subtracted.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from accy.expressions.dtypes import Dtype, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, inline, where
from accy.program import building
from accy.program.building import INT64, elementwise, iota
from accy.program.derivatives.formulas import mapped
from accy.program.nodes import Groups, Label, Node, Walk
from accy.statistics.folds import SUM
from accy.statistics.statistic import Accumulator, Statistic, fixed


class Windows(NamedTuple):
    """Those of `length` rows, within segments whose rows are in order."""

    groups: Groups
    begins: Node  # Of the segments, as int64.
    ends: Node
    axis: int
    length: int  # From 1 up to the number of rows.

    def reduce(
        self,
        label: Label,
        accumulator: Accumulator,
        elements: Sequence[Node],
        options: Sequence[Node],
        dtypes: Sequence[Dtype],
    ) -> list[Node]:
        """The result of each row's window. That of a row in no segment is empty."""
        shape, axis = building.common_shape([each.shape for each in elements]), self.axis
        by_rows, operator = building.along(axis, shape[axis], len(shape)), accumulator.operator
        first, *others = mapped(_Entering(accumulator), *elements)
        fields = building.broadcast(first, shape), *others
        backwards = label._replace(is_main=False), operator.mirrored()
        suffixes = self.within_blocks(*backwards, fields, Walk(exclusive=True, reverse=True))
        prefixes = self.within_blocks(label, operator, fields, Walk())
        before = iota(by_rows, -self.length)
        earlier = (building.gather(each, before, axis, "in range") for each in suffixes)
        seen, length = building.reshape(self._seen(shape[axis]), by_rows), iota((), self.length)
        joining = _Joining(accumulator, tuple(map(name_of, dtypes)), self.groups.covers)
        results = mapped(joining, seen, length, *earlier, *prefixes, *options)
        return [building.broadcast(each, shape) for each in results]

    def within_blocks(
        self, label: Label, operator: Monoid, fields: Sequence[Node], walk: Walk
    ) -> Sequence[Node]:
        dtypes, blocks = map(np.dtype, operator.fields), self._blocks(fields[0].shape[self.axis])
        statistic = _of_fields(operator)
        return building.scan(label, statistic, (*fields,), (*dtypes,), self.axis, walk, blocks)

    def _seen(self, rows: int) -> Node:
        """Each row's place in its segment, from 1, but at most one more than the window."""
        is_inside, begin = building.spread(Label("windows"), (self.begins,), self.groups, 0, rows)
        seen = elementwise(_rows_seen, is_inside, iota((rows,)), begin, iota((), self.length))
        dtype = next(each for each in ("u1", "u2", "u4", "i8") if self.length < np.iinfo(each).max)
        return building.in_memory(building.astype(seen, np.dtype(dtype)))

    def _blocks(self, rows: int) -> Groups:
        """The number of blocks must be known beforehand, so it is a bound, and some are empty."""
        length, segments = iota((), self.length), self.groups.segments
        counts = elementwise(_blocks_in, self.begins, self.ends, length)
        walk, most = Walk(include_initial=True), segments + rows // self.length
        (firsts,) = building.scan(Label("cumsum"), SUM, (counts,), (INT64,), 0, walk)
        own_firsts = building.take(firsts, iota((segments,)), 0, "in range")
        origins = elementwise(_origin, self.begins, own_firsts, length)
        of_segments = Groups(segments, firsts, covers=False)
        spread = building.spread(Label("blocks"), (origins,), of_segments, 0, most + 1)
        edges = elementwise(_edge, *spread, iota((most + 1,)), length, iota((), rows))
        return Groups(most, edges, covers=self.groups.covers)


def _rows_seen(is_inside: Value, row: Value, begin: Value, length: Value) -> Value:
    return where(is_inside, np.minimum(row - begin, length) + 1, 0)


def _blocks_in(begin: Value, end: Value, length: Value) -> Value:
    return cast((np.maximum(end - begin, 0) + length - 1) // length, "int64")


def _origin(begin: Value, first_block: Value, length: Value) -> Value:
    """Where block 0 would start, if all the blocks before the segment's own were whole."""
    return cast(begin - first_block * length, "int64")


def _edge(is_used: Value, origin: Value, block: Value, length: Value, rows: Value) -> Value:
    return where(is_used, origin + block * length, rows)


@functools.lru_cache(256)
def _of_fields(operator: Monoid) -> Statistic:
    """It takes and gives the operator's own fields. Its name chooses its derivative."""
    ufuncs, name = {*operator.field_ufuncs}, "own"
    if ufuncs == {"add"} or (len(operator.fields) == 1 and ufuncs < {"minimum", "maximum"}):
        name = {"add": "sum", "minimum": "min", "maximum": "max"}[str(ufuncs.pop())]
    # A skipped element is the identity, so no kernel may assume that each one holds something.
    plain = replace(operator, unflagged=None)
    return replace(fixed(Accumulator.by_casting(plain, operator.fields)), name=name)


@dataclass(frozen=True)
class _Entering:
    accumulator: Accumulator

    def __call__(self, *element: Value) -> list[Value]:
        return self.accumulator.entered(element)


@dataclass(frozen=True)
class _Joining:
    """From a suffix's fields, a prefix's fields and the options: the window's results."""

    accumulator: Accumulator
    dtypes: tuple[str, ...]
    covers: bool

    def __call__(self, seen: Value, length: Value, *given: Value) -> list[Value]:
        operator, count = self.accumulator.operator, len(self.accumulator.operator.fields)
        suffix, prefix, options = given[:count], given[count : 2 * count], given[2 * count :]
        identity, length = inline(operator.identity), cast(length, seen.type)
        suffix = tuple(where(seen > length, *pair) for pair in zip(suffix, identity, strict=True))
        totals = inline(operator.combine, *suffix, *prefix)
        if not self.covers:
            totals = [where(seen != 0, *pair) for pair in zip(totals, identity, strict=True)]
        rows = where(seen > length, length, seen)
        results = inline(self.accumulator.leave, *totals, rows, *options)
        return [*map(cast, results, self.dtypes)]
