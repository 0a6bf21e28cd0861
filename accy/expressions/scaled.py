"""Operators that multiply with the exponent kept apart, as a tile's own product may overflow where
no prefix does. A number here is a list of its parts: one if it is real, and two if complex.
"""

from functools import reduce

import numpy as np

from accy.expressions.folds import Accumulation, bounded_exponent, carried_as
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameters, where

Number = list[Value]


def multiply(a: Number, b: Number) -> Number:
    if len(a) == 1:
        return [a[0] * b[0]]
    return [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]


def complex_product(part: str, field: str) -> Accumulation:
    """Its fields are a fraction's two parts, and an exponent."""
    fields = [field, field, "int32"]
    *fraction, exponent = parameters(fields)
    return Accumulation(
        Monoid.trace("prod", fields, _times, (1, 0, 0), commutative=True),
        enter=freeze(_split([cast(each, field) for each in parameters([part] * 2)])),
        leave=freeze(_scale(fraction, exponent)),
    )


def recurrence(part: str, parts: int) -> Accumulation:
    """Composes the steps h -> a * h + b. `enter` takes a and b, and `leave` gives h."""
    field, is_scaled = carried_as(part), np.dtype(part).kind == "f"
    factor = parts + is_scaled  # The fields of a. Integers wrap, and so need no exponent.

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        carried = multiply(later[:parts], earlier[factor:])
        if is_scaled:
            a, carried = _times(earlier[:factor], later[:factor]), _scale(carried, later[parts])
        else:
            a = multiply(earlier[:factor], later[:factor])
        return [*a, *(p + q for p, q in zip(carried, later[factor:], strict=True))]

    fields = [*[field] * parts, *["int32"] * is_scaled, *[field] * parts]
    given = [cast(each, field) for each in parameters([part] * 2 * parts)]
    identity = [1] + [0] * (len(fields) - 1)
    return Accumulation(
        Monoid.trace("recurrence", fields, combine, identity, commutative=False),
        enter=freeze([*_split(given[:parts]), *given[parts:]] if is_scaled else given),
        leave=freeze(parameters(fields)[factor:]),
    )


def recurrence_through_infinities(dtype: str) -> Accumulation:
    """As `recurrence`, for real floats. That one would make NaNs of infinities, and this does not.

    Its fields are `fraction`, `twice_exponent`, `term` and `special`. Finite steps compose to
    h -> fraction * 2 ** exponent * h + term, and `special` is 0.

    Once the plain loop's h is infinite, later steps can only flip it or make it NaN. So from the
    first step that is not finite, the composition is *frozen*: its exponent stays, and no more is
    added to its term. `special` then follows what an infinite `b` or a NaN has become. An infinite
    `a` multiplies all that has been composed, which the lowest bit of `twice_exponent` notes.
    """
    field = carried_as(dtype)

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        fraction, twice_exponent, term, special = earlier
        product, scaled_term, scaled_special = (
            Value("times", field, each, later[0]) for each in (fraction, term, special)
        )
        is_frozen = cast(cast(twice_exponent & 1, field) + special, "bool")
        is_low = abs(product) < 0.5
        doublings = cast(is_low, "int32")
        total = bounded_exponent(twice_exponent + later[1] - 2 * doublings)
        carried = Value("scale", field, scaled_term, where(is_frozen, doublings, later[1] >> 1))
        return [
            where(is_low, product + product, product),
            where(is_frozen, twice_exponent, total | (later[1] & 1)),
            # A term that has overflowed stays so, though the later one may have overflowed too.
            where(~is_frozen & np.isfinite(carried), carried + later[2], carried),
            scaled_special + later[3],
        ]

    fields = field, "int32", field, field
    a, b = (cast(each, field) for each in parameters([dtype] * 2))
    (fraction, exponent), is_infinite = _split([a]), ~np.isfinite(a) & ~np.isnan(a)
    entered = [
        where(np.isfinite(a), fraction, where(a < 0, constant(-0.5, field), 0.5)),
        2 * exponent + cast(is_infinite, "int32"),
        where(np.isfinite(a) & np.isfinite(b), b, 0),
        where(np.isnan(a), a, where(np.isfinite(b), 0, b)),
    ]
    _, twice_exponent, term, special = parameters(fields)
    unless_infinite = where(cast(special, "bool"), special, term)
    # This tests the lowest bit. GCC does not vectorise `& 1` as a condition.
    h = where((twice_exponent << 31) < 0, term * np.inf + special, unless_infinite)
    operator = Monoid.trace("recurrence", fields, combine, (0.5, 2, 0, 0), commutative=False)
    return Accumulation(operator, freeze(entered), freeze([h]))


def _times(a: list[Value], b: list[Value]) -> list[Value]:
    """Of two fractions, each followed by its exponent."""
    *fraction, exponent = _split(multiply(a[:-1], b[:-1]))
    return [*fraction, bounded_exponent(a[-1] + b[-1] + exponent)]


def _split(number: Number) -> list[Value]:
    """A fraction whose larger part is near 1, and its exponent."""
    if len(number) == 1:
        return [Value("fraction", number[0].type, *number), Value("exponent", "int32", *number)]
    exponent = Value("exponent", "int32", reduce(np.maximum, map(abs, number)))
    return [*_scale(number, -exponent), exponent]


def _scale(number: Number, exponent: Value) -> Number:
    return [Value("ldexp", part.type, part, exponent) for part in number]
