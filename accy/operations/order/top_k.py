"""The best few of each line, without sorting it."""

import functools
import math
import operator
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from accy.arguments.axis import lines_of, one_axis
from accy.arguments.call import Call
from accy.arguments.placement import DeviceLike, on_host
from accy.arguments.results import Array
from accy.expressions.access import NamedArray, Space, index, size
from accy.expressions.dtypes import INDEX, extremes, name_of
from accy.expressions.folds import carried_as
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, parameters, where
from accy.model.schedule import Schedule
from accy.operations.framework import answers
from accy.operations.framework.declaration import operation
from accy.operations.framework.maps import filling
from accy.operations.order.lines import (
    INT64,
    Keys,
    check_flag,
    check_ordered,
    sort_lines,
    with_axis_back,
    with_axis_last,
)
from accy.primitives.map.map import Map
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.reduce import SegmentReduce
from accy.primitives.tiles import opaque, tag
from accy.runtime.execution import Layout
from accy.tuning.key import bucket

_SHORTEST_BLOCK = 8  # With shorter ones, sorting the whole line costs little more.


def _answer(x: NDArray[Any], k: int, axis: int = -1, largest: bool = True) -> tuple[Any, Any]:
    indices = answers.stable_order(x, axis, largest).take(range(k), axis)
    return np.take_along_axis(x, indices, axis), indices


