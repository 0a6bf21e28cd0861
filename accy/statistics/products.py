"""Operators that multiply with the exponent kept apart.

A tile's own product may overflow where no prefix does. A number here is a list of its parts: one if
it is real, and two if it is complex.
"""

from functools import reduce

import numpy as np

from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameter, parameters, where
from accy.statistics.statistic import Accumulator

Number = list[Value]

_FARTHEST = 1 << 29  # Where a product's exponent stops, so that two can be added.


def bounded_exponent(exponent: Value) -> Value:
    return cast(np.minimum(np.maximum(exponent, -_FARTHEST), _FARTHEST), "int32")


def scaled_product(dtype: str, field: str) -> Accumulator:
    """A product is fraction * (1 + error) * 2 ** exponent.

    The exponent is apart because a tile's own product may overflow where no prefix does. The error
    is kept because products of numbers near 1 round down more often than up, which would add up.
    """

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        fraction = a[0] * b[0]
        error = a[1] + b[1] + a[1] * b[1] + Value("product_error", "float32", a[0], b[0], fraction)
        is_low = abs(fraction) < 0.5
        exponent = bounded_exponent(a[2] + b[2] - is_low)
        return [where(is_low, fraction + fraction, fraction), error, exponent]

    fields = field, "float32", "int32"
    x, (fraction, error, exponent) = cast(parameter(dtype), fields[0]), parameters(fields)
    entered = Value("fraction", x.type, x), constant(0, "float32"), Value("exponent", "int32", x)
    is_ordinary = np.isfinite(fraction) & (fraction != 0)
    corrected = where(is_ordinary, fraction + fraction * error, fraction)
    return Accumulator(
        Monoid.trace("prod", fields, combine, (0.5, 0, 1), commutative=True),
        enter=freeze(entered),
        leave=freeze([Value("ldexp", x.type, corrected, exponent)]),
    )


def multiply(a: Number, b: Number) -> Number:
    if len(a) == 1:
        return [a[0] * b[0]]
    return [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]


def complex_product(part: str, field: str) -> Accumulator:
    """Its fields are a fraction's two parts, and an exponent."""
    fields = [field, field, "int32"]
    *fraction, exponent = parameters(fields)
    return Accumulator(
        Monoid.trace("prod", fields, scaled_times, (1, 0, 0), commutative=True),
        enter=freeze(split([cast(each, field) for each in parameters([part] * 2)])),
        leave=freeze(scale(fraction, exponent)),
    )


def scaled_times(a: list[Value], b: list[Value]) -> list[Value]:
    """Of two fractions, each followed by its exponent."""
    *fraction, exponent = split(multiply(a[:-1], b[:-1]))
    return [*fraction, bounded_exponent(a[-1] + b[-1] + exponent)]


def split(number: Number) -> list[Value]:
    """A fraction whose larger part is near 1, and its exponent."""
    if len(number) == 1:
        return [Value("fraction", number[0].type, *number), Value("exponent", "int32", *number)]
    exponent = Value("exponent", "int32", reduce(np.maximum, map(abs, number)))
    return [*scale(number, -exponent), exponent]


def scale(number: Number, exponent: Value) -> Number:
    return [Value("ldexp", part.type, part, exponent) for part in number]
