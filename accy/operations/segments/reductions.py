"""Segment reductions."""

from typing import SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.array_like import ArrayLike
from accy.arguments.placement import DeviceLike
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.fields import combining
from accy.operations.groups import Mode
from accy.operations.operator import Operator
from accy.operations.segments.rows import accept_rows
from accy.operations.skipping import skipping
from accy.runtime.arrays import Array
from accy.statistics.folds import MAX, MEAN, MIN, PROD, SUM


@operation(answers.reducing_segments(np.sum, np.add), rounds=True, splits=True)
def segment_sum(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    mode: Mode = "raise",
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The sum of each segment of the rows of `x`. An empty one is 0.

    With `weights`, each product is made in the result's dtype if that is wider, and in float32 for
    float16. So a sum of int32 products is exact in int64.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is on its device.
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
        Multiplies each row. Its shape is `(rows,)`, which the leading axes of a row may follow.
    axis
        The axis of `x` that holds its rows.
    dtype
        The result's, to which each row is cast first. By default, integers widen to 64 bits.
    out
        An array of the result's shape to fill and return.
    mode
        "raise" checks offsets, ids and indices. "clip" clips offsets and indices, and "drop" leaves
        out a row whose id or index is out of range. Those two do not wait for a CUDA device.
    where
        Bools that broadcast against the rows, or one for each row. An element counts only where
        it is true, so a segment with no such element is empty.
    skipna
        Whether to leave out NaN, NaT and nulls in the same way.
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
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return rows.folded(SUM, dtype, out)


@operation(answers.reducing_segments(np.prod, np.multiply), rounds=True, splits=True)
def segment_prod(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    mode: Mode = "raise",
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The product of each segment of the rows of `x`. An empty one is 1.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, out, mode
        As for `segment_sum`.
    where, skipna, device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_prod([2, 3, 4], [0, 0, 3])
    array([ 1, 24])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return rows.folded(PROD, dtype, out)


@operation(answers.reducing_segments(np.mean), rounds=True, splits=True)
def segment_mean(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    mode: Mode = "raise",
    fill: object = None,
    where: ArrayLike = None,
    skipna: bool = False,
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
    where, skipna, device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_mean([1, 2, 6], segment_ids=[2, 0, 2], fill=0)
    array([2. , 0. , 3.5])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return rows.folded(MEAN, dtype, out, fill)


@operation(answers.reducing_segments(np.min, np.minimum), splits=True)
def segment_min(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    mode: Mode = "raise",
    fill: object = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The least of each segment of the rows of `x`. A NaN wins.

    With `weights`, the result has NumPy's dtype for `x * weights`, and integer products wrap.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, out, mode
        As for `segment_sum`.
    fill
        What an empty segment gives. By default, inf or the dtype's greatest value.
    where, skipna, device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_min([3, 1, 2], [0, 2, 3])
    array([1, 2])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return rows.folded(MIN, dtype, out, fill)


@operation(answers.reducing_segments(np.max, np.maximum), splits=True)
def segment_max(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    mode: Mode = "raise",
    fill: object = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The greatest of each segment of the rows of `x`. A NaN wins.

    With `weights`, the result has NumPy's dtype for `x * weights`, and integer products wrap.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, out, mode
        As for `segment_sum`.
    fill
        What an empty segment gives. By default, -inf or the dtype's least value.
    where, skipna, device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_max([3, 1, 2], [0, 2, 2, 3], fill=-1)
    array([ 3, -1,  2])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return rows.folded(MAX, dtype, out, fill)


@operation(answers.segment_reduce_with, rounds=True, splits=True)
def segment_reduce(
    operator: Operator | np.ufunc,
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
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
        An `accy.Operator`, or a ufunc such as `numpy.maximum`. It need not commute: rows are
        combined in their order, also under ids.
    x
        An array, or a tuple of up to 16 that broadcast together. The result has the same form and
        dtypes.
    offsets, segment_ids, num_segments, axis, mode, device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> latest = accy.Operator(lambda a, b: np.where(b != 0, b, a), identity=0)
    >>> accy.segment_reduce(latest, [4, 5, 6, 0], segment_ids=[0, 1, 0, 1])
    array([6, 5])
    """
    own = combining(operator, x, device, schedule)
    rows = accept_rows(own.fields[0], offsets, segment_ids, num_segments, None, None, axis, mode)
    elements = own.elements([each._node for each in own.fields])
    return own.results(rows.reduce(own.label(), own.statistic, elements, own.work_dtypes)[0])
