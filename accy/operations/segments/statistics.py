"""Segment operations whose operators have several fields."""

import operator
from numbers import Real
from typing import SupportsIndex, Unpack

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.placement import DeviceLike
from accy.expressions.dtypes import Dtype, carried_as, float_for, is_time, name_of
from accy.lazy.array import Lazy
from accy.lazy.folding import types_of
from accy.lazy.times import ticks_of, with_nat_last
from accy.lazy.trace import active
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.groups import Mode, only_where
from accy.operations.order.searching import ranks_of
from accy.operations.segments.rows import Rows, accept_rows
from accy.operations.skipping import all_of, skipping
from accy.program import building
from accy.program.building import INT64
from accy.program.nodes import Groups, Label, Node
from accy.runtime.arrays import Array, HostArray
from accy.statistics.best_rows import ARGMAX, ARGMIN
from accy.statistics.exponentials import LOGSUMEXP, PEAK_AND_SCALE, share_or_zero
from accy.statistics.statistic import Statistic, accumulated_in
from accy.statistics.variance import VARIANCE, root

# Past these, sorting the ids costs less than an accumulator for every segment.
_MOST_SEGMENTS_A_ROW = 4
_FEW_SEGMENTS = 2**14


def _logsumexp(rows: HostArray, axis: int) -> HostArray:
    return np.asarray(np.logaddexp.reduce(rows.astype(float_for(rows.dtype)), axis))


def _softmax(x: HostArray, axis: int = 0, **segments: Unpack[answers.Segmenting]) -> HostArray:
    rows = np.moveaxis(x, axis, 0).astype(float_for(x.dtype))
    y = np.zeros_like(rows)
    for each in answers.rows_of_segments(len(rows), **segments):
        powers = np.exp(rows[each] - rows[each].max(0, initial=-np.inf))
        y[each] = powers / powers.sum(0)
    return np.moveaxis(y, 0, axis)


