"""Segment operations whose operators have several fields."""

import functools
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype, check_real, float_for
from accy.arguments.ids import Ids, check_range
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.expressions.access import NamedArray, Space, number_scalars
from accy.expressions.dtypes import name_of
from accy.expressions.folds import Accumulation, carried_as
from accy.expressions.statistics import (
    best_row,
    best_row_in_one_word,
    distance_below,
    is_rounded_by_float64,
    sum_of_exponentials,
    variance,
    variance_of_integer_products,
)
from accy.expressions.tracing import Value, cast, freeze, parameters, where
from accy.model.schedule import Schedule
from accy.operations.chunks.streaming import streams
from accy.operations.framework import answers
from accy.operations.framework.arithmetic import Arithmetic, of_accumulation
from accy.operations.framework.declaration import operation
from accy.operations.jobs.dropping import drop_unless_in_range
from accy.operations.jobs.reducing import Mode, accept_rows, reduce_rows
from accy.operations.jobs.rows import Reading, through
from accy.operations.order.searching import ranks_of
from accy.operations.segments.spreading import Membership
from accy.primitives.map.map import Map
from accy.primitives.segment.spread import Spread
from accy.runtime.execution import Layout

# Past these, sorting the ids costs less than an accumulator for every segment.
_MOST_SEGMENTS_A_ROW = 4
_FEW_SEGMENTS = 2**14


def _logsumexp(rows: NDArray[Any], axis: int) -> Any:
    return np.logaddexp.reduce(rows.astype(float_for(rows.dtype)), axis)


def _softmax(x: NDArray[Any], axis: int = 0, **segments: Any) -> Any:
    rows = np.moveaxis(x, axis, 0).astype(float_for(x.dtype))
    y = np.zeros_like(rows)
    for each in answers.rows_of_segments(len(rows), **segments):
        powers = np.exp(rows[each] - rows[each].max(0, initial=-np.inf))
        y[each] = powers / powers.sum(0)
    return np.moveaxis(y, 0, axis)


