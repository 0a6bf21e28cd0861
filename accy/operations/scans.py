"""Prefix scans along an axis."""

import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.axis import axis_or_none, lines_of
from accy.arguments.broadcasting import broadcast_shape
from accy.arguments.call import Call
from accy.arguments.dtypes import check_numeric, result_dtype, spoils_identity
from accy.arguments.fill import accept_number
from accy.arguments.out import Out, dtype_of
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.expressions.access import NamedArray, Space, index, number, number_scalars
from accy.expressions.dtypes import name_of
from accy.expressions.folds import MAX, MIN, PROD, SUM, Fold
from accy.expressions.tracing import freeze, inline, where
from accy.model.schedule import Schedule
from accy.operations.elementwise.mapping import broadcast_to
from accy.operations.framework import answers, parts
from accy.operations.framework.arithmetic import Arithmetic, of_fold, of_operator
from accy.operations.framework.declaration import operation
from accy.operations.framework.operator import Operator, keeps_its_kind
from accy.primitives.scan.axis import AxisScan
from accy.primitives.scan.flat import FlatScan


@operation(answers.scanning(np.add), rounds=True)
def cumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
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
    device
        Where to run, if `x` is on the host.
    schedule
        One of `accy.schedules(...)`, in place of the tuned or default one.

    Examples
    --------
    >>> accy.cumsum([1, 2, 3]), accy.cumsum([1, 2, 3], exclusive=True, reverse=True)
    (array([1, 3, 6]), array([5, 3, 0]))
    """
    return _fold(SUM, *Call.on(x, device, schedule), axis, dtype, out, exclusive, reverse)


@operation(answers.scanning(np.multiply), rounds=True)
def cumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix products of `x`, as `numpy.cumprod`.

    Parameters
    ----------
    x, axis, dtype, out, exclusive, reverse, device, schedule
        As for `cumsum`. An exclusive scan starts from 1.

    Examples
    --------
    >>> accy.cumprod([2, 3, 4])
    array([ 2,  6, 24])
    """
    return _fold(PROD, *Call.on(x, device, schedule), axis, dtype, out, exclusive, reverse)


@operation(answers.scanning(np.maximum))
def cummax(
    x: Any,
    axis: SupportsIndex | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The running maximum of `x`, in its dtype. A NaN spreads to all that follows.

    Parameters
    ----------
    x, axis, out, exclusive, reverse, device, schedule
        As for `cumsum`. An exclusive scan starts from -inf, or the dtype's least value.

    Examples
    --------
    >>> accy.cummax([1, 3, 2, 4])
    array([1, 3, 3, 4])
    """
    return _fold(MAX, *Call.on(x, device, schedule), axis, None, out, exclusive, reverse)


@operation(answers.scanning(np.minimum))
def cummin(
    x: Any,
    axis: SupportsIndex | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The running minimum of `x`, in its dtype. A NaN spreads to all that follows.

    Parameters
    ----------
    x, axis, out, exclusive, reverse, device, schedule
        As for `cumsum`. An exclusive scan starts from inf, or the dtype's greatest value.

    Examples
    --------
    >>> accy.cummin([3, 4, 1, 2])
    array([3, 3, 1, 1])
    """
    return _fold(MIN, *Call.on(x, device, schedule), axis, None, out, exclusive, reverse)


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
    return _fold(SUM, call, x, axis, dtype, out, False, False, bool(include_initial))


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
    across = () if axis is None else shape[:axis] + shape[axis + 1 :]
    given = {} if initial is None else operator._unpack(initial, "initial")
    pairs = zip(given.items(), arrays, strict=False)
    starts = [_accept_initial(call, *named, array.dtype, across) for named, array in pairs]
    results = _scan("scan", call, arithmetic, arrays, axis, exclusive, reverse, starts=starts)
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
    exclusive: bool,
    reverse: bool,
    include_initial: bool = False,
) -> Array:
    name = f"cum{fold.name}"
    axis = axis_or_none(axis, max(x.ndim, 1), name)
    output = call.accept_out(out, _result_shape(x.shape, axis, include_initial))
    result = result_dtype(fold, x.dtype, dtype, dtype_of(output))
    if exclusive and spoils_identity(fold, result, dtype_of(output)):
        raise TypeError(
            f"an exclusive scan starts from the identity of {result}, which out cannot hold; make "
            f"out {result}, or cast x first"
        )
    arithmetic = of_fold(call, fold, x.dtype, result, output)
    return _scan(name, call, arithmetic, [x], axis, exclusive, reverse, include_initial, output)[0]


