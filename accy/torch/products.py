"""The gradient of prefix products, with every exponent kept apart until the end.

That of x[t] is before[t] * (g[t] + after[t]). `before` is the product of the earlier elements, and
`after` follows after[t - 1] = x[t] * (g[t] + after[t]). Either may be far out of range where their
product is not.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from accy.expressions.scaled import multiply
from accy.expressions.tracing import Value, cast, where
from accy.operations.segments.gradients import joined, split
from accy.torch.bridge import Bridge
from accy.torch.elementwise import mapped
from accy.torch.groups import Grouped, Groups
from accy.torch.line import Line
from accy.torch.operators import OwnOperator, scan_fields
from accy.torch.registration import ops, register


@dataclass
class _Scaled:
    """A fraction times a power of two. The fraction has one part, or two if it is complex."""

    parts: list[Value]
    exponent: Value

    @classmethod
    def of(cls, parts: Sequence[Value], exponent: Value | int = 0) -> Self:
        if len(parts) == 1:
            fraction, own = split(*parts)
            return cls([fraction], own + exponent)
        own = split(np.maximum(*map(abs, parts)))[1]
        return cls([joined(each, -own) for each in parts], own + exponent)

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
        return [joined(each, self.exponent - exponent) for each in self.parts]

    def only_if(self, uses: Value) -> Self:
        """Zero where no output was used, even if it has met an infinity."""
        return self.of_fields([where(uses > 0, each, 0) for each in self.fields])


def _halves(values: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
    return values[: len(values) // 2], values[len(values) // 2 :]


def _step(*x_and_g: Value) -> list[Value]:
    """The factor and the term of after -> x * after + x * g, and how many outputs it uses."""
    x, g = map(_Scaled.of, _halves(x_and_g))
    uses = cast(~g.is_zero, "float64")
    return [*x.fields, *(x * g).only_if(uses).fields, uses]


def _compose(earlier: Sequence[Value], later: Sequence[Value]) -> list[Value]:
    (a, b), (c, d) = (map(_Scaled.of_fields, _halves(each[:-1])) for each in (earlier, later))
    return [*(a * c).fields, *((c * b).only_if(earlier[-1]) + d).fields, earlier[-1] + later[-1]]


def _gradient(*given: Value) -> list[Value]:
    """Of the parts of g, the fields of `before` and of `after`, and the uses of the latter."""
    parts = len(given) // 3 - 1
    g, uses = _Scaled.of(given[:parts]), given[-1]
    before, after = map(_Scaled.of_fields, _halves(given[parts:-1]))
    return (before * (g + after)).only_if(uses + ~g.is_zero).over(0)


@functools.cache
def _operators(parts: int) -> tuple[OwnOperator, OwnOperator]:
    one = [1] + [0] * parts
    product = OwnOperator(lambda a, b: (_Scaled.of_fields(a) * _Scaled.of_fields(b)).fields, one)
    return product, OwnOperator(_compose, one + [0] * (parts + 2))


@register
@dataclass
class ProductGradient(Grouped):
    """With no offsets, it is along the whole axis. x is conjugated, and both are doubles."""

    x: Tensor
    g: Tensor
    axis: int
    reverse: bool

    def run(self, bridge: Bridge) -> Tensor:
        x, g = ([t.real, t.imag] if t.is_complex() else [t] for t in (self.x, self.g))
        steps, (product, composition) = mapped(_step, *x, *g), _operators(len(x))
        groups, axis, fields = self.groups, self.axis, len(x) + 1
        before = scan_fields(product, groups, steps[:fields], axis, True, self.reverse)
        after = scan_fields(composition, groups, steps, axis, True, not self.reverse)[fields:]
        parts = mapped(_gradient, *g, *before, *after)
        return torch.complex(*parts) if self.x.is_complex() else parts[0]

    def fake(self) -> Tensor:
        return self.x.new_empty(self.x.shape)


def of_prefix_products(
    groups: Groups, x: Tensor, g: Tensor, line: Line, plain: Tensor | None
) -> Tensor:
    """To be differentiated, it takes the derivatives of `plain`: itself in ordinary arithmetic."""
    exact = ops.product_gradient(*groups, x.detach(), g.detach(), *line)
    if plain is None:
        return exact
    plain = plain.clone()
    plain.detach().copy_(exact)
    return plain
