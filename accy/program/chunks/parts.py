"""A chunk's part of each host array that it reads."""

from collections.abc import Callable

import numpy as np

from accy.program.chunks.loads import Leaf, Region, counted_by, is_a_slice, takes_slices
from accy.program.nodes import Gather, Node
from accy.runtime.arrays import HostArray, Integers

Key = tuple[slice | Integers, ...]  # It selects a part of a host array.


def is_gathered_on_device(room: int, gather: Gather) -> bool:
    """False if the source is larger than a chunk, and the host can gather from it."""
    return gather.operands[1].size <= room or not takes_slices(gather)


def read_for(leaf: Leaf) -> list[Node]:
    """The arrays that its parts are taken from. One that the host gathers is never made whole."""
    node = leaf.node
    if type(node) is not Gather or is_a_slice(node) or not takes_slices(node):
        return [node]
    if leaf.whole_axis is not None:
        return [node]
    return [*node.operands[1 if counted_by(node) else 0 :]]


def part_for(leaf: Leaf, region: Region, array_of: Callable[[Node], HostArray]) -> HostArray:
    node = leaf.node
    if type(node) is not Gather or read_for(leaf) == [node]:
        return _part(array_of(node), region, leaf.whole_axis)
    (index, array), axis = node.operands, node.axis - len(node.shape)
    table = _part(array_of(array), region, axis)
    if taken := counted_by(node):
        own = taken if len(taken) == 1 else taken[region[axis].start : region[axis].stop]
        places = np.arange(own.start, own.stop, own.step)
    else:
        places = _part(array_of(index), region).reshape(-1)
    if node.treatment != "wrap":
        places = places.clip(0, min(table.shape[axis] - 1, np.iinfo(places.dtype).max))
    key: Key = *[slice(None)] * node.axis, places
    return table[key]


def _part(array: HostArray, region: Region, whole_axis: int | None = None) -> HostArray:
    key = [slice(each.start, each.stop) for each in region[len(region) - array.ndim :]]
    for axis in range(-array.ndim, 0):
        if array.shape[axis] == 1 or axis == whole_axis:
            key[axis] = slice(None)
    return array[tuple(key)] if key else array