def _result_shape(shape: tuple[int, ...], axis: int | None, is_longer: bool) -> tuple[int, ...]:
    line = (lines_of(shape, axis)[1] + is_longer,)
    return line if axis is None else shape[:axis] + line + shape[axis + 1 :]


def _scan(
    name: str,
    call: Call,
    arithmetic: Arithmetic,
    arrays: Sequence[Any],
    axis: int | None,
    exclusive: bool,
    reverse: bool,
    include_initial: bool = False,
    out: Out | None = None,
    starts: Sequence[Any] = (),
) -> list[Array]:
    outer, length, inner = lines_of(arrays[0].shape, axis)
    if length == 1 and not include_initial:  # Each element is a line, so they can be neighbours.
        outer, inner = outer * inner, 1
    sizes = {"outer": outer, "length": length, "inner": inner, "count": length, **parts.SIZES}
    sizes["exclusive"], operands = int(bool(exclusive)), arithmetic.operands(arrays)
    for key, start in arithmetic.operands(starts, "initial").items():
        if isinstance(start, np.generic):
            sizes |= number_scalars(key, start, name_of(start.dtype))
        else:
            operands[key] = start
    is_flat = outer == inner == 1 and not (reverse or include_initial or arithmetic.by_parts)
    kinds = tuple((name_of(start.dtype), isinstance(start, np.generic)) for start in starts)
    primitive = _primitive(
        name,
        arithmetic,
        kinds,
        is_flat,
        bool(reverse),
        include_initial,
        include_initial and outer == 1,
    )
    layouts = arithmetic.layouts(_result_shape(arrays[0].shape, axis, include_initial))
    return call.finish(primitive, sizes, operands, layouts, arithmetic.samples, out)


@functools.lru_cache(1024)
def _primitive(
    name: str,
    arithmetic: Arithmetic,
    starts: tuple[tuple[str, bool], ...],  # Each field's dtype, and whether it is one number.
    is_flat: bool,
    reverse: bool,
    include_initial: bool,
    is_one_line: bool,
) -> FlatScan | AxisScan:
    operator, totals = arithmetic.operator, arithmetic.totals()
    if starts:
        across = () if is_flat else ("outer", "inner")
        start = [
            number(key, dtype) if is_number else NamedArray(key, dtype, across).read()
            for key, (dtype, is_number) in arithmetic.operands(starts, "initial").items()
        ]
        totals = inline(operator.combine, *arithmetic.enter(start), *totals)
    results, label = arithmetic.leave(totals), (name, arithmetic.types)
    if is_flat:
        load = freeze(arithmetic.enter(arithmetic.read(("count",))))
        return FlatScan(
            *label, Space(("count",)), load, arithmetic.write(results, ("count",)), operator
        )

    outer = () if is_one_line else ("outer",)  # One line needs no division to find its place.
    rows = (*outer, "period" if include_initial else "length")
    at = {"length": index("period") - 1} if include_initial else {}
    fields = arithmetic.enter(arithmetic.read((*outer, "length", "inner"), **at))
    if include_initial:
        pairs = zip(inline(operator.identity), fields, strict=True)
        fields = [where(index("period") == 0, *pair) for pair in pairs]
    space, store = (
        Space(rows, ("inner", *arithmetic.columns)),
        arithmetic.write(results, (*rows, "inner")),
    )
    return AxisScan(*label, space, freeze(fields), store, operator, reverse, int(include_initial))
