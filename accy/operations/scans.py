"""Prefix scans along an axis."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.axis import axis_or_none, lines_of
from accy.arguments.broadcasting import Shape, broadcast_shape
from accy.arguments.call import Call
from accy.arguments.dtypes import check_numeric, result_dtype, spoils_identity
from accy.arguments.fill import accept_number
from accy.arguments.greatest import greatest
from accy.arguments.out import dtype_of
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.expressions.access import Space, index, number, number_scalars, size
from accy.expressions.dtypes import name_of
from accy.expressions.folds import MAX, MIN, PROD, SUM, Accumulation, Fold
from accy.expressions.tracing import Value, cast, freeze, inline, parameters, where
from accy.model.schedule import Schedule
from accy.operations.elementwise.mapping import broadcast_to
from accy.operations.framework import answers, parts
from accy.operations.framework.arithmetic import Arithmetic, of_fold, of_operator
from accy.operations.framework.declaration import operation
from accy.operations.framework.operator import Operator, keeps_its_kind
from accy.primitives.scan.axis import AxisScan
from accy.primitives.scan.flat import FlatScan
from accy.runtime.execution import Layout, decide


class _Walk(NamedTuple):
    exclusive: bool = False
    reverse: bool = False
    include_initial: bool = False


@operation(answers.scanning(np.add), rounds=True)
def cumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    monotone: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix sums of `x`, as `numpy.cumsum`.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is where it is.
    axis
        The axis to scan along. With None, `x` is flattened.
    dtype
        The result's, to which each element is cast first. By default, integers widen to 64 bits.
    out
        An array of the result's shape to fill and return. It may be `x`.
    exclusive
        Start from 0, and leave each element out of its own sum.
    reverse
        Run from the end.
    initial
        What goes before the first element, in the result's dtype. It broadcasts against `x` less
        its axis.
    monotone
        For weights that will be sampled from. The result never decreases, and a zero leaves it
        exactly as it was. A negative float makes the rest of its line NaN. It takes two passes.
    device
        Where to run, if `x` is on the host.
    schedule
        One of `accy.schedules(...)`, in place of the tuned or default one.

    Examples
    --------
    >>> accy.cumsum([1, 2, 3]), accy.cumsum([1, 2, 3], exclusive=True, reverse=True)
    (array([1, 3, 6]), array([5, 3, 0]))
    """
    walk = _Walk(bool(exclusive), bool(reverse))
    return _fold(SUM, *Call.on(x, device, schedule), axis, dtype, out, walk, initial, monotone)


@operation(answers.scanning(np.multiply), rounds=True)
def cumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix products of `x`, as `numpy.cumprod`.

    Parameters
    ----------
    x, axis, dtype, out, exclusive, reverse, initial, device, schedule
        As for `cumsum`. An exclusive scan starts from 1.

    Examples
    --------
    >>> accy.cumprod([2, 3, 4])
    array([ 2,  6, 24])
    """
    walk = _Walk(bool(exclusive), bool(reverse))
    return _fold(PROD, *Call.on(x, device, schedule), axis, dtype, out, walk, initial)


@operation(answers.scanning(np.maximum))
def cummax(
    x: Any,
    axis: SupportsIndex | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The running maximum of `x`, in its dtype. A NaN spreads to all that follows.

    Parameters
    ----------
    x, axis, out, exclusive, reverse, initial, device, schedule
        As for `cumsum`. An exclusive scan starts from -inf, or the dtype's least value.

    Examples
    --------
    >>> accy.cummax([1, 3, 2, 4])
    array([1, 3, 3, 4])
    """
    walk = _Walk(bool(exclusive), bool(reverse))
    return _fold(MAX, *Call.on(x, device, schedule), axis, None, out, walk, initial)


