"""Operators that multiply with the exponent kept apart, as a tile's own product may overflow where
no prefix does. A number here is a list of its parts: one if it is real, and two if complex.
"""

from functools import reduce
from typing import Any

import numpy as np

from accy.expressions.folds import FARTHEST, Accumulation, carried_as
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, parameters

Number = list[Value]


def multiply(a: Number, b: Number) -> Number:
    if len(a) == 1:
        return [a[0] * b[0]]
    return [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]


def complex_product(part: str) -> Accumulation:
    """Its fields are a fraction's two parts, and an exponent."""
    fields = [part, part, "int32"]
    *fraction, exponent = parameters(fields)
    return Accumulation(
        Monoid.trace("prod", fields, _times, (1, 0, 0), commutative=True),
        enter=freeze(_split(parameters([part] * 2))),
        leave=freeze(_scale(fraction, exponent)),
    )


def recurrence(part: str, parts: int) -> Accumulation:
    """Composes the steps h -> a * h + b. It enters with a and b, and leaves with h."""
    field, is_scaled = carried_as(part), np.dtype(part).kind == "f"
    factor = parts + is_scaled  # The fields of a. Integers wrap, and so need no exponent.

    def combine(earlier: list[Value], later: list[Value]) -> list[Any]:
        carried = multiply(later[:parts], earlier[factor:])
        if is_scaled:
            a, carried = _times(earlier[:factor], later[:factor]), _scale(carried, later[parts])
        else:
            a = multiply(earlier[:factor], later[:factor])
        return [*a, *map(np.add, carried, later[factor:])]

    fields = [*[field] * parts, *["int32"] * is_scaled, *[field] * parts]
    given = [cast(each, field) for each in parameters([part] * 2 * parts)]
    identity = [1] + [0] * (len(fields) - 1)
    return Accumulation(
        Monoid.trace("recurrence", fields, combine, identity, commutative=False),
        enter=freeze([*_split(given[:parts]), *given[parts:]] if is_scaled else given),
        leave=freeze(parameters(fields)[factor:]),
    )


def _times(a: list[Value], b: list[Value]) -> list[Value]:
    """Of two fractions, each followed by its exponent."""
    *fraction, exponent = _split(multiply(a[:-1], b[:-1]))
    total: Any = np.minimum(np.maximum(a[-1] + b[-1] + exponent, -FARTHEST), FARTHEST)
    return [*fraction, total]


def _split(number: Number) -> list[Value]:
    """A fraction whose larger part is near 1, and its exponent."""
    if len(number) == 1:
        return [Value("fraction", number[0].type, *number), Value("exponent", "int32", *number)]
    exponent = Value("exponent", "int32", reduce(np.maximum, map(abs, number)))
    return [*_scale(number, -exponent), exponent]


def _scale(number: Number, exponent: Value) -> Number:
    return [Value("ldexp", part.type, part, exponent) for part in number]
