"""The arithmetic of a product's derivative, in doubles with every exponent kept apart.

A partial product may be far out of range where the derivative is not. An exponent is held in a
float, so that no sum of them wraps.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, where
from accy.statistics.products import bounded_exponent, multiply
from accy.statistics.statistic import Accumulator, Statistic, fixed


def _split(x: Value) -> tuple[Value, Value]:
    return Value("fraction", x.type, x), cast(Value("exponent", "int32", x), x.type)


def _joined(fraction: Value, exponent: Value) -> Value:
    return Value("ldexp", fraction.type, fraction, bounded_exponent(exponent))


def _of_doubles(
    name: str, combine: Callable[..., list[Value]], identity: list[float], commutative: bool = False
) -> Statistic:
    fields = ["float64"] * len(identity)
    operator = Monoid.trace(name, fields, combine, identity, commutative=commutative)
    return fixed(Accumulator.by_casting(operator, fields))


def factor(x: Value) -> list[Value]:
    """A real fraction, its exponent, and whether it is zero or infinite. A NaN counts as both."""
    is_zero, is_infinite = (x == 0) | np.isnan(x), ~np.isfinite(x)
    ordinary = where(is_zero | is_infinite, where(x < 0, -1, constant(1, x.type)), x)
    return [*_split(ordinary), cast(is_zero, x.type), cast(is_infinite, x.type)]


def _of_both_factors(a: list[Value], b: list[Value]) -> list[Value]:
    is_low = abs(fraction := a[0] * b[0]) < 0.5
    scaled = where(is_low, fraction + fraction, fraction), a[1] + b[1] - is_low
    return [*scaled, a[2] + b[2], a[3] + b[3]]


FACTORS = _of_doubles("factors", _of_both_factors, [0.5, 1, 0, 0], commutative=True)


def times_the_others(x: Value, g: Value, *whole: Value) -> Value:
    """g times the product of the other elements, from the FACTORS of them all."""
    own, (g_fraction, g_exponent) = factor(x), _split(g)
    exponent, zeros, infinities = (whole[k] - own[k] for k in (1, 2, 3))
    fraction = g_fraction * (whole[0] / own[0])
    fraction = where(zeros > 0, fraction * 0, fraction)
    fraction = where(infinities > 0, fraction * np.inf, fraction)
    return where(g == 0, 0, _joined(fraction, exponent + g_exponent))


@dataclass
class _Scaled:
    """A fraction times a power of two. The fraction has one part, or two if it is complex."""

    parts: list[Value]
    exponent: Value

    @classmethod
    def of(cls, parts: Sequence[Value], exponent: Value | int = 0) -> Self:
        if len(parts) == 1:
            fraction, own = _split(*parts)
            return cls([fraction], own + exponent)
        own = _split(np.maximum(*map(abs, parts)))[1]
        return cls([_joined(each, -own) for each in parts], own + exponent)

    @classmethod
    def of_fields(cls, fields: Sequence[Value]) -> Self:
        return cls([*fields[:-1]], fields[-1])

    @property
    def fields(self) -> list[Value]:
        return [*self.parts, self.exponent]

    @property
    def is_zero(self) -> Value:
        is_zero: Value = (self.parts[0] == 0) & (self.parts[-1] == 0)
        return is_zero

    def __mul__(self, other: Self) -> Self:
        return self.of(multiply(self.parts, other.parts), self.exponent + other.exponent)

    def __add__(self, other: Self) -> Self:
        is_lesser = self.is_zero | (~other.is_zero & (self.exponent < other.exponent))
        exponent = where(is_lesser, other.exponent, self.exponent)
        aligned = (each.over(exponent) for each in (self, other))
        return self.of([*map(np.add, *aligned)], exponent)

    def over(self, exponent: Value | int) -> list[Value]:
        return [_joined(each, self.exponent - exponent) for each in self.parts]

    def only_if(self, uses: Value) -> Self:
        """Zero where no result was used, even if it has met an infinity."""
        return self.of_fields([where(uses > 0, each, 0) for each in self.fields])


def scaled(*parts: Value) -> list[Value]:
    """An element of `product`."""
    return _Scaled.of(parts).fields


@functools.cache
def product(parts: int) -> Statistic:
    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        return (_Scaled.of_fields(a) * _Scaled.of_fields(b)).fields

    return _of_doubles("unbounded_product", combine, [1.0] + [0] * parts)


@functools.cache
def carrying(parts: int) -> Statistic:
    """Composes steps s -> factor * s + term. A last field is 1 if the term uses any result."""

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        (a, b), (c, d) = (map(_Scaled.of_fields, _halves(each[:-1])) for each in (earlier, later))
        term = (c * b).only_if(earlier[-1]) + d
        return [*(a * c).fields, *term.fields, where(earlier[-1] > 0, 1, later[-1])]

    return _of_doubles("unbounded_affine", combine, [1.0] + [0] * (2 * parts + 2))


@dataclass(frozen=True)
class PrefixProducts:
    """The derivative of prefix products, by x[t], is before[t] * after[t].

    `before` is the product of the earlier elements, and `after` is the whole cotangent of the
    product up to x[t], which `carrying` finds from the far end. x is conjugated.
    """

    parts: int
    is_exclusive: bool

    def step(self, *x_and_g: Value) -> list[Value]:
        """An element of `carrying`."""
        x, g = map(_Scaled.of, _halves(x_and_g))
        uses = cast(~g.is_zero, "float64")
        return [*x.fields, *(g if self.is_exclusive else (x * g).only_if(uses)).fields, uses]

    def cotangents(self, *given: Value) -> list[Value]:
        """From x, g, `before`, and the term and the uses that were carried.

        It gives the parts of the element's cotangent, and then those of the state before it.
        """
        x, g = map(_Scaled.of, _halves(given[: 2 * self.parts]))
        before, after = map(_Scaled.of_fields, _halves(given[2 * self.parts : -1]))
        uses = given[-1]
        if not self.is_exclusive:
            after, uses = g + after, uses + ~g.is_zero
        of_state = (x * after).only_if(uses)
        of_state = of_state + g if self.is_exclusive else of_state
        return [*(before * after).only_if(uses).over(0), *of_state.over(0)]


def _halves(values: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
    return values[: len(values) // 2], values[len(values) // 2 :]