@operation(answers.scanning(np.minimum))
def cummin(
    x: Any,
    axis: SupportsIndex | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The running minimum of `x`, in its dtype. A NaN spreads to all that follows.

    Parameters
    ----------
    x, axis, out, exclusive, reverse, initial, device, schedule
        As for `cumsum`. An exclusive scan starts from inf, or the dtype's greatest value.

    Examples
    --------
    >>> accy.cummin([3, 4, 1, 2])
    array([3, 3, 1, 1])
    """
    walk = _Walk(bool(exclusive), bool(reverse))
    return _fold(MIN, *Call.on(x, device, schedule), axis, None, out, walk, initial)


@operation(answers.scanning(np.add), rounds=True)
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    include_initial: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix sums of `x`, as `numpy.cumulative_sum`.

    Parameters
    ----------
    x, axis, dtype, out, device, schedule
        As for `cumsum`, but an array of several axes must name one.
    include_initial
        Put a 0 first, which turns counts into CSR offsets.

    Examples
    --------
    >>> accy.cumulative_sum([2, 0, 3], include_initial=True)
    array([0, 2, 2, 5])
    """
    call, x = Call.on(x, device, schedule)
    if axis is None and x.ndim > 1:
        raise ValueError(f"x has {x.ndim} axes, so axis is needed; accy.cumsum flattens instead")
    axis = axis_or_none(axis, max(x.ndim, 1), "cumulative_sum")
    return _fold(SUM, call, x, axis, dtype, out, _Walk(include_initial=bool(include_initial)))


@operation(answers.scan_with, rounds=True)
def scan(
    operator: Operator,
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array | tuple[Array, ...]:
    """The prefixes of `x` under your own operator, in one pass.

    Parameters
    ----------
    operator
        An `accy.Operator`. It need not commute: elements are combined in their order.
    x
        An array, or a tuple of up to four of one shape. The result has the same form and dtypes.
    axis, exclusive, reverse, device, schedule
        As for `cumsum`. With `reverse`, the earlier element is the one at the higher index.
    initial
        What goes before the first element, in the form of `x`. It broadcasts against `x` less its
        axis.

    Examples
    --------
    The recurrence h[t] = a[t] * h[t - 1] + b[t]:

    >>> affine = accy.Operator(lambda l, r: (l[0] * r[0], l[1] * r[0] + r[1]), identity=(1, 0))
    >>> accy.scan(affine, ([2, 2, 2], [1, 1, 1]))[1]
    array([1, 3, 7])
    """
    call, arrays, arithmetic = of_operator(operator, x, device, schedule)
    shape = arrays[0].shape
    axis = axis_or_none(axis, max(len(shape), 1), "scan")
    given = {} if initial is None else operator._unpack(initial, "initial")
    pairs = zip(given.items(), arrays, strict=False)
    starts = [
        _accept_initial(call, *named, array.dtype, _across(shape, axis)) for named, array in pairs
    ]
    job = _job("scan", arithmetic, arrays, axis, _Walk(bool(exclusive), bool(reverse)), starts)
    results = call.finish(*job, arithmetic.samples)
    packed: Array | tuple[Array, ...] = operator._pack(results)
    return packed


def _accept_initial(
    call: Call, argument: str, value: Any, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> Any:
    """A NumPy scalar of the dtype, or an array with a value for each line."""
    array = None if isinstance(value, int) else call.accept(value, argument)
    if array is None or (isinstance(array, np.ndarray) and not array.ndim):
        return accept_number(value, dtype, argument)
    check_numeric(array.dtype, argument)
    if not keeps_its_kind(array.dtype, dtype):
        raise TypeError(f"{argument} is {array.dtype}, and x is {dtype}; convert one with astype")
    if broadcast_shape({argument: array.shape, "x less its axis": shape}) != shape:
        raise ValueError(
            f"{argument} has shape {array.shape}, and must broadcast to that of x less its axis, "
            f"{shape}; reshape it"
        )
    return broadcast_to(call, array, shape)


def _fold(
    fold: Fold,
    call: Call,
    x: Any,
    axis: Any,
    dtype: DTypeLike | None,
    out: Any,
    walk: _Walk,
    initial: Any = None,
    monotone: bool = False,
) -> Array:
    name = f"cum{fold.name}"
    axis = axis_or_none(axis, max(x.ndim, 1), name)
    output = call.accept_out(out, _result_shape(x.shape, axis, walk.include_initial))
    result = result_dtype(fold, x.dtype, dtype, dtype_of(output))
    starts = []
    if initial is not None:
        starts = [_accept_initial(call, "initial", initial, result, _across(x.shape, axis))]
    elif walk.exclusive and spoils_identity(fold, result, dtype_of(output)):
        raise TypeError(
            f"an exclusive scan starts from the identity of {result}, which out cannot hold; make "
            f"out {result}, or cast x first"
        )
    arithmetic, arrays = of_fold(call, fold, x.dtype, result, output), [x]
    if monotone and result.kind != "f":
        _check_exact_sums_rise(call, x, result)
    elif monotone:
        x, starts = call.place(x), [call.place(each) for each in starts]
        summing, inclusive = of_fold(call, SUM, x.dtype, result), walk._replace(exclusive=False)
        arrays = [x, *call.step(*_job(name, summing, [x], axis, inclusive, starts))]
        name, arithmetic = "monotone_cumsum", _peak_of_sums(arithmetic)
        starts = [result.type(1), *(starts or [result.type(0)])]  # As if a weight had led to it.
    job = _job(name, arithmetic, arrays, axis, walk, starts)
    return call.finish(*job, arithmetic.samples, output)[0]


@functools.lru_cache(64)
def _peak_of_sums(summing: Arithmetic) -> Arithmetic:
    """The running maximum of the sums at positive weights. That of all would rise at zeros."""
    (result,), operator = summing.results, MAX.accumulation(summing.results[0], False).operator
    weight, total = parameters([name_of(result)] * 2)
    peak = where(weight > 0, total, where(weight == 0, -np.inf, cast(np.nan, total.type)))
    enter, leave = freeze([cast(peak, *operator.fields)]), freeze(parameters(operator.fields))
    return replace(
        summing,
        accumulation=Accumulation(operator, enter, leave),
        sources=(*summing.sources, result),
        results=(result, result),
        samples="given",
    )


def _check_exact_sums_rise(call: Call, x: Any, result: np.dtype[Any]) -> None:
    if result.kind == "c":
        raise TypeError("complex sums have no order to be monotone in; pass x.real")
    if x.size and x.dtype.kind not in "bu":

        def has_negative() -> bool:
            on_host = isinstance(x, np.ndarray)
            return bool((x < 0).any() if on_host else greatest(x, call.gpu, _is_negative))

        if decide(has_negative, assumed=False):
            raise ValueError(
                f"x has a negative weight, and {result} has no NaN to mark that with; pass "
                "dtype=float, or leave monotone out"
            )


def _is_negative(weight: Value) -> Value:
    return cast(weight < 0, "uint32")


def _across(shape: Shape, axis: int | None) -> Shape:
    return () if axis is None else shape[:axis] + shape[axis + 1 :]


def _result_shape(shape: Shape, axis: int | None, is_longer: bool) -> Shape:
    line = (lines_of(shape, axis)[1] + is_longer,)
    return line if axis is None else shape[:axis] + line + shape[axis + 1 :]


def _job(
    name: str,
    arithmetic: Arithmetic,
    arrays: Sequence[Any],
    axis: int | None,
    walk: _Walk,
    starts: Sequence[Any] = (),
) -> tuple[FlatScan | AxisScan, dict[str, Any], dict[str, Any], list[Layout]]:
    """The primitive, with its sizes, its operands and its results' layouts."""
    outer, length, inner = lines_of(arrays[0].shape, axis)
    if (
        length == 1 and not walk.include_initial
    ):  # Each element is a line, so they can be neighbours.
        outer, inner = outer * inner, 1
    sizes = {"outer": outer, "length": length, "inner": inner, "count": length, **parts.SIZES}
    sizes["exclusive"], operands = int(walk.exclusive), arithmetic.operands(arrays)
    for key, start in arithmetic.operands(starts, "initial").items():
        if isinstance(start, np.generic) and arithmetic.by_parts:
            sizes |= parts.scalars_of(key, start)
        elif isinstance(start, np.generic):
            sizes |= number_scalars(key, start, name_of(start.dtype))
        else:
            operands[key] = start
    is_flat = outer == inner == 1 and not (
        walk.reverse or walk.include_initial or arithmetic.by_parts
    )
    kinds = tuple((start.dtype, isinstance(start, np.generic)) for start in starts)
    form = is_flat, walk.reverse, walk.include_initial, walk.include_initial and outer == 1
    layouts = arithmetic.layouts(_result_shape(arrays[0].shape, axis, walk.include_initial))
    return _primitive(name, arithmetic, kinds, *form), sizes, operands, layouts


@functools.lru_cache(1024)
def _primitive(
    name: str,
    arithmetic: Arithmetic,
    starts: tuple[tuple[np.dtype[Any], bool], ...],  # A dtype, and whether it is one number.
    is_flat: bool,
    reverse: bool,
    include_initial: bool,
    is_one_line: bool,
) -> FlatScan | AxisScan:
    operator, totals = arithmetic.operator, arithmetic.totals()
    outer = () if is_one_line else ("outer",)  # One line needs no division to find its place.
    along = "count" if is_flat else "period" if include_initial else "length"
    rows, columns = ((along,), ()) if is_flat else ((*outer, along), ("inner",))
    if include_initial:
        fields = arithmetic.read((*outer, "length", "inner"), length=index(along) - 1)
        pairs = zip(inline(operator.identity), arithmetic.enter(fields), strict=True)
        fields = [where(index(along) == 0, *pair) for pair in pairs]
    else:
        fields = arithmetic.enter(arithmetic.read(rows + columns))
    if starts:  # It joins the first element, as the rest may overflow without it.
        named = arithmetic.operands(starts, "initial").items()
        across = rows[:-1] + columns
        start = arithmetic.enter([_start(arithmetic, across, key, *kind) for key, kind in named])
        is_first = index(along) == (size(along) - 1 if reverse else 0)
        fields = [*map(partial(where, is_first), inline(operator.combine, *start, *fields), fields)]
        totals = [*map(partial(where, is_first & (size("exclusive") == 1)), start, totals)]
    store = arithmetic.write(arithmetic.leave(totals), rows + columns)
    given = name, arithmetic.types, Space(rows, columns + arithmetic.columns), freeze(fields), store
    if is_flat:
        return FlatScan(*given, operator)
    return AxisScan(*given, operator, reverse, int(include_initial))


def _start(
    arithmetic: Arithmetic, axes: tuple[str, ...], name: str, dtype: np.dtype[Any], is_number: bool
) -> Value:
    if is_number:
        return (
            parts.number_part(name, dtype) if arithmetic.by_parts else number(name, name_of(dtype))
        )
    array = parts.array_of(name, dtype, axes, arithmetic.by_parts)
    return parts.own_part(array) if arithmetic.by_parts else array.read()
