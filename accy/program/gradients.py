"""Differentiates a program backwards, with a rule for each kind of node.

A gradient is more nodes, so it is fused like any program, and can be differentiated again. Two
things hold throughout. A result whose cotangent is zero contributes nothing, even if it is infinite
or NaN. A cotangent is at least float32, and is rounded once, when it reaches an input.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from accy.expressions.dtypes import part_of
from accy.expressions.tracing import Value, cast, where
from accy.expressions.translation import Cast
from accy.primitives.sort.sort import Sort
from accy.program import building
from accy.program.building import INT64, elementwise
from accy.program.derivatives.formulas import Cotangents, of_elementwise, working_dtype
from accy.program.derivatives.overlaps import is_in_own_order, sorted_groups
from accy.program.derivatives.reductions import of_reduction, of_softmax
from accy.program.derivatives.rows import Rows, or_zero
from accy.program.derivatives.scans import of_scan
from accy.program.nodes import (
    Elementwise,
    Field,
    Gather,
    Iota,
    Label,
    Launch,
    Node,
    Pair,
    Permute,
    Reduce,
    Reinterpret,
    Reshape,
    Scan,
    Spread,
    Work,
    in_order,
)
from accy.program.placing import distinct, is_distinct, is_placing, placed
from accy.program.rewriting import Merging, Surrogate, rewritten, surrogate
from accy.runtime.launching import Layout, Shape
from accy.statistics.exponentials import share_or_zero
from accy.statistics.folds import SUM

_REAL, _IMAGINARY = range(2)


def gradients(
    results: Sequence[Node], cotangents: Sequence[Node], inputs: Sequence[Node]
) -> list[Node]:
    """The cotangents of the inputs, which may be any nodes, from those of the results.

    A complex cotangent holds the cotangents of a real part and of an imaginary part. Segments must
    not overlap; see `derivatives.overlaps`. Pass the new nodes through `without_surrogates` before
    they are lowered.
    """
    results = rewritten(results, lambda _, node: _with_floats_for_bits(node))
    backwards = _Backwards(in_order(results, inputs.__contains__), inputs)
    for result, g in zip(results, cotangents, strict=True):
        parts = building.real_and_imaginary(g) if g.dtype.kind == "c" else [g]
        for part, own in enumerate(parts):
            backwards.add(result, own, part)
    backwards.run()
    return [*map(backwards.rounded, inputs)]


def tangents(results: Sequence[Node], inputs: Sequence[Node], given: Sequence[Node]) -> list[Node]:
    """The results' tangents, from those that are given for the inputs.

    A gradient is linear in its cotangents, so its own gradient by them is the forward derivative.
    """
    ones = [_ones_like(each, tag) for tag, each in enumerate(results, 1)]
    return gradients(gradients(results, ones, inputs), given, ones)


def _ones_like(node: Node, tag: int) -> Node:
    """A node that no other equals, and that no builder sees through, so a gradient can reach it."""
    one = building.converted(building.literal(1, INT64), node.dtype)
    return surrogate(building.copy(one, node.shape, tag))


class _Backwards:
    """Every cotangent in it is real. A complex node has one for each part."""

    def __init__(self, nodes: Sequence[Node], inputs: Sequence[Node]) -> None:
        self._nodes, self._inputs, self._varying = nodes, {*inputs}, {*inputs}
        self._fields: dict[tuple[Node, int], Node] = {}
        self._found: dict[tuple[Node, int], Node] = {}
        for node in nodes:
            if not self._varying.isdisjoint(node.operands):
                self._varying.add(node)
            if type(node) is Field:
                self._fields[node.operands[0], node.position] = node

    def add(self, node: Node, g: Node, part: int = _REAL) -> None:
        """g has the shape that the node was broadcast to."""
        if node not in self._varying or node.dtype.kind not in ("fc", "c")[part]:
            return
        if node.size == 0 or g.size == 0:
            return
        if type(node) is Field:  # Equal fields may be two nodes.
            node = self._fields[node.operands[0], node.position]
        g, known = _summed_to(g, node), self._found.get((node, part))
        self._found[node, part] = elementwise(_added, known, g) if known else g

    def run(self) -> None:
        for node in reversed(self._nodes):
            for part in () if node in self._inputs else (_REAL, _IMAGINARY):
                if isinstance(node, Work):
                    self._through_work(node, part)
                elif (g := self._found.get((node, part))) and type(node) is not Field:
                    self._through(node, g, part)

    def rounded(self, node: Node) -> Node:
        dtype = part_of(node.dtype)
        real, imaginary = (
            building.astype(self._found_or_zero(node, part), dtype) for part in (_REAL, _IMAGINARY)
        )
        return building.pair(real, imaginary, node.dtype) if node.dtype.kind == "c" else real

    def _found_or_zero(self, node: Node, part: int) -> Node:
        zero = building.literal(0, working_dtype(node))
        return self._found.get((node, part)) or building.broadcast(zero, node.shape)

    def _through(self, node: Node, g: Node, part: int) -> None:
        if type(node) is Pair:
            self.add(node.operands[part], g)
        elif type(node) is Reinterpret:
            self._through_parts(node, g, part)
        else:
            for operand, own in _of_step(node, g):
                self.add(operand, own, part)

    def _through_parts(self, node: Reinterpret, g: Node, part: int) -> None:
        """Between complex numbers and an axis of their two parts."""
        (operand,) = node.operands
        if "c" not in (node.dtype.kind, operand.dtype.kind) or operand.dtype.kind not in "fc":
            raise NotImplementedError(
                f"a view of {operand.dtype} as {node.dtype} has no derivative"
            )
        if node.dtype.kind == "c":
            is_own = elementwise(np.equal, building.iota((2,)), building.literal(part, INT64))
            self.add(operand, elementwise(or_zero, is_own, building.reshape(g, (*g.shape, 1))))
            return
        for k in (_REAL, _IMAGINARY):
            own = building.sliced(g, len(operand.shape), range(k, k + 1))
            self.add(operand, building.reshape(own, operand.shape), k)

    def _through_work(self, work: Work, part: int) -> None:
        results = [self._fields.get((work, k)) or _field(work, k) for k in range(len(work.layouts))]
        if not any((each, part) in self._found for each in results):
            return
        g = [self._found_or_zero(each, part) for each in results]
        for operand, own in _of_work(work, results, g, self._inputs):
            self.add(operand, own, part)


def _of_step(node: Node, g: Node) -> Cotangents:
    """A move or a cast treats a complex number's two parts alike."""
    operand = node.operands[-1]
    match node:
        case Surrogate():
            return [(each, g) for each in node.operands[1:]]
        case Reshape():
            return [(operand, building.reshape(g, operand.shape))]
        case Permute():
            return [(operand, building.permute(g, tuple(np.argsort(node.axes).tolist())))]
        case Gather():
            return [(operand, _scattered(node, g))]
        case Elementwise() if building.only_rearranges(node) or isinstance(node.function, Cast):
            return [(operand, g)]
        case Elementwise() if node.function is share_or_zero:
            return [(node.operands[0], _of_shares(node, g))]
        case Elementwise() if all(each.dtype.kind != "c" for each in (node, *node.operands)):
            return [
                (each, building.broadcast(own, node.shape)) for each, own in of_elementwise(node, g)
            ]
    raise NotImplementedError("this arithmetic on complex numbers has no derivative")


