"""The first row that holds the greatest or the least value, or a NaN.

An element is a value and its row, which is a uint32 or an int64. With no rows, the result is -1.
"""

from functools import partial

import numpy as np

from accy.expressions.dtypes import Dtype, carried_as, extremes, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, parameter, parameters, where
from accy.statistics.statistic import Accumulator, Statistic


def _best_row(
    is_greatest: bool, sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool
) -> Accumulator:
    value, row = map(name_of, sources)
    if on_cpu and sources[0].itemsize <= 4 and row == "uint32":
        return _in_one_word(value, is_greatest)
    return _in_two_fields(value, is_greatest, row)


ARGMAX = Statistic("argmax", partial(_best_row, True), lambda _: np.dtype(np.int64))
ARGMIN = Statistic("argmin", partial(_best_row, False), lambda _: np.dtype(np.int64))


def _in_one_word(dtype: str, is_greatest: bool) -> Accumulator:
    """A 32-bit rank and its row make one int64 to maximise."""
    x, row = parameters([dtype, "uint32"])
    rank = cast(x, "int32") ^ -(2**31) if dtype == "uint32" else cast(x, "int32")
    if x.dtype.kind == "f":
        bits = cast(Value("word", "uint32", cast(x, "float32"), detail=0), "int32")
        rank = ((bits & 0x7FFFFFFF) ^ (bits >> 31)) - (bits >> 31)  # Both zeros give 0.
    rank = rank if is_greatest else ~rank
    if x.dtype.kind == "f":
        rank = where(np.isnan(x), 2**31 - 1, rank)
    found = cast(~cast(parameter("int64"), "uint32"), "int64")
    return Accumulator(
        Monoid.of_ufunc("argmax" if is_greatest else "argmin", np.maximum, "int64", -(2**63)),
        enter=freeze([cast(rank, "int64") << 32 | cast(~row, "int64")]),
        leave=freeze([where(found == 2**32 - 1, -1, found)]),
    )


def _in_two_fields(dtype: str, is_greatest: bool, row: str) -> Accumulator:
    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        def beats(p: Value, q: Value) -> Value:
            better: Value = q < p if is_greatest else p < q
            return better | (np.isnan(p) & ~np.isnan(q)) if p.dtype.kind == "f" else better

        is_later = beats(b[0], a[0]) | (~beats(a[0], b[0]) & (b[1] < a[1]))
        return [where(is_later, *pair) for pair in zip(b, a, strict=True)]

    fields, no_row = (carried_as(dtype), row), np.iinfo(row).max
    identity, found = (extremes(np.dtype(dtype))[not is_greatest], no_row), parameter(row, 1)
    name = "argmax" if is_greatest else "argmin"
    return Accumulator(
        Monoid.trace(name, fields, combine, identity, commutative=True),
        enter=freeze([cast(parameter(dtype), fields[0]), parameter(row, 1)]),
        leave=freeze([where(found == no_row, -1, cast(found, "int64"))]),
    )
