"""Sums, means, products, minima and maxima, with NumPy's rules for their dtypes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from accy.expressions.dtypes import INDEX, Dtype, carried_as, extremes, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import cast, constant, freeze, inline, parameter, parameters, where
from accy.model.hazards import Hazard
from accy.statistics.products import complex_product, scaled_product
from accy.statistics.statistic import ROW_BITS, Accumulator, Statistic, accumulated_in


@dataclass(frozen=True, eq=False)
class Fold(Statistic):
    """A statistic whose result may have any dtype that the caller asks for."""

    identity: Callable[[Dtype], float] = lambda _: 0
    selects: bool = False  # Whether its result is one of the elements, and so is never rounded.
    averages: bool = False  # Whether its total is divided by the number of rows.


def _sum(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    element, field = _element_and_field(result, on_cpu)
    plain = Accumulator.by_casting(Monoid.of_ufunc("sum", np.add, field, 0), [element])
    if not (on_cpu and result.kind == "f" and _may_overflow(field, sources[0], result)):
        return plain
    return plain._replace(careful=_guarded_sum(element, field), hazards=Hazard.OVERFLOW)


def _mean(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    element, field = _element_and_field(result, on_cpu)
    if not _may_overflow(field, sources[0], result):
        x, (total, count) = cast(parameter(element), field), parameters([field, INDEX])
        operator = Monoid.of_ufunc("mean", np.add, field, 0)
        return Accumulator(operator, freeze([x]), freeze([total / cast(count, field)]))
    (total, scaled, count), most = parameters([field, field, INDEX]), np.finfo(field).max
    is_plain = np.isfinite(total)
    mean = where(is_plain, total, scaled) / cast(count, field)
    rescaled = np.minimum(np.maximum(mean * 2.0**ROW_BITS, -most), most)  # It may have rounded up.
    return Accumulator(
        Monoid.of_ufunc("mean", np.add, field, 0, fields=2),
        enter=_guarded_sum(element, field).enter,
        leave=freeze([where(is_plain | ~np.isfinite(scaled), mean, rescaled)]),
    )


def _product(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    """An element of two operands is a complex number."""
    element, field = _element_and_field(result, on_cpu)
    if len(sources) == 2:
        return complex_product(element, field)
    operator = Monoid.of_ufunc("prod", np.multiply, field, 1)
    if result.kind != "f":
        return Accumulator.by_casting(operator, [element])
    if not on_cpu:
        return scaled_product(element, field)
    plain = Accumulator.by_casting(replace(operator, in_sequence=True), [element])
    hazards = Hazard.OVERFLOW | Hazard.UNDERFLOW
    return plain._replace(careful=scaled_product(element, field), hazards=hazards)


def _selecting(name: str, ufunc: np.ufunc, identity: Callable[[Dtype], float]) -> Fold:
    def build(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
        field = carried_as(name_of(result))
        operator = Monoid.of_ufunc(name, ufunc, field, identity(result))
        return Accumulator.by_casting(operator, [field])

    return Fold(name, build, samples="any", identity=identity, selects=True)


def _count(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    """It counts in the dtype of its element, whose value it ignores."""
    counter = name_of(sources[0])
    adding = Accumulator.by_casting(Monoid.of_ufunc("sum", np.add, counter, 0), [counter])
    return adding._replace(enter=freeze([constant(1, counter)]))


def _element_and_field(result: Dtype, on_cpu: bool) -> tuple[str, str]:
    """The dtype that an element is cast to, and the one that it is then accumulated in."""
    element = carried_as(name_of(result))
    return element, accumulated_in(element, on_cpu) if result.kind == "f" else element


def _guarded_sum(dtype: str, field: str) -> Accumulator:
    """The rows are also summed on a smaller scale, on which no order of adding can overflow.

    That sum alone would lose the tiniest numbers, so it is used only where the plain one is not
    finite.
    """
    x, (total, scaled) = cast(parameter(dtype), field), parameters([field] * 2)
    return Accumulator(
        Monoid.of_ufunc("sum", np.add, field, 0, fields=2),
        enter=freeze([x, x * 2.0**-ROW_BITS]),
        leave=freeze([where(np.isfinite(total), total, scaled * 2.0**ROW_BITS)]),
    )


def _may_overflow(field: str, source: Dtype, result: Dtype) -> bool:
    """Whether a sum in `field` may overflow, if its elements were cast from one to the other."""
    return min(map(_magnitude_bits, (source, result))) + ROW_BITS > int(np.finfo(field).maxexp)


def _magnitude_bits(dtype: Dtype) -> int:
    return int(np.finfo(dtype.name).maxexp) if dtype.kind == "f" else 8 * dtype.itemsize


def _widened(dtype: Dtype) -> Dtype:
    if dtype.kind not in "biu":
        return dtype
    return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)


def _inexact(dtype: Dtype) -> Dtype:
    return np.dtype(np.float64) if dtype.kind in "biu" else dtype


SUM = Fold("sum", _sum, _widened, "terms")
MEAN = Fold("mean", _mean, _inexact, "terms", averages=True)
PROD = Fold("prod", _product, _widened, "factors", identity=lambda _: 1)
MIN = _selecting("min", np.minimum, lambda dtype: extremes(dtype)[1])
MAX = _selecting("max", np.maximum, lambda dtype: extremes(dtype)[0])
# These two pass over NaNs, and give one only where there is nothing else.
FMIN = _selecting("fmin", np.fmin, lambda d: np.nan if d.kind == "f" else extremes(d)[1])
FMAX = _selecting("fmax", np.fmax, lambda d: np.nan if d.kind == "f" else extremes(d)[0])
COUNT = Statistic("count", _count, lambda _: np.dtype(np.int64))


@functools.cache
def with_fill(fold: Fold) -> Fold:
    """The fold, with one option: the result for no rows."""

    def build(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
        plain = fold.build(sources, result, on_cpu)
        *totals, count, fill = parameters([*plain.operator.fields, INDEX, name_of(result)])
        (value,) = inline(plain.leave, *totals, count)
        leave = freeze([where(cast(count, "bool"), value, cast(fill, value.type))])
        return Accumulator(plain.operator, plain.enter, leave)

    return replace(fold, build=build)
