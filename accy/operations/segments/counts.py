"""From ids or segments to their counts, and from counts to copies."""

import math
from typing import SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import axis_or_none
from accy.arguments.dtypes import NUMBERS, check_integers, check_numeric, moved_as
from accy.arguments.keys import is_missing
from accy.arguments.placement import DeviceLike, accept_integer
from accy.arguments.sizes import SymbolicSize, as_extent
from accy.errors import DeviceLimitExceeded
from accy.expressions import tracing
from accy.expressions.dtypes import is_time
from accy.expressions.tracing import Value, cast
from accy.lazy.accepting import first_array, further_array
from accy.lazy.folding import fold_elements, types_of
from accy.lazy.trace import Trace
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.groups import Mode, largest_of
from accy.operations.segments.rows import Rows, accept_rows
from accy.operations.skipping import skipping
from accy.primitives.primitive import MAX_LENGTH
from accy.program import building
from accy.program.building import INT64
from accy.program.nodes import Groups, Label, Node, Walk, is_on_host
from accy.program.reading import type_of
from accy.runtime.arrays import Array
from accy.statistics.folds import COUNT, SUM

_FLOAT64 = np.dtype(np.float64)
_MOST_ROWS = 2**52  # The counts are summed in float64, which cannot wrap, and is exact so far.


