"""The best few of each line, without sorting it."""

import math
from typing import SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import lines_of, one_axis
from accy.arguments.placement import DeviceLike, accept_integer
from accy.expressions.dtypes import Dtype, extremes, name_of
from accy.expressions.tracing import Value, cast
from accy.lazy.accepting import first_array
from accy.lazy.folding import types_of
from accy.lazy.trace import active
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.order.keys import Keys, check_flag, check_ordered
from accy.primitives.sort.best import LONGEST_LINE, BestOfLines
from accy.primitives.tiles import tag
from accy.program import building
from accy.program.building import INT64
from accy.program.nodes import Groups, Node
from accy.program.placing import distinct
from accy.runtime.arrays import Array, HostArray
from accy.runtime.launching import Layout
from accy.statistics.folds import FMIN, MAX
from accy.tuning.key import bucket

_SHORTEST_BLOCK = 8  # With shorter ones, sorting the whole line costs little more.


def _answer(
    x: HostArray, k: int, axis: int = -1, largest: bool = True
) -> tuple[HostArray, HostArray]:
    indices = answers.stable_order(x, axis, largest).take(range(k), axis)
    return np.take_along_axis(x, indices, axis), indices


@operation(_answer, exports=False)
def top_k(
    x: ArrayLike,
    k: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    largest: bool = True,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> tuple[Array, Array]:
    """The first `k` of the stable sort along an axis, in that order, and their int64 indices.

    Parameters
    ----------
    x
        Real numbers. The results are on its device.
    k
        From 0 up to the length of the axis. If it is small, little of `x` is sorted.
    axis
        The axis to select along.
    largest
        Whether the sort descends. A NaN is greater than any number.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.top_k([3, 9, 4, 9], 3)
    (array([9, 9, 4]), array([1, 3, 2]))
    """
    x = first_array(x, device, schedule)
    check_ordered(x)
    check_flag(largest, "largest")
    along = one_axis(axis, x.ndim, "top_k")
    outer, length, inner = lines_of(x.shape, along)
    count = _accept_k(k, length)
    lines = x.reshape(outer, length, inner).transpose(0, 2, 1) if inner != 1 else x
    keys = Keys(building.reshape(lines._node, (outer * inner, length)), bool(largest))
    has_blocks = type(length * count) is int and outer * inner != 0  # Symbols give only shapes.
    # This length of block leaves as many blocks to sort as elements in the best of them.
    block = bucket(math.isqrt(length // count)) if count and has_blocks else 0
    if block >= _SHORTEST_BLOCK and not _has_a_kernel(keys, count):
        rows = _rows_of_best_blocks(keys, count, block)
        # A line's last block is filled up with what comes last in the sort.
        worst = building.literal(_worst(x.dtype, keys.descending), x.dtype)
        elements = building.gather(keys.node, rows, 1, "in range")
        filled = building.elementwise(np.where, building.is_below(rows, length), elements, worst)
        indices = building.gather(
            rows, _first(keys._replace(node=filled), count, "top_k"), 1, "in range"
        )
    else:
        indices = _first(keys, count, "top_k", main=True)
    shape = building.resized(x.shape, along, count)
    found = x._with(indices).reshape(outer, inner, count)
    in_place = (found.transpose(0, 2, 1) if inner != 1 else found).reshape(shape)
    return x._with(building.gather(x._node, distinct(in_place._node), along, "in range")), in_place


def _accept_k(k: SupportsIndex, length: int) -> int:
    if not 0 <= (count := accept_integer(k, "k")) <= length and type(count) is int:
        raise ValueError(
            f"k is {k}, and the axis has {length:,} elements; pass max(0, min(k, {length}))"
        )
    return count


def _has_a_kernel(keys: Keys, count: int) -> bool:
    """Whether the CPU can find the best of each line in one pass."""
    lines, rows = keys.node.shape
    is_known = type(lines * rows * count) is int  # Symbols give only shapes.
    return active().on_cpu and is_known and count > 0 and rows <= LONGEST_LINE


def _first(keys: Keys, count: int, name: str, *, main: bool = False) -> Node:
    """The indices of the first so many of each line's sort."""
    if _has_a_kernel(keys, count):
        (lines, rows), dtype = keys.node.shape, name_of(keys.node.dtype)
        primitive = BestOfLines(name, tag(dtype), dtype, False, True, keys.descending)
        sizes = ("lines", lines), ("rows", rows), ("kept", count)
        label = active().label(tag(dtype), "any", name=name, main=main)
        return building.launch(
            primitive, sizes, (keys.node,), (Layout((lines, count), INT64),), label
        )[0]
    (order,) = keys.sorted_along(1, "indices", name, main=main)
    if count == order.shape[1]:
        return order
    return building.take(order, building.iota((count,)), 1, "in range")


def _rows_of_best_blocks(keys: Keys, count: int, block: int) -> Node:
    """For each line, the rows of the `count` blocks that have the best elements.

    A block that ranks ahead of an element's own holds one that the sort puts ahead of it, so the
    first k elements are in the first k blocks. They stay in their order, which breaks ties.
    """
    (lines, rows), dtype = keys.node.layout
    blocks, trace = -(-rows // block), active()
    sizes = (building.iota((), each) for each in (blocks, rows, block))
    offsets = building.elementwise(_block_offset, building.iota((lines * blocks + 1,)), *sizes)
    offsets = offsets if trace.on_cpu else building.astype(offsets, np.dtype(np.uint32))
    # A NaN is the least only if there is nothing else.
    best, flat = MAX if keys.descending else FMIN, building.reshape(keys.node, (lines * rows,))
    label, groups = trace.label(types_of(dtype), "any"), Groups(lines * blocks, offsets)
    (bests,) = building.reduce(label, best, (flat,), (dtype,), (0,), groups)
    chosen = _first(keys._replace(node=building.reshape(bests, (lines, blocks))), count, "argsort")
    (chosen,) = Keys(building.astype(chosen, np.dtype(np.uint32))).sorted_along(1, "values", "sort")
    starts = building.reshape(chosen, (lines, count, 1))
    own = building.elementwise(
        _row_in_block, starts, building.iota((), block), building.iota((block,))
    )
    return building.reshape(own, (lines, count * block))


def _block_offset(edge: Value, *sizes: Value) -> Value:
    edge, blocks, rows, block = (cast(each, "index") for each in (edge, *sizes))
    line = edge // blocks
    return cast(line * rows + (edge - line * blocks) * block, "int64")


def _row_in_block(number: Value, block: Value, place: Value) -> Value:
    row: Value = number * block + place
    return row


def _worst(dtype: Dtype, largest: bool) -> float:
    return np.nan if dtype.kind == "f" and not largest else extremes(dtype)[not largest]
