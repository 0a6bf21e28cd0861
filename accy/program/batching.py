"""Gives a program a leading batch axis, with a rule for each kind of node."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import numpy as np

from accy.expressions.tracing import Value, where
from accy.primitives.sort.segmented import LineSort
from accy.primitives.sort.sort import Sort
from accy.program import building
from accy.program.checks import Check, NotNegative, Offsets
from accy.program.derivatives.overlaps import is_in_own_order
from accy.program.nodes import (
    Accumulate,
    Elementwise,
    Field,
    Gather,
    Groups,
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
from accy.program.placing import is_placing, placed
from accy.program.rewriting import Merging, Surrogate, surrogate
from accy.runtime.launching import Layout, Shape


def batched(roots: Sequence[Node], inputs: Mapping[Node, Node]) -> list[Node]:
    """The roots, for a batch of examples.

    `inputs` maps the node of one example to the node of its batch, which has a leading axis.
    A root that is the same for every example is broadcast.
    """
    batch = _Batch(inputs)
    for node in in_order(roots, inputs.__contains__):
        if node not in inputs and any(map(batch.has, node.operands)):
            batch.add(node)
    return [batch.whole(each, each.shape) for each in roots]


def batched_checks(check: Check, inputs: Mapping[Node, Node]) -> list[Check]:
    """The same rule, for the elements of all the examples."""
    if inputs.keys().isdisjoint(in_order([check.node])):
        return [check]
    (node,) = batched([check.node], inputs)
    if type(check.rule) is not Offsets:
        return [check._replace(node=building.reshape(node, (node.size,)))]
    rows, (size, edges) = check.rule.rows, node.shape
    ends = (building.sliced(node, 1, range(k, k + 1)) for k in (0, edges - 1))
    verdicts = building.elementwise(_negative_unless_ends, *ends, building.iota((), rows))
    message = f"each example's offsets must start at 0, and end at len(x) = {rows}"
    return [
        check._replace(node=verdicts, rule=NotNegative(message)),
        check._replace(node=_end_to_end(node, rows), rule=Offsets(size * rows)),
    ]


def _negative_unless_ends(first: Value, last: Value, rows: Value) -> Value:
    return where((first == 0) & (last == rows), rows, -1)


def _end_to_end(offsets: Node, rows: int) -> Node:
    """From each example's offsets, those of all the examples' rows in turn."""
    size, segments = offsets.shape[0], offsets.shape[1] - 1
    edge = building.iota((size * segments + 1,))
    example = building.elementwise(np.floor_divide, edge, building.iota((), segments))
    flat = building.reshape(building.astype(offsets, building.INT64), (offsets.size,))
    own = building.take(flat, building.elementwise(np.add, edge, example), 0, "clip")
    return building.elementwise(
        _shifted, own, example, building.iota((), size), building.iota((), rows)
    )


def _shifted(offset: Value, example: Value, size: Value, rows: Value) -> Value:
    shifted: Value = where(example < size, offset, 0) + example * rows
    return shifted


class _Batch:
    def __init__(self, inputs: Mapping[Node, Node]) -> None:
        self._size = next(iter(inputs.values())).shape[0]
        self._made = {node: [own] for node, own in inputs.items()}  # A work has several results.

    def has(self, node: Node | None) -> bool:
        return node in self._made

    def add(self, node: Node) -> None:
        self._made[node] = [*self._of_work(node)] if isinstance(node, Work) else [self._of(node)]

    def lifted(self, node: Node, ndim: int) -> Node:
        """So that it broadcasts against a batch of examples that have so many axes."""
        shape = (1,) * (ndim - len(node.shape)) + node.shape
        if not self.has(node):
            return building.reshape(node, (1, *shape)) if node.shape else node
        return building.reshape(self._made[node][0], (self._size, *shape))

    def whole(self, node: Node, shape: Shape) -> Node:
        return building.broadcast(self.lifted(node, len(shape)), (self._size, *shape))

    def _of(self, node: Node) -> Node:
        operand, ndim = node.operands[-1], len(node.shape)
        match node:
            case Field():
                return self._made[operand][node.position]
            case Reshape():
                return building.reshape(self._made[operand][0], (self._size, *node.shape))
            case Permute():
                return building.permute(self._made[operand][0], (0, *(k + 1 for k in node.axes)))
            case Reinterpret():
                return building.reinterpret(self._made[operand][0], node.dtype)
            case Surrogate():
                return surrogate(*(self.whole(each, node.shape) for each in node.operands))
        operands = [self.lifted(each, ndim) for each in node.operands]
        match node:
            case Gather():
                return building.gather(operands[1], operands[0], node.axis + 1, node.treatment)
            case Pair():
                return building.pair(operands[0], operands[1], node.dtype)
            case Elementwise() if building.only_rearranges(node):
                return self.whole(operand, node.shape)
        assert type(node) is Elementwise
        return building.elementwise(node.function, *operands)

    def _of_work(self, work: Work) -> Sequence[Node]:
        if is_placing(work):
            return [self._of_placing(work)]
        if isinstance(work, Launch):
            return self._of_launch(work)
        assert isinstance(work, Accumulate | Spread)
        groups = work.groups
        if groups and (self.has(groups.order) or (self.has(groups.offsets) and not groups.covers)):
            raise NotImplementedError(
                "the examples of a batch must share their Segments, the offsets of a window, and "
                "offsets that are clipped; give each its own segment_ids, or loop over them"
            )
        if isinstance(work, Accumulate):
            return self._of_accumulation(work)
        shape, axis, rows = (
            building.resized(work.shape, work.axis, work.groups.segments),
            work.axis + 1,
            work.shape[work.axis],
        )
        tables = tuple(self.whole(each, shape) for each in work.tables)
        if not self.has(work.groups.offsets):
            return building.spread(work.label, tables, work.groups, axis, rows)
        merging, groups = Merging(len(shape) + 1, (0, axis)), self._joined(work.groups, rows)
        tables = tuple(merging.merged(each, each.shape) for each in tables)
        results = building.spread(work.label, tables, groups, 0, self._size * rows)
        return [merging.parted(each, (self._size, *work.shape)) for each in results]

    def _joined(self, groups: Groups, rows: int) -> Groups:
        assert groups.offsets
        return Groups(
            self._size * groups.segments, _end_to_end(self._made[groups.offsets][0], rows)
        )

    def _of_accumulation(self, work: Accumulate) -> Sequence[Node]:
        assert isinstance(work, Reduce | Scan)
        axes = tuple(k + 1 for k in ([work.axis] if isinstance(work, Scan) else work.axes))
        elements = [self.whole(each, work.extents) for each in work.elements]
        further = work.starts if isinstance(work, Scan) else work.options
        further = tuple(self.lifted(each, len(work.shape)) for each in further)
        groups, merging, shape = work.groups, None, (self._size, *work.shape)
        extents = elements[0].shape
        if groups and groups.ids and self.has(groups.ids):  # Each example gets segments of its own.
            (axis,) = axes
            along = building.along(axis - 1, extents[axis], len(work.extents))
            ids = building.reshape(self._made[groups.ids][0], (self._size, *along))
            merging = Merging.of_ids(ids, axis)
            groups = merging.groups(ids, axis, groups.segments, covers=False)
        elif groups and self.has(groups.offsets):
            merging = Merging(len(extents), (0, *axes))
            groups = self._joined(groups, extents[axes[0]])
        if merging:
            axes = (merging.axis,)
            elements = [merging.merged(each, extents) for each in elements]
            further = tuple(merging.merged(each, shape) if each.shape else each for each in further)
        given = work.label, work.statistic, tuple(elements), tuple(e.dtype for e in work.layouts)
        if isinstance(work, Scan):
            results = building.scan(*given, axes[0], work.walk, groups, further)
        else:
            results = building.reduce(*given, axes, groups, further)
        return [merging.parted(each, shape) for each in results] if merging else results

    def _of_placing(self, work: Launch) -> Node:
        x, places = (self.whole(work.named[k], work.named[k].shape) for k in ("x", "places"))
        flat = Merging(2, (0, 1)).groups(places, 1, work.size, covers=True)
        assert flat.ids
        made = placed(building.reshape(x, (x.size,)), flat.ids, self._size * work.size)
        return building.reshape(made, (self._size, work.size))

    def _of_launch(self, work: Launch) -> Sequence[Node]:
        """A primitive that works on lines just has more of them."""
        primitive, sizes = work.primitive, dict(work.sizes)
        own = {name for name, each in work.named.items() if self.has(each)}
        if own != {"x"} or not (isinstance(primitive, Sort) or is_in_own_order(work)):
            raise NotImplementedError(f"{work.label.operation} takes no batch of these arguments")
        sizes = {name: n * self._size if name in _BY_LINES else n for name, n in sizes.items()}
        if type(primitive) is Sort:
            primitive = LineSort(*astuple(primitive))
        operands = tuple(self._made.get(each, [each])[0] for each in work.operands)
        layouts = tuple(Layout((self._size, *shape), dtype) for shape, dtype in work.layouts)
        return building.launch(primitive, (*sizes.items(),), operands, layouts, work.label)


_BY_LINES = ("lines", "outer", "count")
