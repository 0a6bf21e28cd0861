"""Puts rows in the order of their segments and back, and finds where each segment lies."""

import functools

import numpy as np

from accy.arguments.axis import lines_of
from accy.expressions.access import NamedArray, Space, clip, index, size
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import Value, cast, constant, freeze, parameters, where
from accy.lazy.times import ticks_of
from accy.lazy.trace import active
from accy.operations.order.keys import Keys
from accy.operations.order.searching import places_in
from accy.primitives.map.map import Map
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.tiles import opaque
from accy.program import building
from accy.program.nodes import Groups, Label, Node

_AXES = ("outer", "rows", "inner")


def by_offsets(groups: Groups) -> Groups:
    """The same segments, as offsets and an order. Rows that are in no segment go last."""
    if groups.ids is None:
        return groups
    ids, order = Keys(compact_ids(groups)).sorted_along(0, "both", "sort")
    offsets = places_in(ids, building.astype(building.iota((groups.segments + 1,)), ids.dtype))
    return Groups(groups.segments, offsets, order, covers=groups.covers)


def compact_ids(groups: Groups) -> Node:
    """The ids as uint16 or uint32. One that is out of range becomes the number of segments."""
    assert groups.ids
    ids = building.elementwise(_id_or_limit, groups.ids, building.iota((), groups.segments))
    return building.astype(ids, id_dtype(groups.segments))


def id_dtype(segments: int) -> np.dtype[np.generic]:
    return np.dtype(np.uint16 if segments < 2**16 else np.uint32)


def _id_or_limit(id: Value, limit: Value) -> Value:
    id, limit = cast(id, "uint64"), cast(limit, "uint64")  # A negative id wraps.
    return where(id < limit, id, limit)


def bounds_of(groups: Groups, rows: int) -> tuple[Node, Node]:
    """Where each segment begins and ends among the sorted rows, as int64."""
    assert groups.offsets
    edges = building.elementwise(_clipped, groups.offsets, building.iota((), rows))
    begins, ends = (
        building.take(edges, building.iota((groups.segments,), first), 0, "in range")
        for first in range(2)
    )
    return begins, ends


def _clipped(offset: Value, rows: Value) -> Value:
    return where(offset < 0, 0, where(offset < rows, cast(offset, "int64"), rows))


def counts_of(groups: Groups, rows: int) -> Node:
    begins, ends = bounds_of(groups, rows)
    return building.elementwise(np.subtract, building.elementwise(np.maximum, begins, ends), begins)


def in_segment_order(node: Node, groups: Groups, axis: int) -> Node:
    """For a node that has the rows along the axis, or is broadcast along it."""
    if groups.order is None or node.shape[axis] != groups.order.size:
        return node
    return building.take(node, groups.order, axis, "in range")


def in_original_order(node: Node, groups: Groups, axis: int) -> Node:
    """The opposite of `in_segment_order`."""
    if groups.order is None:
        return node
    everything = Groups(1, building.iota((2,), 0, node.shape[axis]), groups.order)
    return building.reinterpret(put_back(ticks_of(node), everything, axis), node.dtype)


def put_back(y: Node, groups: Groups, axis: int) -> Node:
    """Puts each row back where the order took it from. A row in no segment gets zeros."""
    structure = [building.as_uploaded(each, active().on_cpu) for each in groups.nodes]
    primitive = _scattering(opaque(name_of(y.dtype)), *(name_of(each.dtype) for each in structure))
    sizes = dict(zip(_AXES, lines_of(y.shape, axis), strict=True))
    sizes |= {"segments": groups.segments, "edges": groups.segments + 1}
    named = dict(zip(("x", "offsets", "order"), (y, *structure), strict=False))
    operands = tuple(named[each.name] for each in primitive.operands)
    return building.launch(
        primitive, (*sizes.items(),), operands, (y.layout,), Label("in_own_order")
    )[0]


@functools.cache
def _scattering(dtype: str, offsets: str, order: str | None = None) -> Map:
    x, y = (NamedArray(name, dtype, _AXES) for name in "xy")
    edges = (offsets_array(offsets).read(edges=at) for at in (0, size("segments")))
    begin, end = (clip(edge, size("rows")) for edge in edges)
    kept = where((index("rows") >= begin) & (index("rows") < end), x.read(), constant(0, dtype))
    at = {"rows": NamedArray("order", order, ("rows",)).read()} if order else {}
    store = freeze([y.write(*parameters([dtype]), **at)])
    return Map("in_own_order", dtype, Space(_AXES[:2], _AXES[2:]), freeze([kept]), store)