@operation(
    answers.reducing_segments(lambda rows, _: np.full(rows.shape[1:], len(rows)), np.add),
    splits=True,
)
def segment_count(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    fill: object = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 number of elements that each segment keeps, in each column.

    Parameters
    ----------
    x
        An array of any dtype.
    offsets, segment_ids, num_segments, axis, mode, where, skipna, device, schedule
        As for `segment_sum`.
    fill
        What an empty segment gives, in place of 0.

    Examples
    --------
    >>> accy.segment_count([1.0, np.nan, 3.0], [0, 2, 3], skipna=True)
    array([1, 1])
    """
    given = skipping(x, where, skipna, device, schedule)
    trace, values, is_null = given.values._trace, given.values, given.is_null
    if values.dtype.kind not in NUMBERS and not is_time(values.dtype):  # Only its gaps matter.
        if skipna and (not is_null or np.ma.isMaskedArray(x)):  # A None may lie outside its mask.
            # Beside strings in a list, NumPy has made a string of each NaN.
            items = np.array(x, object) if isinstance(x, list | tuple) else trace.peek(values._node)
            gaps = trace.input(is_missing(items.reshape(-1)).reshape(values.shape))
            is_null = building.elementwise(np.bitwise_or, is_null, gaps) if is_null else gaps
        blank = building.broadcast(building.literal(True, building.BOOL), values.shape)
        given = given._replace(values=values._with(blank), is_null=is_null)
    rows = accept_rows(given, offsets, segment_ids, num_segments, None, None, axis, mode)
    shape = building.resized(values.shape, rows.axis, rows.groups.segments)
    return rows.or_fill(values._with(building.broadcast(rows.counts(), shape)), fill)


@operation(lambda x, **options: np.bincount(x, **options), rounds=True, exports=False)
def bincount(
    x: ArrayLike,
    weights: ArrayLike = None,
    minlength: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """How often each number from 0 up occurs in `x`, as `numpy.bincount`.

    On CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    x
        1-D integers that are not negative. The result is on its device.
    weights
        What each element adds, in place of 1. The result is then float64, and not int64.
    minlength
        The fewest counts to give.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.bincount([2, 0, 2]), accy.bincount([2, 0, 2], weights=[1, 2, 0.5])
    (array([1, 0, 2]), array([2. , 0. , 1.5]))
    """
    x = first_array(x, device, schedule)
    if x.ndim != 1:
        raise ValueError(f"x must be 1-D, not of shape {x.shape}; use x.reshape(-1)")
    trace, fewest = x._trace, accept_integer(minlength, "minlength", least=0)
    values = None if weights is None else further_array(weights, "weights")
    if values is not None:
        check_numeric(values.dtype, "weights")
        if values.dtype.kind == "c" or values.shape != x.shape:
            raise (TypeError if values.shape == x.shape else ValueError)(
                f"weights must be real, with the shape of x, {x.shape}, and are {values.dtype} of "
                f"shape {values.shape}; flatten them as x was, or count weights.real and "
                "weights.imag apart"
            )
    ids = _as_counts(x._node, "x")
    most = largest_of(trace, building.elementwise(_magnitude, ids), x.size - 1) if x.size else -1
    if most >= 2**63:
        raise ValueError(
            "x holds a negative number; to count from the least, pass x.astype(np.int64) - "
            "accy.min(x), or to leave them out, x[x >= 0], with the same rows of any weights"
        )
    if max(most + 1, fewest) > MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"there would be over {MAX_LENGTH:,} counts; count the distinct values, by "
            "accy.bincount(accy.unique(x, return_inverse=True)[1], weights)"
        )
    # The ids are in range, and to say that strays may be dropped spares a second check.
    groups = Groups(max(most + 1, fewest), ids=ids, covers=False)
    if values is not None:
        return Rows(values, None, 0, groups, is_gathered=False).folded(SUM, _FLOAT64, None)
    one = building.literal(1, np.dtype(np.uint32 if x.size < 2**32 else np.uint64))
    label = trace.label(types_of(ids.dtype, ids.dtype), "given")
    ones = building.broadcast(one, x.shape)
    return x._with(*building.reduce(label, COUNT, (ones,), (INT64,), (0,), groups))


@operation(lambda x, repeats, axis=None: np.repeat(x, repeats, axis), exports=False)
def repeat(
    x: ArrayLike,
    repeats: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """Each slice of `x` so many times over, as `numpy.repeat`.

    If `repeats` is resident, on CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is on its device.
    repeats
        A count, or one for each slice. Those on the host are uploaded.
    axis
        The axis to repeat along. With None, `x` is flattened.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.repeat([7, 8, 9], [0, 2, 1])
    array([8, 8, 9])
    """
    x = first_array(x, device, schedule)
    trace, along = x._trace, axis_or_none(axis, max(x.ndim, 1), "repeat")
    x, along = x.ravel() if along is None or not x.ndim else x, along or 0
    moved_as(x.dtype, trace.on_cpu)
    if isinstance(repeats, SymbolicSize):
        return x._with(_evenly(x._node, along, as_extent(repeats)))
    counts, length = _as_counts(further_array(repeats, "repeats")._node, "repeats"), x.shape[along]
    if counts.shape not in ((), (1,), (length,)):
        raise ValueError(
            f"repeats has shape {counts.shape}, and must be one count, or one for each of the "
            f"{length:,} slices of x; check axis=, or use repeats.reshape(-1)"
        )
    summed = _sum_of(trace, counts)
    if math.isnan(summed):
        raise ValueError("repeats holds a negative count; pass np.maximum(repeats, 0)")
    rows = int(summed) * (length if counts.size == 1 else 1)
    if rows > _MOST_ROWS or counts.size > MAX_LENGTH:
        raise DeviceLimitExceeded(f"{length:,} slices are too many to repeat to {rows:,}")
    if counts.size == 1:
        return x._with(_evenly(x._node, along, int(summed)))
    dtype, walk = np.dtype(np.uint32 if rows < 2**32 else np.uint64), Walk(include_initial=True)
    summing = Label("cumsum", types_of(counts.dtype, dtype))
    (offsets,) = building.scan(summing, SUM, (counts,), (dtype,), 0, walk)
    bits = building.as_bits(x._node)
    label = trace.label(type_of(bits.dtype), "any")
    repeated = building.spread(label, (bits,), Groups(length, offsets), along, rows)[1]
    return x._with(building.reinterpret(repeated, x.dtype))


def _evenly(x: Node, axis: int, times: int) -> Node:
    each = building.reshape(x, (*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]))
    copies = building.copy(each, building.resized(each.shape, axis + 1, times))
    return building.reshape(copies, building.resized(x.shape, axis, x.shape[axis] * times))


def _as_counts(node: Node, argument: str) -> Node:
    if not node.size and is_on_host(node):  # NumPy makes [] float64.
        return building.broadcast(building.literal(0, np.dtype(np.uint8)), node.shape)
    if node.dtype == bool:
        return building.astype(node, np.dtype(np.uint8))
    check_integers(node.dtype, argument)
    return node


def _sum_of(trace: Trace, counts: Node) -> float:
    """NaN, if any is negative."""
    if not counts.size:
        return 0
    terms, axes = building.elementwise(_unless_negative, counts), range(len(counts.shape))
    total = fold_elements(Label("total", types_of(counts.dtype)), SUM, (terms,), axes, _FLOAT64)
    return float(trace.peek(total, assumed=counts.size))


def _unless_negative(count: Value) -> Value:
    return tracing.where(count < 0, np.nan, cast(count, "float64"))


def _magnitude(id: Value) -> Value:
    """A negative one is at least 2^63, and no other is."""
    return cast(np.minimum(id, 2**62) if id.type == "uint64" else id, "uint64")
