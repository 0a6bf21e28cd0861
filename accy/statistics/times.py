"""Folds of dates and durations, with NumPy's rule that one NaT makes the result NaT.

An element is a time's int64 ticks, and its state. The greatest state of the elements is that of
their total.
"""

import functools
from dataclasses import replace

import numpy as np

from accy.expressions.dtypes import INDEX, NAT, Dtype
from accy.expressions.operators import GREATEST_COUNT, Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, inline, parameters, where
from accy.statistics.folds import SUM, Fold
from accy.statistics.siblings import side_by_side
from accy.statistics.statistic import Accumulator

ABSENT, PRESENT, NOT_A_TIME = range(3)
_INT64 = np.dtype(np.int64)


def state_of(ticks: Value) -> Value:
    return where(ticks == NAT, constant(NOT_A_TIME, "uint32"), PRESENT)


@functools.cache
def of_times(fold: Fold) -> Fold:
    """For a sum, a mean, a minimum or a maximum. With no times, a sum is 0, and others NaT."""

    def build(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
        plain = _exact_mean() if fold.averages else fold.build((_INT64,), _INT64, on_cpu)
        operator = side_by_side((plain.operator, GREATEST_COUNT))
        ticks, state = parameters(["int64", "uint32"])
        pairs = zip(plain.entered([ticks]), inline(plain.operator.identity), strict=True)
        entered = [where(state == PRESENT, *pair) for pair in pairs]
        *totals, total_state, count = parameters([*operator.fields, INDEX])
        is_a_time = total_state != NOT_A_TIME if fold is SUM else total_state == PRESENT
        (value,) = inline(plain.leave, *totals, count)
        return Accumulator(
            operator, freeze([*entered, state]), freeze([where(is_a_time, value, NAT)])
        )

    return replace(fold, build=build, samples="given")


def _exact_mean() -> Accumulator:
    """It is truncated, as NumPy's is, but is right even if the sum wraps.

    A sum in floats gives a near quotient. The wrapped sum then gives the exact remainder of that.
    """
    operator = side_by_side(
        tuple(Monoid.of_ufunc("sum", np.add, each, 0) for each in ("int64", "float64"))
    )
    (ticks,), (wrapped, rough, rows) = parameters(["int64"]), parameters([*operator.fields, INDEX])
    count = np.maximum(cast(rows, "int64"), 1)
    near = cast(rough / count, "int64")
    rest = wrapped - near * count
    floor = near + rest // count
    mean = floor + cast((floor < 0) & (rest % count != 0), "int64")
    return Accumulator(operator, freeze([ticks, cast(ticks, "float64")]), freeze([mean]))