@operation(answers.reducing_segments(_logsumexp, np.logaddexp), rounds=True)
@streams
def segment_logsumexp(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """log(sum(exp(rows))) of each segment, which is finite for finite rows. An empty one is -inf.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, device, schedule
        As for `segment_sum`. Integers give float64.

    Examples
    --------
    >>> accy.segment_logsumexp([1000.0, 1000.0], [0, 0, 2]).round(2).tolist()
    [-inf, 1000.69]
    """
    return _statistic("segment_logsumexp", _log_of_sum, {}, **locals())


@operation(answers.reducing_segments(np.var), rounds=True)
@streams
def segment_var(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    ddof: float = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The variance of each segment, which stays accurate far from zero. An empty one is NaN.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, device, schedule
        As for `segment_sum`. Integers give float64.
    ddof
        The squared deviations are divided by the number of rows less this, as in `numpy.var`.

    Examples
    --------
    >>> accy.segment_var([1, 3, 5], [0, 2, 3]), accy.segment_var([1, 3, 5], [0, 3], ddof=1)
    (array([1., 0.]), array([4.]))
    """
    given = locals().copy()
    if not isinstance(given.pop("ddof"), Real):
        raise TypeError(f"ddof must be a real number, not {ddof!r}")
    scalars = number_scalars("ddof", np.float64(ddof), "float64")
    return _statistic("segment_var", _variance, scalars, **given)


@operation(answers.finding_rows(np.argmax))
@streams
def segment_argmax(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 row of each segment's greatest: the first of equals, or of NaNs. Empty gives -1.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, device, schedule
        As for `segment_sum`. With `indices`, it gives the row `r`, and not `indices[r]`.

    Examples
    --------
    >>> accy.segment_argmax([3, 7, 7, 1], [0, 3, 3, 4])
    array([ 1, -1,  3])
    """
    return _statistic("segment_argmax", _greatest_row, {}, **locals())


@operation(answers.finding_rows(np.argmin))
@streams
def segment_argmin(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 row of each segment's least: the first of equals, or of NaNs. Empty gives -1.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, device, schedule
        As for `segment_argmax`.

    Examples
    --------
    >>> accy.segment_argmin([3, 1, 7, 0], segment_ids=[0, 1, 0, 1])
    array([0, 3])
    """
    return _statistic("segment_argmin", _least_row, {}, **locals())


@operation(_softmax, rounds=True, exports=False)
def segment_softmax(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """exp(x) over its sum within each segment, in the shape of `x`. It is finite for finite `x`.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, axis, mode, device, schedule
        As for `segment_sum`. Integers give float64. A row in no segment gives 0.

    Examples
    --------
    >>> accy.segment_softmax([1000.0, -9.0, 1000.0], segment_ids=[0, 1, 0])
    array([0.5, 1. , 0.5])
    """
    call, rows, grouping = accept_rows("segment_softmax", **locals())
    check_real(rows.dtype)
    rows.place(call)
    if isinstance(grouping, Ids):
        grouping = _numbered_densely(call, grouping._replace(array=call.place(grouping.array)))
    else:
        offsets, order = map(call.place, grouping[:2])
        grouping = grouping._replace(offsets=offsets, order=order)
    membership, structure = Membership.of(grouping)
    arithmetic = _greatest_and_scale(rows.dtype, call.on_cpu)
    greatest, scale = reduce_rows(
        "segment_softmax", call.part(main=True), arithmetic, rows, grouping
    )
    operands = rows.operands(arithmetic) | structure | {"greatest": greatest, "scale": scale}
    layouts = [Layout(rows.shape(rows.count), float_for(rows.dtype))]
    primitive = _normalising(rows.reading, rows.dtype, membership)
    sizes = rows.sizes(grouping.segments)
    return call.part(last=True).finish(primitive, sizes, operands, layouts, "given")[0]


def _numbered_densely(call: Call, ids: Ids) -> Ids:
    """So that one large id does not decide how much memory a result by rows needs."""
    rows = ids.array.size
    if ids.segments <= _MOST_SEGMENTS_A_ROW * rows + _FEW_SEGMENTS:
        return ids
    if not ids.dropping:
        check_range(call, ids.array, ids.segments)
    ranks = Ids(ranks_of(call, ids.array), rows, dropping=True)
    return drop_unless_in_range(call, ranks, ids.array, ids.segments)


def _statistic(
    name: str,
    arithmetic_for: Callable[[Dtype, bool, bool], Arithmetic],
    scalars: dict[str, Any],
    /,
    **given: Any,
) -> Array:
    call, rows, grouping = accept_rows(name, **given)
    check_real(rows.dtype)
    is_long = rows.count >= 2**32 - 1 or call.chunker is not None
    arithmetic = arithmetic_for(rows.dtype, call.on_cpu, is_long)
    if rows.weights is not None and arithmetic.outputs[0].kind == "f":
        # A product of integers might wrap, so it is made in the result's dtype.
        arithmetic = arithmetic_for(arithmetic.outputs[0], call.on_cpu, is_long)
        if arithmetic_for is _variance and rows.dtype.kind in "iu" and rows.dtype.itemsize >= 4:
            arithmetic = _of_integer_products(arithmetic)
    return reduce_rows(name, call, arithmetic, rows, grouping, extras=scalars)[0]


@functools.cache
def _log_of_sum(source: Dtype, on_cpu: bool, _: bool) -> Arithmetic:
    result = float_for(source)
    accumulation = sum_of_exponentials(name_of(result), on_cpu)
    return of_accumulation(accumulation, (source,), result, (result,), on_cpu)


@functools.cache
def _variance(source: Dtype, on_cpu: bool, _: bool) -> Arithmetic:
    return _centring(variance(_centred_in(source), on_cpu), source, (float_for(source),), on_cpu)


@functools.cache
def _of_integer_products(in_floats: Arithmetic) -> Arithmetic:
    return replace(in_floats, accumulation=variance_of_integer_products(), takes_wrapped=True)


def _centred_in(source: Dtype) -> str:
    """The dtype in which a statistic subtracts one element from another."""
    return name_of(source if is_rounded_by_float64(name_of(source)) else float_for(source))


def _centring(
    accumulation: Accumulation, source: Dtype, yields: tuple[Dtype, ...], on_cpu: bool
) -> Arithmetic:
    in_floats = of_accumulation(accumulation, (source,), float_for(source), yields, on_cpu)
    return replace(in_floats, results=(np.dtype(_centred_in(source)),))


@functools.cache
def _best_row(is_greatest: bool, source: Dtype, on_cpu: bool, is_long: bool) -> Arithmetic:
    accumulation = best_row(name_of(source), is_greatest, "int64" if is_long else "uint32")
    if on_cpu and source.itemsize <= 4 and not is_long:
        accumulation = best_row_in_one_word(name_of(source), is_greatest)
    return of_accumulation(accumulation, (source,), source, (np.dtype(np.int64),), on_cpu)


_greatest_row, _least_row = (functools.partial(_best_row, each) for each in (True, False))


@functools.cache
def _greatest_and_scale(source: Dtype, on_cpu: bool) -> Arithmetic:
    accumulation = sum_of_exponentials(_centred_in(source), on_cpu)
    greatest, others = parameters(accumulation.operator.fields)
    scale = 1 / cast(1 + others, carried_as(name_of(float_for(source))))
    # As in SciPy and PyTorch, an infinite sum has no shares.
    leaving = accumulation._replace(
        leave=freeze([greatest, where(greatest == np.inf, np.nan, scale)])
    )
    return _centring(leaving, source, (greatest.dtype, scale.dtype), on_cpu)


@functools.lru_cache(256)
def _normalising(reading: Reading, source: Dtype, membership: Membership) -> Map | Spread:
    result, at = name_of(float_for(source)), through(membership.order)
    x = NamedArray("x", name_of(source), reading.axes("rows")).read(**at)
    greatest = NamedArray("greatest", carried_as(_centred_in(source)), reading.axes("segments"))
    scale = NamedArray("scale", carried_as(result), reading.axes("segments"))

    def share(segment: Value) -> Any:
        gap = distance_below(greatest.read(segments=segment), cast(x, greatest.dtype))
        return np.exp(-gap) * scale.read(segments=segment)

    space = Space(("rows",), reading.before + reading.after)
    return membership.spreading(
        "softmax", space, NamedArray("y", result, reading.axes("rows")), share
    )
