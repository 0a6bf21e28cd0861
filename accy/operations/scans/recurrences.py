"""Scans whose operators have several fields."""

import functools
from dataclasses import replace
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from accy.arguments.axis import axis_or_none, one_axis
from accy.arguments.broadcasting import Shape, broadcast_shape
from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype, check_real, float_for, part_of
from accy.arguments.fill import accept_number
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.cpu.backend import Hazard
from accy.expressions.dtypes import name_of
from accy.expressions.folds import Accumulation
from accy.expressions.scaled import recurrence, recurrence_through_infinities
from accy.expressions.statistics import sum_of_exponentials
from accy.model.schedule import Schedule
from accy.operations.chunks.streaming import streams
from accy.operations.elementwise.calling import take_in
from accy.operations.framework import answers
from accy.operations.framework.arithmetic import Arithmetic, of_accumulation
from accy.operations.framework.declaration import operation
from accy.operations.framework.mapping import broadcast_to
from accy.operations.jobs.lines import Walk, accept_initial, across, scan_lines


def _logcumsumexp(x: NDArray[Any], **options: Any) -> Any:
    return answers.scanning(np.logaddexp)(x.astype(float_for(x.dtype)), **options)


def _looping(a: NDArray[Any], b: NDArray[Any], axis: int = -1, reverse: bool = False) -> Any:
    step, h = -1 if reverse else 1, np.zeros((), b.dtype)
    a, b = (np.moveaxis(each, axis, 0)[::step] for each in (a, b))
    states = [h := factor * h + term for factor, term in zip(a, b, strict=True)]
    return np.moveaxis(np.array(states)[::step], 0, axis)


@operation(_logcumsumexp, rounds=True)
@streams
def logcumsumexp(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """log(cumsum(exp(x))), which is finite for any finite `x`.

    Parameters
    ----------
    x, axis, exclusive, reverse, device, schedule
        As for `cumsum`. Integers give float64, and an exclusive scan starts from -inf.

    Examples
    --------
    >>> accy.logcumsumexp([1000.0, 1000.0]).round(2).tolist()
    [1000.0, 1000.69]
    """
    call, x = Call.on(x, device, schedule)
    check_real(x.dtype)
    axis, walk = axis_or_none(axis, max(x.ndim, 1), "logcumsumexp"), Walk(exclusive, reverse)
    y: Array = scan_lines(
        "logcumsumexp", call, _log_of_sums(x.dtype, call.on_cpu), [x], axis, walk
    )[0]
    return y


@operation(_looping, rounds=True)
@streams
def linear_scan(
    a: Any,
    b: Any,
    axis: SupportsIndex = -1,
    *,
    initial: Any = None,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The recurrence h[t] = a[t] * h[t - 1] + b[t], in one pass, with no division.

    Parameters
    ----------
    a, b
        Arrays in one place, or numbers. They broadcast and promote as in `a * b`.
    axis
        The axis of time, in their broadcast shape.
    initial
        The state before the first step; by default 0. It broadcasts against that shape less the
        axis.
    reverse
        Run from the end, so that h[t] = a[t] * h[t + 1] + b[t].
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.linear_scan(0.5, [4.0, 2.0, 1.0], initial=8)
    array([8., 6., 4.])
    """
    call, given = take_in({"a": a, "b": b}, device, schedule)
    dtype = np.result_type(*(getattr(each, "dtype", each) for each in given))
    arrays = [
        each if hasattr(each, "dtype") else np.asarray(accept_number(each, dtype, name))
        for name, each in zip("ab", given, strict=True)
    ]
    shape = broadcast_shape({"a": arrays[0].shape, "b": arrays[1].shape})
    axis = one_axis(axis, len(shape), "linear_scan")
    starts = []
    if initial is not None:
        starts = [
            dtype.type(1),
            accept_initial(call, "initial", initial, dtype, across(shape, axis)),
        ]
    lacks = [_groups_lacked(array.shape, shape, axis) for array in arrays]
    arrays = [
        broadcast_to(call, array, shape) if lacked is None else array
        for array, lacked in zip(arrays, lacks, strict=True)
    ]
    sources, lacked = tuple(array.dtype for array in arrays), tuple(each or () for each in lacks)
    arithmetic = _steps(sources, dtype, lacked, call.on_cpu).for_call(call)
    walk = Walk(reverse=reverse)
    y: Array = scan_lines("linear_scan", call, arithmetic, arrays, axis, walk, starts, None, shape)[
        0
    ]
    return y


def _groups_lacked(own: Shape, whole: Shape, axis: int) -> tuple[str, ...] | None:
    """Which of the scan's three axes an array is broadcast along; or None, if only part of one."""
    own, lacked = (1,) * (len(whole) - len(own)) + own, []
    groups = {"outer": np.s_[:axis], "length": np.s_[axis : axis + 1], "inner": np.s_[axis + 1 :]}
    for name, axes in groups.items():
        if own[axes] != whole[axes]:
            if {*own[axes]} != {1} or whole[axis] == 1:  # Lines of one element are regrouped.
                return None
            lacked += [name, "count"] if name == "length" else [name]
    return tuple(lacked)


@functools.cache
def _log_of_sums(source: Dtype, on_cpu: bool) -> Arithmetic:
    result = float_for(source)
    accumulation = sum_of_exponentials(name_of(result), on_cpu)
    return of_accumulation(accumulation, (source,), result, (result,), on_cpu)


@functools.lru_cache(256)
def _steps(
    sources: tuple[Dtype, ...], result: Dtype, lacks: tuple[tuple[str, ...], ...], on_cpu: bool
) -> Arithmetic:
    def arithmetic(accumulation: Accumulation) -> Arithmetic:
        return replace(
            of_accumulation(accumulation, sources, result, (result,), on_cpu), lacks=lacks
        )

    quick = arithmetic(recurrence(name_of(part_of(result)), 1 + (result.kind == "c")))
    if result.kind != "f":
        return quick
    safe = arithmetic(recurrence_through_infinities(name_of(result)))
    return replace(quick, safe=safe, hazards=Hazard.INVALID) if on_cpu else safe
