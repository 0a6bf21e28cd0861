"""Offsets that decrease put a row in several segments, and every derivative takes it to be in one.

A reduction can still be differentiated, as that of copies of its rows, one for each segment.
"""

from typing import TypeGuard

import numpy as np

from accy.program import building
from accy.program.building import BOOL, INT64, elementwise
from accy.program.checks import greatest
from accy.program.derivatives.rows import Rows
from accy.program.nodes import Groups, Label, Launch, Node, Reduce, Scan, Spread, Walk
from accy.statistics.folds import SUM


def decreases(node: Node) -> Node | None:
    """A bool with no axes; or None, if the node has no offsets that might."""
    if isinstance(node, Reduce) and node.groups:
        groups, rows = node.groups, node.extents[node.axes[0]]
    elif isinstance(node, Scan | Spread) and node.groups:
        groups, rows = node.groups, node.shape[node.axis]
    elif is_in_own_order(node):
        rows, groups = dict(node.sizes)["rows"], sorted_groups(node)
    else:
        return None
    if groups.rising or groups.segments == 0:
        return None
    is_less = elementwise(np.less, _edges(groups, rows, 1), _edges(groups, rows, 0))
    return building.astype(greatest(building.astype(is_less, np.dtype(np.uint32))), BOOL)


def is_in_own_order(node: Node) -> TypeGuard[Launch]:
    """Whether it puts the rows of sorted segments back, with zeros for those in none."""
    return type(node) is Launch and node.primitive.operation == "in_own_order"


def sorted_groups(work: Launch) -> Groups:
    """Those of a node that `is_in_own_order`. Only ids give an order, and their offsets rise."""
    named = work.named
    given = dict(work.sizes)["segments"], named["offsets"], named.get("order")
    return Groups(*given, rising="order" in named, covers=False)


def count_of_copies(work: Reduce) -> Node:
    return Rows((work.shape[work.axes[0]],), 0, None).sum(_counts(work))


def on_copies(work: Reduce, copies: int) -> Node:
    """The same reduction, with offsets that rise."""
    assert work.groups
    (axis,), segments = work.axes, work.groups.segments
    walk = Walk(include_initial=True)
    (offsets,) = building.scan(Label("cumsum"), SUM, (_counts(work),), (INT64,), 0, walk)
    groups = Groups(segments, offsets)
    starts = _edges(work.groups, work.extents[axis], 0), _edges(groups, copies, 0)
    shifts = Rows((copies,), 0, groups).spread(elementwise(np.subtract, *starts))
    copied = elementwise(np.add, shifts, building.iota((copies,)))
    whole = (building.broadcast(each, work.extents) for each in work.elements)
    elements = tuple(building.take(each, copied, axis, "in range") for each in whole)
    dtypes = tuple(each.dtype for each in work.layouts)
    given = work.label, work.statistic, elements, dtypes, work.axes, groups, work.options
    return building.reduce(*given)[0].operands[0]


def _counts(work: Reduce) -> Node:
    return Rows((work.extents[work.axes[0]],), 0, work.groups).counts()


def _edges(groups: Groups, rows: int, first: int) -> Node:
    """The segments' starts, or from 1 on their ends, within the rows."""
    assert groups.offsets
    edges = building.take(groups.offsets, building.iota((groups.segments,), first), 0, "in range")
    above = elementwise(np.maximum, building.astype(edges, INT64), building.literal(0, INT64))
    return elementwise(np.minimum, above, building.iota((), rows))
