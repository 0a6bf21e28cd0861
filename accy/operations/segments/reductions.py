"""Segment reductions."""

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.dtypes import result_dtype
from accy.arguments.fill import accept_number, fill_for_out
from accy.arguments.out import dtype_of
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.arguments.segments import accept_segments, check_one_way
from accy.expressions.folds import MAX, MEAN, MIN, PROD, SUM, Fold
from accy.model.schedule import Schedule
from accy.operations.chunks.streaming import streams
from accy.operations.framework import answers
from accy.operations.framework.arithmetic import of_fold, of_operator
from accy.operations.framework.declaration import operation
from accy.operations.framework.operator import Operator
from accy.operations.jobs.reducing import Mode, accept_rows, reduce_rows
from accy.operations.jobs.rows import Rows


@operation(answers.reducing_segments(np.sum, np.add), rounds=True)
@streams
def segment_sum(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The sum of each segment of the rows of `x`. An empty one is 0.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is where it is.
    offsets
        Segment `i` is the rows from `offsets[i]` up to `offsets[i + 1]`. Or what `accy.segments`
        has made.
    segment_ids
        In place of offsets: each row's segment, in any order.
    num_segments
        For ids. By default, the largest plus one.
    indices
        Makes row `r` be `x[indices[r]]`. The gathered rows are never stored.
    weights
        Multiplies each row. It has one value a row, or also the leading axes of a row.
    axis
        The axis of `x` that holds its rows.
    dtype
        The result's, to which each row is cast first. By default, integers widen to 64 bits.
    out
        An array of the result's shape to fill and return.
    mode
        "raise" checks offsets, ids and indices. "clip" clips offsets and indices, and "drop" leaves
        out a row whose id or index is out of range. Those two do not wait for a CUDA device.
    device
        Where to run, if `x` is on the host.
    schedule
        One of `accy.schedules(...)`, in place of the tuned or default one.

    Examples
    --------
    >>> accy.segment_sum([1, 2, 3, 4], [0, 1, 1, 4])
    array([1, 0, 9])

    A sparse matrix times a vector, from the matrix's `indptr`, `indices` and `data`:

    >>> accy.segment_sum([10, 20], [0, 2, 3], indices=[0, 1, 1], weights=[1, 2, 3])
    array([50, 60])
    """
    return _fold(SUM, **locals())


@operation(answers.reducing_segments(np.prod, np.multiply), rounds=True)
@streams
def segment_prod(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The product of each segment of the rows of `x`. An empty one is 1.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, out, mode
        As for `segment_sum`.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_prod([2, 3, 4], [0, 0, 3])
    array([ 1, 24])
    """
    return _fold(PROD, **locals())


@operation(answers.reducing_segments(np.mean), rounds=True)
@streams
def segment_mean(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The mean of each segment of the rows of `x`. It divides by their number, not by weights.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, out, mode
        As for `segment_sum`.
    fill
        What an empty segment gives. By default, NaN; or 0, if `out` holds integers.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_mean([1, 2, 6], segment_ids=[2, 0, 2], fill=0)
    array([2. , 0. , 3.5])
    """
    return _fold(MEAN, **locals())


@operation(answers.reducing_segments(np.min, np.minimum))
@streams
def segment_min(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The least of each segment of the rows of `x`. A NaN wins.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, out, mode
        As for `segment_sum`.
    fill
        What an empty segment gives. By default, inf or the dtype's greatest value.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_min([3, 1, 2], [0, 2, 3])
    array([1, 2])
    """
    return _fold(MIN, **locals())


@operation(answers.reducing_segments(np.max, np.maximum))
@streams
def segment_max(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The greatest of each segment of the rows of `x`. A NaN wins.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, out, mode
        As for `segment_sum`.
    fill
        What an empty segment gives. By default, -inf or the dtype's least value.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_max([3, 1, 2], [0, 2, 2, 3], fill=-1)
    array([ 3, -1,  2])
    """
    return _fold(MAX, **locals())


@operation(answers.segment_reduce_with, rounds=True)
@streams
def segment_reduce(
    operator: Operator,
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array | tuple[Array, ...]:
    """Each segment of the rows of `x`, combined by your operator. An empty one is its identity.

    Parameters
    ----------
    operator
        An `accy.Operator`. It need not commute: rows are combined in their order, also under ids.
    x
        An array, or a tuple of up to four of one shape. The result has the same form and dtypes.
    offsets, segment_ids, num_segments, axis, mode, device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> latest = accy.Operator(lambda a, b: np.where(b != 0, b, a), identity=0)
    >>> accy.segment_reduce(latest, [4, 5, 6, 0], segment_ids=[0, 1, 0, 1])
    array([6, 5])
    """
    check_one_way(offsets, segment_ids, num_segments)
    call, arrays, arithmetic = of_operator(operator, x, device, schedule)
    rows = Rows("segment_reduce", call, arrays, axis)
    grouping = accept_segments(call, rows.count, mode, offsets, segment_ids, num_segments)
    results = reduce_rows("segment_reduce", call, arithmetic, rows, grouping)
    packed: Array | tuple[Array, ...] = operator._pack(results)
    return packed


def _fold(
    fold: Fold, /, *, dtype: DTypeLike | None, out: Any, fill: Any = None, **given: Any
) -> Array:
    name = f"segment_{fold.name}"
    call, rows, grouping = accept_rows(name, **given)
    output = call.accept_out(out, rows.shape(grouping.segments))
    result = result_dtype(fold, rows.dtype, dtype, dtype_of(output))
    if output is not None:
        fill = fill_for_out(fill, fold, result, output.array.dtype)
    fill = None if fill is None else accept_number(fill, result, "fill")
    arithmetic = of_fold(call, fold, rows.dtype, result, output)
    return reduce_rows(name, call, arithmetic, rows, grouping, output, fill)[0]
