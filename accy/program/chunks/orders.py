"""Rewrites work on rows that are not in their segments' order, since a chunk is a run of rows."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from accy.program import building
from accy.program.building import INT64
from accy.program.derivatives.overlaps import is_in_own_order
from accy.program.nodes import Groups, Iota, Launch, Narrowed, Node, Reduce, Scan, Spread
from accy.runtime.arrays import Integers


@dataclass(eq=False, slots=True)
class FromOrder(Node):
    """An integer for each row, which the host works out from an order and any offsets."""

    function: Callable[..., Integers]


def without_order(work: Node) -> Sequence[Node] | None:
    """The same results by ids, or by gathers around work in order; or None, if it has no order."""
    if is_a_permutation(work):
        return [_permuted_by(work)]
    if not (isinstance(work, Reduce | Scan | Spread) and work.groups and work.groups.order):
        return None
    groups, order = work.groups, work.groups.order
    dtypes = tuple(each.dtype for each in work.layouts)
    if isinstance(work, Scan):
        given = work.label, work.statistic, sorted_elements(work), dtypes, work.axis, work.walk
        prefixes = building.scan(*given, groups._replace(order=None))
        return [_in_own_order(each, order, work.axis) for each in prefixes]
    ids = _from_order(ids_in_order, order, *groups.nodes[:1])
    by_ids = Groups(groups.segments, ids=ids, covers=False)
    if isinstance(work, Reduce):
        reduced = work.label, work.statistic, work.elements, dtypes, work.axes
        return building.reduce(*reduced, by_ids, work.options)
    spread = building.spread(work.label, work.tables, by_ids, work.axis, order.size)
    return [building.broadcast(each, work.shape) for each in spread]


def is_a_permutation(work: Node) -> TypeGuard[Launch]:
    """Whether it only puts all the rows back in their own order."""
    return is_in_own_order(work) and type(work.named["offsets"]) is Iota and "order" in work.named


def sorted_elements(scan: Scan) -> tuple[Node, ...]:
    """One that is broadcast along the axis stays as it is."""
    if not (order := scan.groups and scan.groups.order):
        return scan.elements

    def in_order(element: Node) -> Node:
        axis = scan.axis - len(scan.extents) + len(element.shape)
        is_broadcast = axis < 0 or element.shape[axis] == 1
        return element if is_broadcast else building.take(element, order, axis, "in range")

    return tuple(map(in_order, scan.elements))


def ids_in_order(order: Integers, offsets: Integers) -> Integers:
    """Each row's segment, or -1."""
    ids, ends = np.full(order.size, -1), offsets.astype(np.int64)
    counts = ends[1:] - ends[:-1]
    ids[order[: counts.sum()]] = np.arange(counts.size).repeat(counts)
    return ids


def _permuted_by(work: Launch) -> Node:
    x, order, sizes = work.named["x"], work.named["order"], dict(work.sizes)
    lines = [(math.prod(x.shape[:axis]), extent) for axis, extent in enumerate(x.shape)]
    given = order.operands[0] if type(order) is Narrowed else order
    return _in_own_order(x, given, lines.index((sizes["outer"], sizes["rows"])))


def _inverse(order: Integers) -> Integers:
    places = np.empty(order.size, np.int64)
    places[order] = np.arange(order.size)
    return places


def _in_own_order(node: Node, order: Node, axis: int) -> Node:
    return building.take(node, _from_order(_inverse, order), axis, "in range")


@functools.lru_cache(64)
def _from_order(function: Callable[..., Integers], order: Node, *offsets: Node) -> Node:
    return FromOrder(order.shape, INT64, (order, *offsets), function)
