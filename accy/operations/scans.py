"""Prefix scans along an axis: by a named fold, or by a user's operator."""

from typing import SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import axis_or_none
from accy.arguments.dtypes import check_numeric, result_dtype, spoils_identity
from accy.arguments.placement import DeviceLike
from accy.expressions import tracing
from accy.expressions.dtypes import Dtype
from accy.expressions.tracing import Value
from accy.lazy.accepting import result_goes_to
from accy.lazy.array import Lazy
from accy.lazy.folding import (
    dtypes_of,
    elements_of,
    label_for,
    result_of,
    statistic_of,
    with_identities,
)
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.fields import combining
from accy.operations.initial import accept_initial
from accy.operations.operator import Operator
from accy.operations.skipping import Skipping, skipping
from accy.program import building
from accy.program.checks import NotNegative
from accy.program.nodes import Node, Walk
from accy.runtime.arrays import Array
from accy.statistics.folds import MAX, MIN, PROD, SUM, Fold


@operation(answers.scanning(np.add), rounds=True, splits=True)
def cumsum(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: ArrayLike = None,
    monotone: bool = False,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix sums of `x`, as `numpy.cumsum`.

    If no element is negative they never fall, and a zero leaves them exactly as they were.

    The same holds for `cumulative_sum` and `segment_cumsum`, so sampling by these sums never picks
    a weight of zero.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is on its device.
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
    where
        Bools that broadcast against `x`. Where one is false, the sum stays as it was.
    skipna
        Whether to pass over NaN, NaT and nulls in the same way.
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
    return _fold(
        SUM, skipping(x, where, skipna, device, schedule), axis, dtype, out, walk, initial, monotone
    )


@operation(answers.scanning(np.multiply), rounds=True, splits=True)
def cumprod(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix products of `x`, as `numpy.cumprod`.

    A float result is the exact product, rounded. So it comes back into range where that does, and a
    zero makes it 0 even after an overflow.

    Parameters
    ----------
    x, axis, dtype, out, exclusive, reverse, initial, where, skipna, device, schedule
        As for `cumsum`. An exclusive scan starts from 1.

    Examples
    --------
    >>> accy.cumprod([2, 3, 4])
    array([ 2,  6, 24])
    """
    walk = Walk(bool(exclusive), bool(reverse))
    return _fold(
        PROD, skipping(x, where, skipna, device, schedule), axis, dtype, out, walk, initial
    )


@operation(answers.scanning(np.maximum), splits=True)
def cummax(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    out: ArrayLike = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The running maximum of `x`, in its dtype. A NaN spreads to all that follows.

    Parameters
    ----------
    x, axis, out, exclusive, reverse, initial, where, skipna, device, schedule
        As for `cumsum`. An exclusive scan starts from -inf, or the dtype's least value.

    Examples
    --------
    >>> accy.cummax([1, 3, 2, 4])
    array([1, 3, 3, 4])
    """
    walk = Walk(bool(exclusive), bool(reverse))
    return _fold(MAX, skipping(x, where, skipna, device, schedule), axis, None, out, walk, initial)


@operation(answers.scanning(np.minimum), splits=True)
def cummin(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    out: ArrayLike = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The running minimum of `x`, in its dtype. A NaN spreads to all that follows.

    Parameters
    ----------
    x, axis, out, exclusive, reverse, initial, where, skipna, device, schedule
        As for `cumsum`. An exclusive scan starts from inf, or the dtype's greatest value.

    Examples
    --------
    >>> accy.cummin([3, 4, 1, 2])
    array([3, 3, 1, 1])
    """
    walk = Walk(bool(exclusive), bool(reverse))
    return _fold(MIN, skipping(x, where, skipna, device, schedule), axis, None, out, walk, initial)


@operation(answers.scanning(np.add), rounds=True, splits=True)
def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    include_initial: bool = False,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix sums of `x`, as `numpy.cumulative_sum`.

    Parameters
    ----------
    x, axis, dtype, out, where, skipna, device, schedule
        As for `cumsum`, but an array of several axes must name one.
    include_initial
        Put a 0 first, which turns counts into CSR offsets.

    Examples
    --------
    >>> accy.cumulative_sum([2, 0, 3], include_initial=True)
    array([0, 2, 2, 5])
    """
    return _cumulative(
        SUM, skipping(x, where, skipna, device, schedule), axis, dtype, out, include_initial
    )


@operation(answers.scanning(np.multiply), rounds=True, splits=True)
def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    include_initial: bool = False,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix products of `x`, as `numpy.cumulative_prod`.

    Parameters
    ----------
    x, axis, dtype, out, include_initial, where, skipna, device, schedule
        As for `cumulative_sum`. What goes first is a 1.

    Examples
    --------
    >>> accy.cumulative_prod([2, 3], include_initial=True)
    array([1, 2, 6])
    """
    return _cumulative(
        PROD, skipping(x, where, skipna, device, schedule), axis, dtype, out, include_initial
    )


@operation(answers.scan_with, rounds=True, splits=True)
def scan(
    operator: Operator | np.ufunc,
    x: ArrayLike,
    axis: SupportsIndex | None = -1,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: ArrayLike = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array | tuple[Array, ...]:
    """The prefixes of `x` under your own operator, in one pass.

    Parameters
    ----------
    operator
        An `accy.Operator`, or a ufunc such as `numpy.maximum`. It need not commute: elements are
        combined in their order.
    x
        An array, or a tuple of up to 16 that broadcast together. The result has the same form and
        dtypes.
    axis, exclusive, reverse, device, schedule
        As for `cumsum`. With `reverse`, the earlier element is the one at the higher index.
    initial
        What goes before the first element, in the form of `x`. It broadcasts against `x` less its
        axis. A number that would wrap is a ValueError.

    Examples
    --------
    The greatest so far, and how often it has occurred:

    >>> def ties(a, b):
    ...     best = np.maximum(a[0], b[0])
    ...     return best, a[1] * (a[0] == best) + b[1] * (b[0] == best)
    >>> accy.scan(accy.Operator(ties, identity=(0, 0)), ([3, 3, 5, 1], [1, 1, 1, 1]))
    (array([3, 3, 5, 5]), array([1, 2, 1, 1]))
    """
    own = combining(operator, x, device, schedule)
    axis = axis_or_none(axis, max(own.fields[0].ndim, 1), "scan")
    lines = [as_lines(each, axis) for each in own.fields]
    given = {} if initial is None else own.unpack(initial, "initial")
    pairs = zip(given.items(), own.dtypes, strict=False)
    starts = [accept_initial(*named, dtype, lines[0].shape, axis or 0) for named, dtype in pairs]
    scanned = building.scan(
        own.label(),
        own.statistic,
        own.elements(lines),
        own.work_dtypes,
        axis or 0,
        Walk(bool(exclusive), bool(reverse)),
        starts=own.elements(starts) if starts else (),
    )
    return own.results(scanned)


def as_lines(x: Lazy, axis: int | None) -> Node:
    """With no axis, or no axes, it is one line."""
    return x._node if axis is not None and x.ndim else building.reshape(x._node, (x.size,))


def mask_of_lines(x: Skipping, axis: int | None) -> Node | None:
    is_kept, values = x.is_kept(), x.values
    if is_kept is None or (axis is not None and values.ndim):
        return is_kept
    return building.reshape(building.broadcast(is_kept, values.shape), (values.size,))


def _cumulative(
    fold: Fold,
    given: Skipping,
    axis: object,
    dtype: DTypeLike | None,
    out: ArrayLike,
    is_longer: bool,
) -> Array:
    x = given.values
    if axis is None and x.ndim > 1:
        raise ValueError(
            f"x has {x.ndim} axes, so axis is needed; accy.cum{fold.name} flattens instead"
        )
    axis = axis_or_none(axis, max(x.ndim, 1), f"cumulative_{fold.name}")
    return _fold(fold, given, axis, dtype, out, Walk(include_initial=bool(is_longer)))


def _fold(
    fold: Fold,
    given: Skipping,
    axis: object,
    dtype: DTypeLike | None,
    out: ArrayLike,
    walk: Walk,
    initial: ArrayLike = None,
    monotone: bool = False,
) -> Array:
    name, x = f"cum{fold.name}", given.values
    axis = axis_or_none(axis, max(x.ndim, 1), name)
    lines, is_kept, along = as_lines(x, axis), mask_of_lines(given, axis), axis or 0
    shape = building.resized(lines.shape, along, lines.shape[along] + walk.include_initial)
    output = result_goes_to(out, shape)
    result, starts = result_dtype(fold, x.dtype, dtype, output), tuple[Node, ...]()
    if initial is not None:
        starts = elements_of(fold, accept_initial("initial", initial, result, shape, along), result)
    elif walk.exclusive and spoils_identity(fold, result, output):
        raise TypeError(
            f"an exclusive scan starts from the identity of {result}, which out cannot hold; make "
            f"out {result}"
        )
    if monotone:
        lines = _as_weights(x, lines, is_kept, result)
    label = label_for(x._trace, fold, x.dtype, result, name)
    elements = with_identities(fold, elements_of(fold, lines, result), result, is_kept)
    statistic, dtypes = statistic_of(fold, result), dtypes_of(fold, result)
    fields = building.scan(label, statistic, elements, dtypes, along, walk, None, starts)
    return x._with(result_of(fields, result))


def _as_weights(x: Lazy, lines: Node, is_kept: Node | None, result: Dtype) -> Node:
    """A negative weight becomes NaN, or is an error if the result is an integer."""
    check_numeric(result)
    if result.kind == "c":
        raise TypeError("complex sums have no order to be monotone in; pass x.real")
    if result.kind == "f":
        return building.elementwise(_nan_if_negative, lines, building.astype(lines, result))
    if x.dtype.kind not in "bu":
        way_out = "pass dtype=float, or leave monotone out"
        message = f"x has a negative weight, and {result} has no NaN to mark that with; {way_out}"
        (kept,) = with_identities(SUM, (lines,), result, is_kept) if is_kept else (x._node,)
        x._trace.check(kept, NotNegative(message))
    return lines


def _nan_if_negative(weight: Value, as_result: Value) -> Value:
    return tracing.where(weight < 0, np.nan, as_result)
