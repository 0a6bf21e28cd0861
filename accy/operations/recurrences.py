"""Scans whose operators have several fields."""

from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import axis_or_none, one_axis
from accy.arguments.dtypes import check_real
from accy.arguments.fill import accept_number
from accy.arguments.placement import DeviceLike
from accy.expressions.dtypes import float_for, part_of
from accy.lazy.accepting import arrays_together, first_array
from accy.lazy.folding import dtypes_of, result_of, types_of
from accy.lazy.trace import active
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.scans import accept_initial, as_lines
from accy.program import building
from accy.program.nodes import Node, Walk
from accy.runtime.arrays import Array, HostArray
from accy.statistics.exponentials import LOGSUMEXP
from accy.statistics.folds import PROD
from accy.statistics.recurrence import RECURRENCE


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
    x = first_array(x, device, schedule)
    check_real(x.dtype)
    axis, result = axis_or_none(axis, max(x.ndim, 1), "logcumsumexp"), LOGSUMEXP.dtype(x.dtype)
    label = x._trace.label(types_of(x.dtype, result), "given")
    walk = Walk(bool(exclusive), bool(reverse))
    return x._with(
        *building.scan(label, LOGSUMEXP, (as_lines(x, axis),), (result,), axis or 0, walk)
    )


@operation(_looping, rounds=True, splits=True)
def linear_scan(
    a: ArrayLike,
    b: ArrayLike,
    axis: SupportsIndex = -1,
    *,
    initial: ArrayLike = None,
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
    given = arrays_together({"a": a, "b": b}, device, schedule)
    trace, step = active(), building.elementwise(np.multiply, *(each._node for each in given))
    dtype, along = step.dtype, one_axis(axis, len(step.shape), "linear_scan")
    nodes = [
        trace.number(accept_number(value, dtype, name))
        if type(value) in (int, float, complex)
        else lazy._node
        for name, value, lazy in zip("ab", (a, b), given, strict=True)
    ]
    starts = []
    if initial is not None:
        starts = [
            building.literal(1, part_of(dtype)),
            accept_initial("initial", initial, dtype, step.shape, along),
        ]

    def parts(operands: Sequence[Node]) -> tuple[Node, ...]:
        if dtype.kind != "c":
            return tuple(building.astype(each, dtype) for each in operands)
        return tuple(part for each in operands for part in building.real_and_imaginary(each))

    types = types_of(*(each.dtype for each in nodes), dtype)
    label = trace.label(f"{types}_complex" if dtype.kind == "c" else types, "given")
    dtypes, walk = dtypes_of(PROD, dtype), Walk(reverse=bool(reverse))
    fields = building.scan(
        label, RECURRENCE, parts(nodes), dtypes, along, walk, None, parts(starts)
    )
    return given[0]._with(result_of(fields, dtype))
