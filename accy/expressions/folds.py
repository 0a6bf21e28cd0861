"""The named reductions. Each is an operator like any user's, with a few traits from NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from accy.expressions.dtypes import INDEX, extremes, name_of
from accy.expressions.expression import Expression
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameter, parameters, where

Dtype = np.dtype[Any]

ROW_BITS = 48  # No segment has 2 ** 48 rows.
FARTHEST = 1 << 29  # Where a product's exponent stops, so that two can be added.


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


def accumulated_in(dtype: str, on_cpu: bool) -> str:
    """For floats. The CPU combines in long chains, which would drift in float32."""
    return name_of(np.promote_types(dtype, np.float64)) if on_cpu else carried_as(dtype)


def bounded_exponent(exponent: Value) -> Value:
    return cast(np.minimum(np.maximum(exponent, -FARTHEST), FARTHEST), "int32")


def _scaled_product(dtype: str, field: str) -> Accumulation:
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
    return Accumulation(
        Monoid.trace("prod", fields, combine, (0.5, 0, 1), commutative=True),
        enter=freeze(entered),
        leave=freeze([Value("ldexp", x.type, corrected, exponent)]),
    )


def _guarded_sum(dtype: str, field: str) -> Accumulation:
    """The rows are also summed on a smaller scale, on which no order of adding can overflow.

    That sum alone would lose the tiniest numbers, so it is used only where the plain one is not
    finite.
    """
    x, (total, scaled) = cast(parameter(dtype), field), parameters([field] * 2)
    return Accumulation(
        Monoid.of_ufunc("sum", np.add, field, 0, fields=2),
        enter=freeze([x, x * 2.0**-ROW_BITS]),
        leave=freeze([where(np.isfinite(total), total, scaled * 2.0**ROW_BITS)]),
    )


def _mean(dtype: str, field: str, may_overflow: bool) -> Accumulation:
    """Its `leave` takes the number of rows, after the fields."""
    fields, x = [field] * (1 + may_overflow), cast(parameter(dtype), field)
    operator = Monoid.of_ufunc("mean", np.add, field, 0, len(fields))
    totals, count = parameters(fields), cast(parameter(INDEX, len(fields)), field)
    if not may_overflow:
        return Accumulation(operator, freeze([x]), freeze([totals[0] / count]))
    (total, scaled), most = totals, np.finfo(field).max
    is_plain = np.isfinite(total)
    mean = where(is_plain, total, scaled) / count
    rescaled = np.minimum(np.maximum(mean * 2.0**ROW_BITS, -most), most)  # It may have rounded up.
    result = where(is_plain | ~np.isfinite(scaled), mean, rescaled)
    return Accumulation(operator, _guarded_sum(dtype, field).enter, freeze([result]))


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    ufunc: np.ufunc
    identity: Callable[[np.dtype[Any]], Any]
    # The test data on which its result does not depend on the order of combining: numbers that add
    # exactly, numbers that multiply exactly, or any.
    exact_on: Literal["terms", "factors", "any"]
    selects: bool = False  # Whether its result is one of the elements, and so is never rounded.
    is_linear: bool = False  # Whether it applies to a complex number's parts one at a time.
    averages: bool = False  # Whether its total is divided by the number of rows.

    def accumulation(self, dtype: Dtype, on_cpu: bool, source: Dtype | None = None) -> Accumulation:
        """In the real `dtype`, of elements that were cast to it from `source`."""
        name, rounds = name_of(dtype), dtype.kind == "f" and not self.selects
        field = accumulated_in(name, on_cpu) if rounds else carried_as(name)
        is_product = rounds and self.ufunc is np.multiply
        if is_product and not on_cpu:
            return _scaled_product(name, field)
        if self.averages:
            return _mean(name, field, _may_overflow(field, dtype, source))
        operator = Monoid.of_ufunc(self.name, self.ufunc, field, self.identity(dtype))
        return Accumulation.by_casting(replace(operator, in_sequence=is_product), (name,))

    def range_safe(self, dtype: Dtype, source: Dtype) -> Accumulation | None:
        """A slower accumulation whose partial results cannot overflow or underflow, for the CPU to
        retry with. None, if the plain one needs no retry.
        """
        if dtype.kind != "f" or self.selects or self.averages:
            return None
        name, field = name_of(dtype), accumulated_in(name_of(dtype), on_cpu=True)
        if self.ufunc is np.multiply:
            return _scaled_product(name, field)
        return _guarded_sum(name, field) if _may_overflow(field, dtype, source) else None


def _may_overflow(field: str, dtype: Dtype, source: Dtype | None) -> bool:
    """Whether a sum in `field` may overflow, if its elements were cast from `source` to `dtype`."""
    bits = min(map(_magnitude_bits, (dtype, dtype if source is None else source)))
    return bits + ROW_BITS > int(np.finfo(field).maxexp)


def _magnitude_bits(dtype: Dtype) -> int:
    return int(np.finfo(dtype).maxexp) if dtype.kind in "fc" else 8 * dtype.itemsize


SUM = Fold("sum", np.add, lambda _: 0, "terms", is_linear=True)
MEAN = replace(SUM, name="mean", averages=True)
PROD = Fold("prod", np.multiply, lambda _: 1, "factors")
MIN = Fold("min", np.minimum, lambda dtype: extremes(dtype)[1], "any", selects=True)
MAX = Fold("max", np.maximum, lambda dtype: extremes(dtype)[0], "any", selects=True)