def _of_work(work: Work, results: list[Node], g: list[Node], inputs: set[Node]) -> Cotangents:
    match work:
        case Reduce():
            return of_reduction(work, results, g, is_stored=work.elements[0] in inputs)
        case Scan():
            return of_scan(work, results, g)
        case Spread():
            rows = Rows(work.shape, work.axis, work.groups)
            pairs = zip(work.tables, g[1:], strict=True)
            return [(table, rows.sum(_widened(own, table))) for table, own in pairs]
        case Launch() if isinstance(work.primitive, Sort):
            return [(work.operands[0], _unsorted(work, work.primitive, g[0]))]
        case Launch() if is_placing(work):
            return [(work.named["x"], building.take(g[0], work.named["places"], 0, "in range"))]
        case Launch() if is_in_own_order(work):
            return [_in_sorted_order(work, g[0])]
    raise NotImplementedError(f"{work.label.operation} has no derivative")


def _summed_to(g: Node, node: Node) -> Node:
    extra = len(g.shape) - len(node.shape)
    axes = tuple(
        k for k, n in enumerate(g.shape) if n != 1 and (k < extra or node.shape[k - extra] == 1)
    )
    if axes:
        g = _widened(g, node)
        (g,) = building.reduce(Label("sum_in_a_gradient"), SUM, (g,), (g.dtype,), axes)
    return building.reshape(g, node.shape)


def _widened(g: Node, node: Node) -> Node:
    """The cotangent, in a dtype at least as wide as the node's, so that its sums fit."""
    return building.astype(g, working_dtype(g, node))


