"""The statistics that only derivatives need, and the arithmetic that goes with them."""

import functools
import math
import operator

import numpy as np

from accy.expressions.derivatives import times, zero_where
from accy.expressions.dtypes import Dtype, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameters, where
from accy.statistics.products import bounded_exponent, scale, split
from accy.statistics.statistic import Accumulator, Statistic, accumulated_in


@functools.cache
def affine(size: int, is_scaled: bool = False) -> Statistic:
    """The state of s -> matrix @ s + terms, from zero. An element is the matrix, and the terms.

    A zero outweighs an infinity or a NaN. If it `is_scaled`, the matrices' product keeps one
    exponent apart, which suits only those of a real or a complex number.
    """
    cells = size * size

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        columns = [matrix_times(*later[:cells], *earlier[k:cells:size]) for k in range(size)]
        matrix = [column[row] for row in range(size) for column in columns]
        carried = matrix_times(*later[:cells], *earlier[-size:])
        if is_scaled:
            *fraction, exponent = split(matrix)
            matrix = [*fraction, bounded_exponent(earlier[cells] + later[cells] + exponent)]
            carried = scale(carried, later[cells])
        return [*matrix, *map(operator.add, carried, later[-size:])]

    def build(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
        given = parameters([name_of(result)] * (cells + size))
        entered = [*split(given[:cells]), *given[cells:]] if is_scaled else given
        fields = [each.type for each in entered]
        identity = [*np.eye(size).flat] + [0] * (len(fields) - cells)
        own = _of_real_steps if is_scaled and size == 1 else combine
        monoid = Monoid.trace("affine", fields, own, identity, commutative=False)
        return Accumulator(monoid, freeze(entered), freeze(parameters(fields)[-size:]))

    return Statistic("scaled_affine" if is_scaled else "affine", build)


def _of_real_steps(earlier: list[Value], later: list[Value]) -> list[Value]:
    """What the scaled matrices of one cell do, in half the steps. Only a zero term outweighs."""
    (factor, exponent, term), fraction = later, earlier[0] * later[0]
    is_low = abs(fraction) < 0.5
    (carried,) = scale([zero_where(earlier[2] == 0, factor * earlier[2])], exponent)
    total = bounded_exponent(earlier[1] + exponent - is_low)
    return [where(is_low, fraction + fraction, fraction), total, carried + term]


def matrix_times(*given: Value) -> list[Value]:
    """Of a square matrix, by rows, and then a vector."""
    size = math.isqrt(len(given))
    rows = (map(times, given[k * size :], given[-size:]) for k in range(size))
    return [functools.reduce(operator.add, each) for each in rows]


def _weighted_mean(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        is_later = a[0] < b[0]
        origin, other = where(is_later, b[1], a[1]), where(is_later, a[1], b[1])
        lesser, gap = where(is_later, a[0], b[0]), other - origin
        moved = where((lesser == 0) | (gap == 0), 0, lesser * gap)
        return [a[0] + b[0], origin, a[2] + b[2] + moved]

    field, (share, x) = accumulated_in(name_of(result), on_cpu), parameters([name_of(result)] * 2)
    return Accumulator(
        Monoid.trace("weighted_mean", [field] * 3, combine, (0, 0, 0), commutative=True),
        enter=freeze([cast(share, field), cast(x, field), constant(0, field)]),
        leave=freeze(parameters([field] * 3)[1:]),
    )


# An element is a share and a value, and the shares add up to 1. The results are one of the values,
# and the mean's distance from that. If a value has nearly the whole share, it is the one, so its
# own distance from the mean is not lost, as it would be from a rounded mean.
WEIGHTED_MEAN = Statistic("weighted_mean", _weighted_mean)


def tie(x: Value, peak: Value) -> Value:
    """1 for an element that is a minimum or a maximum, and otherwise 0."""
    return cast((x == peak) | (np.isnan(x) & np.isnan(peak)), x.type)


def height(x: Value, peak: Value) -> Value:
    """Elements of inf share a sum of exponentials, and one of -inf never has a share."""
    return where(np.isfinite(x) | np.isnan(x), x - peak, where(x > 0, 0, x))


def power(x: Value, peak: Value) -> Value:
    return Value("exp", x.type, height(x, peak))


def per_share(g: Value, total: Value) -> Value:
    return times(g, 1 / where(total == 0, 1, total))
