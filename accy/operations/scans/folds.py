"""Scans by a named fold, or by a user's operator."""

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.axis import axis_or_none
from accy.arguments.call import Call
from accy.arguments.dtypes import result_dtype, spoils_identity
from accy.arguments.greatest import greatest
from accy.arguments.out import dtype_of
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.expressions.folds import MAX, MIN, PROD, SUM, Fold
from accy.expressions.tracing import Value, cast
from accy.model.schedule import Schedule
from accy.operations.chunks.streaming import streams
from accy.operations.framework import answers
from accy.operations.framework.arithmetic import of_fold, of_operator
from accy.operations.framework.declaration import operation
from accy.operations.framework.operator import Operator
from accy.operations.jobs.lines import Walk, accept_initial, across, result_shape, scan_lines
from accy.runtime.execution import decide


@operation(answers.scanning(np.add), rounds=True)
@streams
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

    If no element is negative they never fall, and a zero leaves them exactly as they were.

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
        Check that no element is negative. One that is makes the rest of its line NaN, or raises
        if the result is an integer.
    device
        Where to run, if `x` is on the host.
    schedule
        One of `accy.schedules(...)`, in place of the tuned or default one.

    Examples
    --------
    >>> accy.cumsum([1, 2, 3]), accy.cumsum([1, 2, 3], exclusive=True, reverse=True)
    (array([1, 3, 6]), array([5, 3, 0]))
    """
    walk = Walk(bool(exclusive), bool(reverse))
    return _fold(SUM, *Call.on(x, device, schedule), axis, dtype, out, walk, initial, monotone)


@operation(answers.scanning(np.multiply), rounds=True)
@streams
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
    walk = Walk(bool(exclusive), bool(reverse))
    return _fold(PROD, *Call.on(x, device, schedule), axis, dtype, out, walk, initial)


@operation(answers.scanning(np.maximum))
@streams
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
    walk = Walk(bool(exclusive), bool(reverse))
    return _fold(MAX, *Call.on(x, device, schedule), axis, None, out, walk, initial)


@operation(answers.scanning(np.minimum))
@streams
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
    walk = Walk(bool(exclusive), bool(reverse))
    return _fold(MIN, *Call.on(x, device, schedule), axis, None, out, walk, initial)


@operation(answers.scanning(np.add), rounds=True)
@streams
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
    return _cumulative(SUM, *Call.on(x, device, schedule), axis, dtype, out, include_initial)


@operation(answers.scanning(np.multiply), rounds=True)
@streams
def cumulative_prod(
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
    """The prefix products of `x`, as `numpy.cumulative_prod`.

    Parameters
    ----------
    x, axis, dtype, out, include_initial, device, schedule
        As for `cumulative_sum`. What goes first is a 1.

    Examples
    --------
    >>> accy.cumulative_prod([2, 3], include_initial=True)
    array([1, 2, 6])
    """
    return _cumulative(PROD, *Call.on(x, device, schedule), axis, dtype, out, include_initial)


@operation(answers.scan_with, rounds=True)
@streams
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
    The greatest so far, and how often it has occurred:

    >>> def ties(a, b):
    ...     best = np.maximum(a[0], b[0])
    ...     return best, a[1] * (a[0] == best) + b[1] * (b[0] == best)
    >>> accy.scan(accy.Operator(ties, identity=(0, 0)), ([3, 3, 5, 1], [1, 1, 1, 1]))
    (array([3, 3, 5, 5]), array([1, 2, 1, 1]))
    """
    call, arrays, arithmetic = of_operator(operator, x, device, schedule)
    shape = arrays[0].shape
    axis = axis_or_none(axis, max(len(shape), 1), "scan")
    given = {} if initial is None else operator._unpack(initial, "initial")
    pairs = zip(given.items(), arrays, strict=False)
    starts = [
        accept_initial(call, *named, array.dtype, across(shape, axis)) for named, array in pairs
    ]
    results = scan_lines("scan", call, arithmetic, arrays, axis, Walk(exclusive, reverse), starts)
    packed: Array | tuple[Array, ...] = operator._pack(results)
    return packed


def _cumulative(
    fold: Fold, call: Call, x: Any, axis: Any, dtype: DTypeLike | None, out: Any, is_longer: bool
) -> Array:
    if axis is None and x.ndim > 1:
        raise ValueError(
            f"x has {x.ndim} axes, so axis is needed; accy.cum{fold.name} flattens instead"
        )
    axis = axis_or_none(axis, max(x.ndim, 1), f"cumulative_{fold.name}")
    return _fold(fold, call, x, axis, dtype, out, Walk(include_initial=bool(is_longer)))


def _fold(
    fold: Fold,
    call: Call,
    x: Any,
    axis: Any,
    dtype: DTypeLike | None,
    out: Any,
    walk: Walk,
    initial: Any = None,
    monotone: bool = False,
) -> Array:
    name = f"cum{fold.name}"
    axis = axis_or_none(axis, max(x.ndim, 1), name)
    output = call.accept_out(out, result_shape(x.shape, axis, walk.include_initial))
    result = result_dtype(fold, x.dtype, dtype, dtype_of(output))
    starts = []
    if initial is not None:
        starts = [accept_initial(call, "initial", initial, result, across(x.shape, axis))]
    elif walk.exclusive and spoils_identity(fold, result, dtype_of(output)):
        raise TypeError(
            f"an exclusive scan starts from the identity of {result}, which out cannot hold; make "
            f"out {result}"
        )
    arithmetic = of_fold(call, fold, x.dtype, result, output)
    if monotone and result.kind == "f":
        arithmetic = arithmetic.of_weights()
    elif monotone:
        check_exact_sums_rise(call, x, result)
    y: Array = scan_lines(name, call, arithmetic, [x], axis, walk, starts, output)[0]
    return y


def check_exact_sums_rise(call: Call, x: Any, result: np.dtype[Any]) -> None:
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
