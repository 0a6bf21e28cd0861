"""Operators of several fields for statistics: sums of exponentials, variances, and best rows."""

from typing import Any

import numpy as np

from accy.expressions.access import number
from accy.expressions.dtypes import INDEX, extremes, name_of
from accy.expressions.folds import Accumulation, carried_as
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameter, parameters, where


def _summed_in(dtype: str, on_cpu: bool) -> str:
    """The CPU combines in long chains, which would drift in float32."""
    return name_of(np.promote_types(dtype, np.float64)) if on_cpu else carried_as(dtype)


def sum_of_exponentials(dtype: str, on_cpu: bool) -> Accumulation:
    """Its fields are the greatest element, and the sum of exp(element - greatest)."""

    def combine(a: list[Value], b: list[Value]) -> list[Any]:
        gap = where(a[0] == b[0], 0, abs(a[0] - b[0]))  # Equal infinities must not be subtracted.
        is_later = a[0] < b[0]
        greater, lesser = where(is_later, b[1], a[1]), where(is_later, a[1], b[1])
        # A NaN need not become the greatest, as its gap makes the sum NaN.
        return [where(is_later, b[0], a[0]), greater + lesser * np.exp(-gap)]

    fields = carried_as(dtype), _summed_in(dtype, on_cpu)
    greatest, total = parameters(fields)
    return Accumulation(
        Monoid.trace("logsumexp", fields, combine, (-np.inf, 0), commutative=True),
        enter=freeze([cast(parameter(dtype), fields[0]), constant(1, fields[1])]),
        leave=freeze([greatest + np.log(cast(total, fields[0]))]),
    )


def variance(dtype: str, on_cpu: bool) -> Accumulation:
    """Counts, means and squared deviations, merged as by Chan, Golub and LeVeque.

    A mean far from zero would round away the deviations. So unless the fields are wider than the
    data, it is kept as its distance from a fourth field, which is one of the elements. It leaves
    with the number of rows, and the run-time number `ddof`.
    """
    field = _summed_in(dtype, on_cpu)
    is_shifted = field == dtype

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        count, gap, origins = a[0] + b[0], b[1] - a[1], []
        if is_shifted:
            origins = [where(a[0] > 0, a[3], b[3])]
            gap = (b[3] - origins[0]) + gap
        step = gap * (b[0] / np.maximum(count, 1))
        return [count, a[1] + step, a[2] + b[2] + gap * (step * a[0]), *origins]

    fields, x = [field] * (3 + is_shifted), cast(parameter(dtype), field)
    one, zero = constant(1, field), x - x  # As in NumPy, an infinity has no variance.
    rows = cast(parameter(INDEX, len(fields)), field)
    spread = parameter(field, 2) / np.maximum(rows - cast(number("ddof", "float32"), field), 0)
    return Accumulation(
        Monoid.trace("var", fields, combine, [0] * len(fields), commutative=True),
        enter=freeze([one, zero, zero, x] if is_shifted else [one, x, zero]),
        leave=freeze([where(rows == 0, np.nan, spread)]),
    )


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
    """The first row of the greatest or least value, or of a NaN. An element enters with its row."""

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
