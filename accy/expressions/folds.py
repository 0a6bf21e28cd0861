"""The named reductions. Each is an operator like any user's, with a few traits from NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from accy.expressions.dtypes import extremes, name_of
from accy.expressions.expression import Expression
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, parameter, parameters, where

_FARTHEST = 1 << 29  # Where a product's exponent stops, so that two can be added.


class Accumulation(NamedTuple):
    """An operator, with the way from elements to its fields, and back."""

    operator: Monoid
    enter: Expression
    leave: Expression

    @classmethod
    def by_casting(cls, operator: Monoid, dtypes: tuple[str, ...]) -> Self:
        entered = map(cast, parameters(dtypes), operator.fields)
        return cls(operator, freeze(entered), freeze(parameters(operator.fields)))


def carried_as(dtype: str) -> str:
    return "float32" if dtype == "float16" else dtype


def _scaled_product(dtype: str) -> Accumulation:
    """A tile's own product may overflow where no prefix does, so its exponent is kept apart."""

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        fraction = a[0] * b[0]
        is_low = abs(fraction) < 0.5
        exponent = np.minimum(np.maximum(a[1] + b[1] - is_low, -_FARTHEST), _FARTHEST)
        return [where(is_low, fraction + fraction, fraction), exponent]

    fields = carried_as(dtype), "int32"
    x = cast(parameter(dtype), fields[0])
    return Accumulation(
        Monoid.trace("prod", fields, combine, (0.5, 1), commutative=True),
        enter=freeze([Value("fraction", fields[0], x), Value("exponent", fields[1], x)]),
        leave=freeze([Value("ldexp", fields[0], *parameters(fields))]),
    )


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    ufunc: np.ufunc
    identity: Callable[[np.dtype[Any]], Any]
    # The kind of data on which its result does not depend on the order of combining.
    exact_on: Literal["terms", "factors", "any"]
    selects: bool = False  # Whether its result is one of the elements, and so is never rounded.
    is_linear: bool = False  # Whether it applies to a complex number's parts one at a time.
    averages: bool = False  # Whether its total is divided by the number of rows.
    for_floats_on_a_gpu: Callable[[str], Accumulation] | None = None

    def accumulation(self, dtype: np.dtype[Any], on_cpu: bool) -> Accumulation:
        name, rounds = name_of(dtype), dtype.kind in "fc" and not self.selects
        if rounds and not on_cpu and self.for_floats_on_a_gpu:
            return self.for_floats_on_a_gpu(name)
        # The CPU combines in long chains, which would drift past the promised accuracy in float32.
        field = (
            name_of(np.promote_types(dtype, np.float64)) if rounds and on_cpu else carried_as(name)
        )
        operator = Monoid.of_ufunc(self.name, self.ufunc, field, self.identity(dtype))
        return Accumulation.by_casting(operator, (name,))


SUM = Fold("sum", np.add, lambda _: 0, "terms", is_linear=True)
MEAN = replace(SUM, name="mean", averages=True)
PROD = Fold("prod", np.multiply, lambda _: 1, "factors", for_floats_on_a_gpu=_scaled_product)
MIN = Fold("min", np.minimum, lambda dtype: extremes(dtype)[1], "any", selects=True)
MAX = Fold("max", np.maximum, lambda dtype: extremes(dtype)[0], "any", selects=True)