def _added(a: Value, b: Value) -> Value:
    total: Value = cast(a, np.promote_types(a.dtype, np.float32).name) + b
    return total


def _scattered(gather: Gather, g: Node) -> Node:
    """The sum of the cotangents of each element's copies."""
    (index, array), axis = gather.operands, gather.axis
    extent, shape = array.shape[axis], building.resized(g.shape, axis, array.shape[axis])
    may_be_a_slice = gather.treatment == "in range" and index.shape[axis] != 1
    if may_be_a_slice and type(index) is Iota and abs(index.step) == 1:
        along = building.along(axis, extent, len(shape))
        place = building.iota(along, -index.start * index.step, index.step)
        taken = building.gather(g, place, axis, "in range")
        return elementwise(or_zero, building.is_below(place, g.shape[axis]), taken)
    if gather.treatment != "in range":
        treat = _wrapped if gather.treatment == "wrap" else _clipped
        index = elementwise(treat, index, building.iota((), extent))
    merging, rows = _rows_by(index, axis, extent, g.shape)
    if is_distinct(index) and rows.groups and rows.groups.ids:
        flat = building.reshape(g, (g.size,)), building.astype(rows.groups.ids, INT64)
        return building.reshape(placed(*flat, array.size), shape)
    return merging.parted(rows.sum(merging.merged(_widened(g, array), g.shape)), shape)


def _rows_by(ids: Node, axis: int, segments: int, shape: Shape) -> tuple[Merging, Rows]:
    merging = Merging.of_ids(ids, axis)
    groups = merging.groups(ids, axis, segments, covers=False)
    return merging, Rows(merging.merged(ids, shape).shape, merging.axis, groups)


def _wrapped(index: Value, extent: Value) -> Value:
    return where(index < 0, cast(index, "int64") + extent, cast(index, "int64"))


def _clipped(index: Value, extent: Value) -> Value:
    return where(index < 0, 0, where(index < extent, cast(index, "int64"), extent - 1))


def _of_shares(shares: Node, g: Node) -> Node:
    """A softmax is differentiated whole, as the terms of its steps would cancel."""
    peaks = shares.operands[2]
    if type(peaks) is Gather:
        ids, table = peaks.operands
        merging, rows = _rows_by(ids, peaks.axis, table.shape[peaks.axis], g.shape)
        merged = (merging.merged(each, g.shape) for each in (shares, g))
        return merging.parted(of_softmax(rows, *merged), g.shape)
    (work,) = peaks.operands
    assert type(work) is Spread
    return of_softmax(Rows(g.shape, work.axis, work.groups), shares, g)


def _unsorted(work: Launch, sort: Sort, g: Node) -> Node:
    """A sort's values are a gather by its indices, along the lines that it sorts."""
    primitive, layout = (
        replace(sort, gives_values=False, gives_indices=True),
        Layout(g.shape, INT64),
    )
    (order,) = building.launch(primitive, work.sizes, work.operands, (layout,), work.label)
    sizes = dict(work.sizes)
    lines = (
        building.reshape(e, (sizes["lines"], sizes["rows"])) for e in (work.operands[0], order, g)
    )
    x, order, own = lines
    gather = building.gather(x, distinct(order), 1, "in range")
    assert type(gather) is Gather
    return building.reshape(_scattered(gather, own), g.shape)


def _in_sorted_order(work: Launch, g: Node) -> tuple[Node, Node]:
    """The forward pass moved row `r` of a segment sort to `order[r]`, so this gathers it back."""
    sizes, groups = dict(work.sizes), sorted_groups(work)
    shape = sizes["outer"], sizes["rows"], sizes["inner"]
    own = building.reshape(g, shape)
    own = building.take(own, groups.order, 1, "in range") if groups.order else own
    rows = Rows(shape, 1, groups._replace(order=None))
    return work.named["x"], building.reshape(rows.kept(own), g.shape)


def _with_floats_for_bits(node: Node) -> Node:
    """A spread that only moves floats takes their bits, through which nothing would flow."""
    field = node.operands[0] if type(node) is Reinterpret else None
    if type(field) is not Field or type(work := field.operands[0]) is not Spread:
        return node
    table = building.reinterpret(work.tables[field.position - 1], node.dtype)
    return building.spread(work.label, (table,), work.groups, work.axis, work.shape[work.axis])[1]


@lru_cache(512)
def _field(work: Work, position: int) -> Node:
    """One that the program has not read."""
    return Field(*work.layouts[position], (work,), position)
