"""Scans whose operators have several fields."""

from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import axis_or_none, one_axis
from accy.arguments.dtypes import check_real
from accy.arguments.fill import accept_number
from accy.arguments.placement import DeviceLike
from accy.expressions.dtypes import Dtype, float_for, part_of
from accy.lazy.folding import carried, dtypes_of, result_of, types_of
from accy.lazy.trace import active
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.filling import value_or_fill
from accy.operations.groups import groups_by_offsets
from accy.operations.initial import accept_initial, at_first_rows
from accy.operations.products import product_of
from accy.operations.scans import as_lines, mask_of_lines
from accy.operations.skipping import accept_mask, all_of, skipping, skipping_together
from accy.program import building
from accy.program.nodes import Node, Walk
from accy.runtime.arrays import Array, HostArray
from accy.statistics.exponentials import LOGSUMEXP
from accy.statistics.folds import PROD, SUM
from accy.statistics.recurrence import DECAYING, RECURRENCE


def _logcumsumexp(x: HostArray, **options: object) -> HostArray:
    return answers.scanning(np.logaddexp)(x.astype(float_for(x.dtype)), **options)


def _looping(a: HostArray, b: HostArray, axis: int = -1, reverse: bool = False) -> HostArray:
    step, h = -1 if reverse else 1, np.zeros((), b.dtype)
    a, b = (np.moveaxis(each, axis, 0)[::step] for each in (a, b))
    states = [h := factor * h + term for factor, term in zip(a, b, strict=True)]
    return np.moveaxis(np.array(states)[::step], 0, axis)


@operation(_logcumsumexp, rounds=True, splits=True)
def logcumsumexp(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """log(cumsum(exp(x))), which is finite for any finite `x`.

    Parameters
    ----------
    x, axis, exclusive, reverse, where, skipna, device, schedule
        As for `cumsum`. Integers give float64, and an exclusive scan starts from -inf.

    Examples
    --------
    >>> accy.logcumsumexp([1000.0, 1000.0]).round(2).tolist()
    [1000.0, 1000.69]
    """
    given = skipping(x, where, skipna, device, schedule)
    x = given.values
    check_real(x.dtype)
    axis, result = axis_or_none(axis, max(x.ndim, 1), "logcumsumexp"), LOGSUMEXP.dtype(x.dtype)
    label = x._trace.label(types_of(x.dtype, result), "given")
    walk = Walk(bool(exclusive), bool(reverse))
    lines = as_lines(x, axis)
    if is_kept := mask_of_lines(given, axis):
        lines = value_or_fill(
            is_kept, building.astype(lines, result), building.literal(-np.inf, result)
        )
    return x._with(*building.scan(label, LOGSUMEXP, (lines,), (result,), axis or 0, walk))


@operation(_looping, rounds=True, splits=True)
def linear_scan(
    a: ArrayLike,
    b: ArrayLike,
    axis: SupportsIndex = -1,
    *,
    offsets: ArrayLike = None,
    initial: ArrayLike = None,
    reverse: bool = False,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The recurrence h[t] = a[t] * h[t - 1] + b[t], in one pass, with no division.

    For real numbers it has the plain loop's infinities and NaNs, but where that loop overflows and
    then decays, it may give the true, finite value. Not even a NaN crosses into the next segment.

    Parameters
    ----------
    a, b
        Arrays in one place, or numbers. They broadcast and promote as in `a * b`.
    axis
        The axis of time, in their broadcast shape.
    offsets
        Offsets or `Segments` along that axis. The state starts afresh in each segment.
    initial
        The state before the first step; by default 0. It broadcasts against that shape less the
        axis, or has a row for each segment.
    reverse
        Run from the end, so that h[t] = a[t] * h[t + 1] + b[t].
    where, skipna
        As for `cumsum`. A step that is skipped leaves the state as it was.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.linear_scan(0.5, [4.0, 2.0, 1.0], initial=8)
    array([8., 6., 4.])
    """
    given, is_present = skipping_together({"a": a, "b": b}, skipna, device, schedule)
    trace, step = active(), building.elementwise(np.multiply, *(each._node for each in given))
    dtype, along = step.dtype, one_axis(axis, len(step.shape), "linear_scan")
    nodes = [
        trace.number(accept_number(value, dtype, name))
        if type(value) in (int, float, complex)
        else lazy._node
        for name, value, lazy in zip("ab", (a, b), given, strict=True)
    ]
    types = types_of(*(each.dtype for each in nodes), dtype)
    groups = None if offsets is None else groups_by_offsets(offsets, step.shape[along], "raise")
    if is_kept := all_of(*is_present, accept_mask(where, step.shape, groups and along)):
        nodes = _standing_still_unless(is_kept, nodes, dtype)
    starts = []
    if initial is not None:
        segments = groups and groups.segments
        state = accept_initial("initial", initial, dtype, step.shape, along, segments)
        if groups:
            is_first, (state,) = at_first_rows(
                [state], offsets, groups, step.shape, along, bool(reverse)
            )
            nodes = _starting_from(state, is_first, nodes, dtype)
        else:
            starts = [building.literal(1, part_of(dtype)), state]

    def parts(operands: Sequence[Node]) -> tuple[Node, ...]:
        if dtype.kind != "c":
            return tuple(building.astype(each, dtype) for each in operands)
        return tuple(part for each in operands for part in building.real_and_imaginary(each))

    label = trace.label(f"{types}_complex" if dtype.kind == "c" else types, "given")
    is_an_average = groups and type(a) is float and abs(a) <= 1 and dtype.kind == "f"
    statistic = DECAYING if is_an_average and trace.takes_cpu_shortcuts else RECURRENCE
    dtypes, walk = dtypes_of(PROD, dtype), Walk(reverse=bool(reverse))
    fields = building.scan(
        label, statistic, parts(nodes), dtypes, along, walk, groups, parts(starts)
    )
    return given[0]._with(result_of(fields, dtype))


def _standing_still_unless(is_kept: Node, step: Sequence[Node], dtype: Dtype) -> list[Node]:
    a, b = (building.converted(each, dtype) for each in step)
    return [
        value_or_fill(is_kept, a, _number(1, dtype)),
        value_or_fill(is_kept, b, _number(0, dtype)),
    ]


def _number(value: int, dtype: Dtype) -> Node:
    return building.converted(building.literal(value, part_of(dtype)), dtype)


def _starting_from(state: Node, is_first: Node, step: Sequence[Node], dtype: Dtype) -> list[Node]:
    """A segment's first step is taken here, and becomes one that ignores the state before it."""
    a, b, state = (building.converted(each, dtype) for each in (*step, state))
    (product,) = product_of(a, state, dtype, SUM)
    taken = building.elementwise(np.add, product, *carried(b, dtype))
    first = building.reinterpret(building.astype(taken, part_of(dtype)), dtype)
    return [value_or_fill(is_first, _number(0, dtype), a), value_or_fill(is_first, first, b)]
