"""The logarithm of a sum of exponentials, and what a softmax divides by."""

from functools import partial

import numpy as np

from accy.expressions.dtypes import Dtype, carried_as, extremes, float_for, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameter, parameters, where
from accy.statistics.statistic import Accumulator, Statistic, accumulated_in
from accy.statistics.variance import centred_in, is_rounded_by_float64


def _log_of_sum(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    return _sum_of_exponentials(carried_as(name_of(result)), on_cpu)


def _peak_and_scale(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    summing = _sum_of_exponentials(centred_in(sources[0]), on_cpu)
    peak, others = parameters(summing.operator.fields)
    scale = 1 / cast(1 + others, carried_as(name_of(float_for(sources[0]))))
    # As in SciPy and PyTorch, an infinite sum has no shares.
    return summing._replace(leave=freeze([peak, where(peak == np.inf, np.nan, scale)]))


LOGSUMEXP = Statistic("logsumexp", _log_of_sum, float_for)
# Its results are the greatest element, and what `share_or_zero` multiplies the powers by.
PEAK_AND_SCALE = Statistic("softmax", _peak_and_scale, lambda x: np.dtype(centred_in(x)))


def share_or_zero(x: Value, is_in_a_segment: Value, peak: Value, scale: Value) -> Value:
    """An element's softmax, from the results of PEAK_AND_SCALE."""
    return where(is_in_a_segment, np.exp(-_distance_below(peak, cast(x, peak.type))) * scale, 0)


def _distance_below(greater: Value, lesser: Value) -> Value:
    """`greater - lesser`, as a float. It is exact for 64-bit integers until it is rounded."""
    if is_rounded_by_float64(greater.type):
        return cast(cast(greater, "uint64") - cast(lesser, "uint64"), "float64")
    difference: Value = greater - lesser
    return difference


def _sum_of_exponentials(dtype: str, on_cpu: bool) -> Accumulator:
    """Its fields are the greatest element, and the sum of exp(element - greatest) of the others.

    The greatest's own 1 is left out, as it would round away a small sum of the others. So where
    there is no element, that field is -1.
    """

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        is_later = a[0] < b[0]
        greater, lesser = ([*map(partial(where, is_later), *pair)] for pair in ((b, a), (a, b)))
        # Equal infinities must not be subtracted. A NaN's gap makes the sum NaN.
        gap = where(a[0] == b[0], 0, _distance_below(greater[0], lesser[0]))
        return [greater[0], greater[1] + (1 + lesser[1]) * np.exp(-gap)]

    real = "float64" if is_rounded_by_float64(dtype) else carried_as(dtype)
    fields = carried_as(dtype), accumulated_in(real, on_cpu)
    (greatest, others), least = parameters(fields), extremes(np.dtype(dtype))[0]
    return Accumulator(
        Monoid.trace("logsumexp", fields, combine, (least, -1), commutative=True),
        enter=freeze([cast(parameter(dtype), fields[0]), constant(0, fields[1])]),
        leave=freeze([greatest + np.log1p(cast(others, real))]),
    )