@operation(_answer, exports=False)
def top_k(
    x: Any,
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
        Real numbers. The results are where it is.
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
    call, x = Call.on(x, device, schedule)
    check_ordered(call, x)
    check_flag(largest, "largest")
    axis = one_axis(axis, x.ndim, "top_k")
    outer, length, inner = lines_of(x.shape, axis)
    count = _accept_k(k, length)
    shape, keys = (*x.shape[:axis], count, *x.shape[axis + 1 :]), Keys(bool(largest))
    x, lines = with_axis_last(call, x, outer, length, inner), outer * inner

    # This length of block leaves as many blocks to sort as elements in the best of them.
    block = bucket(math.isqrt(length // count)) if count and lines else 0
    sizes, operands = {"lines": lines, "rows": length, "k": count, "block": block}, {}
    if is_narrowed := block >= _SHORTEST_BLOCK:
        x, operands["blocks"] = _best_blocks(call, call.place(x), keys, sizes)
        sizes["rows"] = count * block
    sorting = call.part(main=not is_narrowed)
    operands["x"], operands["order"] = sort_lines(
        sorting, "top_k", x, keys, "both", (lines, sizes["rows"])
    )
    layouts = [Layout(shape, x.dtype), Layout(shape, INT64)]
    first = _first_k(opaque(name_of(x.dtype)), is_narrowed)
    results = call.part(last=inner == 1).finish(first, sizes, operands, layouts, "given")
    if inner != 1:
        results = with_axis_back(call.part(last=True), results, outer, count, inner, shape)
    return results[0], results[1]


def _accept_k(k: Any, length: int) -> int:
    k = on_host(k, "k")
    if isinstance(k, bool | np.bool_) or np.ndim(k) or np.asarray(k).dtype.kind not in "iuO":
        raise TypeError(f"k must be an integer, not {k!r}")
    if not 0 <= operator.index(k) <= length:
        raise ValueError(
            f"k is {k}, and the axis has {length:,} elements; pass max(0, min(k, {length}))"
        )
    return operator.index(k)


def _best_blocks(call: Call, x: Any, keys: Keys, sizes: dict[str, int]) -> tuple[Any, Any]:
    """The elements of the k blocks of each line that have the best elements, and those blocks.

    A block that ranks ahead of an element's own holds one that the sort puts ahead of it, so the
    first k elements are in the first k blocks. They stay in their order, which breaks ties.
    """
    dtype, lines, rows, k = name_of(x.dtype), sizes["lines"], sizes["rows"], sizes["k"]
    blocks, step = -(-rows // sizes["block"]), call.part()
    sizes = sizes | {"blocks": blocks, "edges": lines * blocks + 1}
    (offsets,) = call.step(_block_offsets("int64" if call.on_cpu else "uint32"), sizes, {})
    (bests,) = call.part(main=True).finish(
        _best_of_each(dtype, keys.descending, name_of(offsets.dtype)),
        {"rows": x.size, "segments": lines * blocks},
        {"x": x, "offsets": offsets},
        [Layout((lines * blocks,), x.dtype)],
        "any",
    )
    (ranked,) = sort_lines(step, "argsort", bests, keys, "indices", (lines, blocks))
    (chosen,) = call.step(_first_blocks(), sizes, {"order": ranked})
    (chosen,) = sort_lines(step, "sort", chosen, Keys(), "values", (lines, k))
    layouts = [Layout((lines * k * sizes["block"],), x.dtype)]
    gathering = _gather(dtype, keys.descending)
    (elements,) = call.step(gathering, sizes, {"x": x, "blocks": chosen}, layouts)
    return elements, chosen


def _worst(dtype: str, largest: bool) -> Any:
    return np.nan if "float" in dtype and not largest else extremes(np.dtype(dtype))[not largest]


@functools.cache
def _block_offsets(dtype: str) -> Map:
    line = index("edges") // size("blocks")
    offset = line * size("rows") + (index("edges") - line * size("blocks")) * size("block")
    return filling("block_offsets", Space(("edges",)), {offsets_array(dtype): offset})


@functools.cache
def _best_of_each(dtype: str, largest: bool, offsets: str) -> SegmentReduce:
    def combine(a: list[Value], b: list[Value]) -> list[Any]:
        """A NaN is the least only if there is nothing else."""
        return [
            np.maximum(a[0], b[0]) if largest else where(np.isnan(a[0]) | (b[0] < a[0]), *b, *a)
        ]

    field, ufunc = carried_as(dtype), np.maximum if largest else np.fmin
    best = Monoid.trace(
        "best", [field], combine, [_worst(dtype, largest)], commutative=True, ufunc=ufunc
    )
    load = freeze([cast(NamedArray("x", dtype, ("rows",)).read(), field)])
    store = freeze([NamedArray("y", dtype, ("segments",)).write(*parameters([field]))])
    space = Space(("rows",))
    return SegmentReduce("top_k", tag(dtype), space, load, store, best, offsets_array(offsets))


@functools.cache
def _first_blocks() -> Map:
    block = NamedArray("order", "int64", ("lines", "blocks")).read(blocks=index("k"))
    y = NamedArray("y", "uint32", ("lines", "k"))
    return filling("first_blocks", Space(("lines",), ("k",)), {y: block})


@functools.cache
def _gather(dtype: str, largest: bool) -> Map:
    """A line's last block is filled up with what comes last in the sort."""
    block = cast(NamedArray("blocks", "uint32", ("lines", "k")).read(), INDEX)
    row = block * size("block") + index("block")
    bits = opaque(dtype)
    element = NamedArray("x", bits, ("lines", "rows")).read(rows=row)
    filled = where(row < size("rows"), element, np.array(_worst(dtype, largest), dtype).view(bits))
    y = NamedArray("y", bits, ("lines", "k", "block"))
    return filling("best_blocks", Space(("lines", "k"), ("block",)), {y: filled})


@functools.cache
def _first_k(dtype: str, is_narrowed: bool) -> Map:
    value = NamedArray("x", dtype, ("lines", "rows")).read(rows=index("k"))
    row = cast(NamedArray("order", "int64", ("lines", "rows")).read(rows=index("k")), INDEX)
    if is_narrowed:
        rank = row // size("block")
        block = cast(NamedArray("blocks", "uint32", ("lines", "k")).read(k=rank), INDEX)
        row = (block - rank) * size("block") + row
    values, indices = (NamedArray(n, t, ("lines", "k")) for n, t in [("y", dtype), ("y1", "int64")])
    return filling("first_k", Space(("lines",), ("k",)), {values: value, indices: row})
