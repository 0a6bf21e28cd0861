"""The rows of a reduction or a scan, with the passes over them that derivatives are made of."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from accy.expressions.derivatives import times
from accy.expressions.dtypes import Dtype, name_of
from accy.expressions.tracing import Value, cast, where
from accy.primitives.tiles import tag
from accy.program import building
from accy.program.building import INT64, elementwise
from accy.program.derivatives.formulas import mapped
from accy.program.nodes import Groups, Label, Node, Walk
from accy.program.rewriting import id_or_none
from accy.runtime.launching import Shape
from accy.statistics.adjoints import affine, matrix_times
from accy.statistics.folds import COUNT, SUM
from accy.statistics.masks import masked
from accy.statistics.statistic import Statistic

_UINT32 = np.dtype(np.uint32)


class Rows(NamedTuple):
    """A table has the rows' shape, but for one slice of the axis for each segment."""

    shape: Shape
    axis: int
    groups: Groups | None  # None if the whole axis is one segment.
    walk: Walk = Walk()  # That of the scan, if they are a scan's.
    mask: Node | None = None  # The rows that a reduction takes, if it skips some.

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    def reduce(
        self, statistic: Statistic, *elements: Node, dtypes: Sequence[Dtype] = ()
    ) -> list[Node]:
        """Tables, by default one in the first element's dtype."""
        if self.mask:
            statistic, elements = masked(statistic), (*elements, self.mask)
        given = self._pass(statistic, elements, dtypes)
        tables = building.reduce(*given, (self.axis,), self._checked_groups)
        shape = building.resized(self.shape, self.axis, self.groups.segments if self.groups else 1)
        return [building.reshape(each, shape) for each in tables]

    def sum(self, element: Node) -> Node:
        return self.reduce(SUM, element)[0]

    def scan_before(
        self,
        statistic: Statistic,
        *elements: Node,
        dtypes: Sequence[Dtype] = (),
        starts: Sequence[Node] = (),
    ) -> list[Node]:
        """The state that comes before each row."""
        walk, given = Walk(True, self.walk.reverse), self._pass(statistic, elements, dtypes)
        return [*building.scan(*given, self.axis, walk, self._checked_groups, tuple(starts))]

    @property
    def backwards(self) -> "Rows":
        return self._replace(walk=self.walk._replace(reverse=not self.walk.reverse))

    def spread(self, table: Node) -> Node:
        """Each row's slice of a table. It is a gather, and so is never stored."""
        if self.groups is None:
            return table
        return building.gather(table, self._ids, self.axis, "in range")

    def spread_once(self, *tables: Node) -> list[Node]:
        """As `kept(spread(table))`, for rows that are stored anyway. Those in order need no ids."""
        if self.mask or self.groups is None or self.groups.offsets is None or self.groups.order:
            return [self.kept(self.spread(each)) for each in tables]
        label = Label("spread", tag(name_of(tables[0].dtype)))
        is_inside, *rows = building.spread(label, tables, self.groups, self.axis, self.length)
        return rows if self.groups.covers else [elementwise(or_zero, is_inside, e) for e in rows]

    def kept(self, node: Node) -> Node:
        """With zeros for the rows that are skipped, or are in no segment."""
        node = elementwise(or_zero, self.mask, node) if self.mask else node
        if self.groups is None or self.groups.covers:
            return node
        return elementwise(or_zero, building.is_below(self._ids, self.groups.segments), node)

    def counts(self) -> Node:
        """They broadcast against a table."""
        if self.mask:
            return self.reduce(COUNT, building.literal(1, INT64))[0]
        if (groups := self.groups) is None:
            return building.iota((), self.length)
        if groups.offsets is None:
            (counts,) = self._one_column.reduce(COUNT, building.literal(1, INT64))
        else:
            edges = (building.iota((groups.segments,), first) for first in range(2))
            ends = (building.take(groups.offsets, each, 0, "in range") for each in edges)
            counts = elementwise(_count, *ends, building.iota((), self.length))
        return self._along_axis(counts)

    def are_last(self) -> Node:
        """Whether each row ends its segment."""
        (later,) = self._one_column.backwards.scan_before(SUM, building.literal(1, INT64))
        return self._along_axis(elementwise(np.logical_not, later))

    def first(self, node: Node) -> Node:
        """The row that a scan along the whole axis starts at."""
        index = building.iota((1,) * len(self.shape), self.length - 1 if self.walk.reverse else 0)
        return building.gather(building.broadcast(node, self.shape), index, self.axis, "in range")

    def carried_back(
        self, slopes: Sequence[Node], g: Sequence[Node], *, is_scaled: bool = False
    ) -> tuple[list[Node], list[Node]]:
        """The whole cotangents of a scan's states: of that after each row, and of that before it.

        `g` are those of its results. `slopes` is a matrix, by rows, that takes the cotangent of
        the state after a row to that of the state before it.
        """
        is_exclusive, dtypes = self.walk.exclusive, [each.dtype for each in g]
        terms = g if is_exclusive else mapped(matrix_times, *slopes, *g)
        carrying = affine(len(g), is_scaled)
        after = self.backwards.scan_before(carrying, *slopes, *terms, dtypes=dtypes)
        after = after if is_exclusive else _added(after, g)
        before = mapped(matrix_times, *slopes, *after)
        return after, _added(before, g) if is_exclusive else before

    def _pass(
        self, statistic: Statistic, elements: Sequence[Node], dtypes: Sequence[Dtype]
    ) -> tuple[Label, Statistic, tuple[Node, ...], tuple[Dtype, ...]]:
        label = Label(f"{statistic.name}_in_a_gradient", tag(name_of(elements[0].dtype)))
        whole = building.broadcast(elements[0], self.shape), *elements[1:]
        return label, statistic, whole, tuple(dtypes) or (elements[0].dtype,)

    @property
    def _checked_groups(self) -> Groups | None:
        """A GPU waits to look for stray ids unless it may drop them, and they have been checked."""
        groups = self.groups
        return groups._replace(covers=False) if groups and groups.ids else groups

    @property
    def _one_column(self) -> "Rows":
        return self._replace(shape=(self.length,), axis=0)

    @property
    def _ids(self) -> Node:
        """That of a row in no segment is out of range."""
        assert self.groups
        if (ids := self.groups.ids) is None:
            segments = (building.astype(building.iota((self.groups.segments,)), _UINT32),)
            spread = building.spread(Label("ids"), segments, self.groups, 0, self.length)
            ids = spread[1] if self.groups.covers else elementwise(id_or_none, *spread)
        return self._along_axis(ids)

    def _along_axis(self, node: Node) -> Node:
        return building.reshape(node, building.along(self.axis, node.shape[0], len(self.shape)))


def product(a: Node, b: Node) -> Node:
    """A zero outweighs an infinity or a NaN, so that an unused result contributes nothing."""
    return elementwise(times, a, b)


def or_zero(is_kept: Value, value: Value) -> Value:
    return where(is_kept, value, 0)


def _added(these: Sequence[Node], those: Sequence[Node]) -> list[Node]:
    return [elementwise(np.add, *pair) for pair in zip(these, those, strict=True)]


def _count(begin: Value, end: Value, rows: Value) -> Value:
    first, last = (np.minimum(np.maximum(cast(each, "int64"), 0), rows) for each in (begin, end))
    return cast(np.maximum(last - first, 0), "int64")