@operation(answers.reducing_segments(_logsumexp, np.logaddexp), rounds=True, splits=True)
def segment_logsumexp(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """log(sum(exp(rows))) of each segment, which is finite for finite rows. An empty one is -inf.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, where, skipna
        As for `segment_sum`. Integers give float64.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_logsumexp([1000.0, 1000.0], [0, 0, 2]).round(2).tolist()
    [-inf, 1000.69]
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return rows.reduced(LOGSUMEXP)


@operation(answers.reducing_segments(np.var), rounds=True, splits=True)
def segment_var(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    ddof: float = 0,
    mode: Mode = "raise",
    fill: object = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The variance of each segment, which stays accurate far from zero. An empty one is NaN.

    That holds for 64-bit integers too. The result is finite if it fits its dtype.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, where, skipna
        As for `segment_sum`. Integers give float64.
    device, schedule
        As for `segment_sum`.
    ddof
        The squared deviations are divided by the number of rows less this, as in `numpy.var`.
    fill
        What an empty segment gives. By default, NaN.

    Examples
    --------
    >>> accy.segment_var([1, 3, 5], [0, 2, 3]), accy.segment_var([1, 3, 5], [0, 3], ddof=1)
    (array([1., 0.]), array([4.]))
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return rows.or_fill(_variance(rows, ddof), fill)


@operation(answers.reducing_segments(np.std), rounds=True, splits=True)
def segment_std(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    ddof: float = 0,
    mode: Mode = "raise",
    fill: object = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The standard deviation of each segment: the square root of `segment_var`.

    As in NumPy, a variance that overflows gives inf.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, ddof, mode, fill
        As for `segment_var`.
    where, skipna, device, schedule
        As for `segment_var`.

    Examples
    --------
    >>> accy.segment_std([1, 5, 5], [0, 2, 3])
    array([2., 0.])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    result = float_for(rows.dtype)  # The variance may be past its range, so that is kept wider.
    variance = _variance(rows, ddof, np.dtype(accumulated_in(result.name, rows.x._trace.on_cpu)))
    return rows.or_fill(
        variance._with(building.elementwise(root, variance._node)).astype(result), fill
    )


@operation(answers.finding_rows(np.argmax), splits=True)
def segment_argmax(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 row of each segment's greatest: the first of equals, or of NaNs. Empty gives -1.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, where, skipna
        As for `segment_sum`. With `indices`, it gives the row `r`, and not `indices[r]`.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_argmax([3, 7, 7, 1], [0, 3, 3, 4])
    array([ 1, -1,  3])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return _best_rows(rows, ARGMAX)


@operation(answers.finding_rows(np.argmin), splits=True)
def segment_argmin(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    indices: ArrayLike = None,
    weights: ArrayLike = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 row of each segment's least: the first of equals, or of NaNs. Empty gives -1.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, where, skipna
        As for `segment_argmax`.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.segment_argmin([3, 1, 7, 0], segment_ids=[0, 1, 0, 1])
    array([0, 3])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, indices, weights, axis, mode)
    return _best_rows(rows, ARGMIN)


@operation(_softmax, rounds=True, exports=False, splits=True, by_rows=True)
def segment_softmax(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """exp(x) over its sum within each segment, in the shape of `x`. It is finite for finite `x`.

    A segment that holds a NaN or inf, or only -inf, gives all NaN. The memory that it takes follows
    the number of rows, however large an id is.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, axis, mode, where, skipna, device, schedule
        As for `segment_sum`. Integers give float64. A row that is skipped, or is in no
        segment, gives 0.

    Examples
    --------
    >>> accy.segment_softmax([1000.0, -9.0, 1000.0], segment_ids=[0, 1, 0])
    array([0.5, 1. , 0.5])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, None, None, axis, mode)
    if rows.prepared is None and rows.x._trace.holds_whole_arrays:
        rows = rows._replace(groups=_numbered_densely(rows.groups))
    x, result = rows.x, float_for(rows.dtype)
    label = x._trace.label(types_of(x.dtype, result), "given")
    elements, dtypes = (
        rows.elements(),
        (PEAK_AND_SCALE.dtype(x.dtype), np.dtype(carried_as(name_of(result)))),
    )
    tables, groups = rows.reduce(label, PEAK_AND_SCALE, elements, dtypes)
    is_inside, *spread = building.spread(
        Label("softmax"), tables, groups, rows.axis, x.shape[rows.axis]
    )
    is_counted = all_of(is_inside, rows.is_kept)
    shares = building.elementwise(share_or_zero, x._node, is_counted, *spread)
    return x._with(building.astype(shares, result))


def _numbered_densely(groups: Groups) -> Groups:
    """So that one large id does not decide how much memory a result by rows needs."""
    ids = groups.ids
    if ids is None or groups.segments <= _MOST_SEGMENTS_A_ROW * ids.size + _FEW_SEGMENTS:
        return groups
    return only_where(Groups(ids.size, ids=ranks_of(ids)), building.is_below(ids, groups.segments))


def _variance(rows: Rows, ddof: object, dtype: Dtype | None = None) -> Lazy:
    elements = rows.elements(float_for(rows.dtype))
    if rows.weights is not None and rows.dtype.kind in "iu" and rows.dtype.itemsize >= 4:
        factors = (building.astype(each, INT64) for each in (rows.x._node, rows.weights))
        elements += (building.elementwise(operator.mul, *factors),)  # A float64 may round it.
    return rows.reduced(VARIANCE, elements, (accept_ddof(ddof),), dtype)


def accept_ddof(ddof: object) -> Node:
    if not isinstance(ddof, Real):
        raise TypeError(f"ddof must be a real number, not {ddof!r}")
    return active().number(np.float64(ddof))


def _best_rows(rows: Rows, statistic: Statistic) -> Lazy:
    if is_time(rows.dtype):  # A NaT wins, as a NaN does.
        ranked = with_nat_last if statistic is ARGMAX else ticks_of
        rows = rows._replace(x=rows.x._with(ranked(rows.x._node)))
    return rows.reduced(statistic, (*rows.elements(), rows.row_numbers()))
