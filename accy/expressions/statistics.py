"""Operators of several fields for statistics: sums of exponentials, variances, and best rows."""

from functools import partial
from typing import Any

import numpy as np

from accy.expressions.access import number
from accy.expressions.dtypes import INDEX, extremes
from accy.expressions.folds import ROW_BITS, Accumulation, accumulated_in, carried_as
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameter, parameters, where


def is_rounded_by_float64(dtype: str) -> bool:
    """Such integers are subtracted before they become floats, or near ones would be equal."""
    return dtype in ("int64", "uint64")


def distance_below(greater: Value, lesser: Value) -> Value:
    """`greater - lesser`, as a float. It is exact for 64-bit integers until it is rounded."""
    if is_rounded_by_float64(greater.type):
        return cast(cast(greater, "uint64") - cast(lesser, "uint64"), "float64")
    difference: Value = greater - lesser
    return difference


def sum_of_exponentials(dtype: str, on_cpu: bool) -> Accumulation:
    """Its fields are the greatest element, and the sum of exp(element - greatest) of the others.

    The greatest's own 1 is left out, as it would round away a small sum of the others. So where
    there is no element, that field is -1.
    """

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        is_later = a[0] < b[0]
        greater, lesser = ([*map(partial(where, is_later), *pair)] for pair in ((b, a), (a, b)))
        # Equal infinities must not be subtracted. A NaN's gap makes the sum NaN.
        gap = where(a[0] == b[0], 0, distance_below(greater[0], lesser[0]))
        return [greater[0], greater[1] + (1 + lesser[1]) * np.exp(-gap)]

    real = "float64" if is_rounded_by_float64(dtype) else carried_as(dtype)
    fields = carried_as(dtype), accumulated_in(real, on_cpu)
    (greatest, others), least = parameters(fields), extremes(np.dtype(dtype))[0]
    return Accumulation(
        Monoid.trace("logsumexp", fields, combine, (least, -1), commutative=True),
        enter=freeze([cast(parameter(dtype), fields[0]), constant(0, fields[1])]),
        leave=freeze([greatest + np.log1p(cast(others, real))]),
    )


def variance(dtype: str, on_cpu: bool) -> Accumulation:
    """Counts, means and squared deviations, merged as by Chan, Golub and LeVeque.

    Its `leave` takes the number of rows after the fields, and reads the run-time number `ddof`.
    """
    field = "float64" if is_rounded_by_float64(dtype) else accumulated_in(dtype, on_cpu)
    if field == dtype or is_rounded_by_float64(dtype):
        return _shifted_variance(dtype, field)

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        count, gap = a[0] + b[0], b[1] - a[1]
        step = gap * (b[0] / np.maximum(count, 1))
        return [count, a[1] + step, a[2] + b[2] + gap * (step * a[0])]

    x = cast(parameter(dtype), field)
    return Accumulation(
        Monoid.trace("var", [field] * 3, combine, [0] * 3, commutative=True),
        enter=freeze([constant(1, field), x, x - x]),  # As in NumPy, an infinity has no variance.
        leave=freeze([_per_degree_of_freedom(parameter(field, 2), parameter(INDEX, 3))]),
    )


def _shifted_variance(dtype: str, field: str) -> Accumulation:
    """For fields that are no wider than the data.

    A mean far from zero would round away the deviations, so it is kept as its distance from an
    origin, which is one of the elements. The squares may overflow where the variance does not, so
    they are also summed on a smaller scale. The fields are the count, the mean's distance, the
    squares, the scaled squares and the origin.
    """

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        count, origin = a[0] + b[0], where(cast(a[0], "bool"), a[4], b[4])
        gap = (b[4] - origin) + (b[1] - a[1])
        step = gap * Value("share", field, b[0], where(cast(count, "bool"), count, 1))
        pull = step * a[0]
        squares, scaled = a[2] + b[2] + gap * pull, a[3] + b[3] + gap * 2.0**-ROW_BITS * pull
        return [count, a[1] + step, squares, scaled, origin]

    x, zero = parameter(dtype), constant(0, field)
    if is_rounded_by_float64(dtype):
        low = where(abs(cast(x, field)) < 2**53, 0, x & 2047)  # The bits that a float64 may lack.
        entered = [constant(1, field), cast(low, field), zero, zero, cast(x - low, field)]
    else:  # As in NumPy, an infinity has no variance. Its count is NaN, which marks that.
        entered = [1 + (x - x), zero, zero, zero, x]
    count, _, squares, scaled, _, rows = parameters([*[field] * 5, INDEX])
    # A gap that overflows leaves NaNs, and the variance is then far past the range.
    large = where(np.isnan(count), np.nan, where(np.isnan(scaled), np.inf, scaled))
    is_plain = np.isfinite(squares)
    result = _per_degree_of_freedom(where(is_plain & ~np.isnan(count), squares, large), rows)
    return Accumulation(
        Monoid.trace("var", [field] * 5, combine, [0] * 5, commutative=True),
        enter=freeze(entered),
        leave=freeze([where(is_plain, result, result * 2.0**ROW_BITS)]),
    )


def variance_of_integer_products() -> Accumulation:
    """`enter` takes a product twice: rounded to float64, and wrapped to int64.

    The difference between the two is what rounding lost, if the product has at most 64 bits.
    """
    rounded, wrapped = parameters(["float64", "int64"])
    magnitude = cast(cast(abs(rounded), "uint64"), "int64")
    lost = cast(wrapped - where(rounded < 0, -magnitude, magnitude), "float64")
    one, zero = constant(1, "float64"), constant(0, "float64")
    entered = freeze([one, where(abs(rounded) < 2.0**64, lost, 0), zero, zero, rounded])
    return _shifted_variance("float64", "float64")._replace(enter=entered)


def _per_degree_of_freedom(squares: Value, rows: Value) -> Value:
    """An empty segment gives NaN."""
    count = cast(rows, squares.type)
    freedom = np.maximum(count - cast(number("ddof", "float64"), squares.type), 0)
    return where(count == 0, np.nan, squares / freedom)


def best_row_in_one_word(dtype: str, is_greatest: bool) -> Accumulation:
    """As `best_row`, for 32-bit values and rows. A rank and its row make one int64 to maximise."""
    x, row = parameter(dtype), cast(parameter(INDEX, 1), "uint32")
    rank: Any = cast(x, "int32") ^ -(2**31) if dtype == "uint32" else cast(x, "int32")
    if x.dtype.kind == "f":
        bits = cast(Value("word", "uint32", cast(x, "float32"), detail=0), "int32")
        rank = ((bits & 0x7FFFFFFF) ^ (bits >> 31)) - (bits >> 31)  # Both zeros give 0.
    rank = rank if is_greatest else ~rank
    if x.dtype.kind == "f":
        rank = where(np.isnan(x), 2**31 - 1, rank)
    found = cast(~cast(parameter("int64"), "uint32"), "int64")
    return Accumulation(
        Monoid.of_ufunc("argmax" if is_greatest else "argmin", np.maximum, "int64", -(2**63)),
        enter=freeze([cast(rank, "int64") << 32 | cast(~row, "int64")]),
        leave=freeze([where(found == 2**32 - 1, -1, found)]),
    )


def best_row(dtype: str, is_greatest: bool, row: str) -> Accumulation:
    """The first row of the greatest or least value, or of a NaN. `enter` also takes the row."""

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        def beats(p: Value, q: Value) -> Any:
            better = q < p if is_greatest else p < q
            return better | (np.isnan(p) & ~np.isnan(q)) if p.dtype.kind == "f" else better

        is_later = beats(b[0], a[0]) | (~beats(a[0], b[0]) & (b[1] < a[1]))
        return [where(is_later, *pair) for pair in zip(b, a, strict=True)]

    fields, no_row = (carried_as(dtype), row), np.iinfo(row).max
    identity, found = (extremes(np.dtype(dtype))[not is_greatest], no_row), parameter(row, 1)
    name = "argmax" if is_greatest else "argmin"
    return Accumulation(
        Monoid.trace(name, fields, combine, identity, commutative=True),
        enter=freeze([cast(parameter(dtype), fields[0]), cast(parameter(INDEX, 1), row)]),
        leave=freeze([where(found == no_row, -1, cast(found, "int64"))]),
    )
