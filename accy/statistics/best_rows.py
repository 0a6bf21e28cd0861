"""The first row that holds the greatest or the least value, or a NaN; and the best few rows.

An element is a value and its row, which is a uint32 or an int64. With no rows, the result is -1.
"""

import functools
from functools import partial

import numpy as np

from accy.expressions.dtypes import Dtype, carried_as, extremes, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, inline, parameter, parameters, where
from accy.statistics.float_bits import bits_of_float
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


@functools.cache
def best_few(k: int, largest: bool) -> Statistic:
    """Its k results are the first rows of a stable sort, in which NaN is the greatest; or -1."""

    def build(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
        x, row = parameters(map(name_of, sources))
        rank = _rank_of(x) if largest else ~_rank_of(x)
        no_row, fields = np.iinfo(row.dtype).max, [rank.type, row.type] * k
        identity = [np.iinfo(rank.dtype).min, no_row] * k
        operator = Monoid.trace("top_k", fields, _merged, identity, commutative=True)
        rows = parameters(fields)[1::2]
        return Accumulator(
            operator,
            enter=freeze([rank, row, *inline(operator.identity)[2:]]),
            leave=freeze(where(each == no_row, -1, cast(each, "int64")) for each in rows),
        )

    return Statistic("top_k", build, lambda _: np.dtype(np.int64))


def _merged(a: list[Value], b: list[Value]) -> list[Value]:
    """Each lists pairs of a rank and a row, the best first. It keeps the best half of them all."""

    def in_order(p: list[Value], q: list[Value]) -> list[list[Value]]:
        swaps = (p[0] < q[0]) | ((p[0] == q[0]) & (q[1] < p[1]))
        return [[where(swaps, *both) for both in zip(*e, strict=True)] for e in ((q, p), (p, q))]

    places = range(0, len(a), 2)
    best = [in_order(a[k : k + 2], b[places[-1] - k :][:2])[0] for k in places]
    for last in range(1, len(best)):
        for k in reversed(range(last)):
            best[k : k + 2] = in_order(*best[k : k + 2])
    return [field for pair in best for field in pair]


def _rank_of(x: Value) -> Value:
    """A signed integer in the same order. The zeros are equal, and NaN is the greatest."""
    bits = 64 if x.dtype.itemsize > 4 else 32
    signed, most = f"int{bits}", 2 ** (bits - 1) - 1
    if x.dtype.kind != "f":
        return cast(x, signed) ^ ~most if x.type == f"uint{bits}" else cast(x, signed)
    word = bits_of_float(x)
    sign = word >> bits - 1
    return where(np.isnan(x), most, ((word & most) ^ sign) - sign)


def _in_one_word(dtype: str, is_greatest: bool) -> Accumulator:
    """A 32-bit rank and its row make one int64 to maximise."""
    x, row = parameters([dtype, "uint32"])
    rank = _rank_of(x) if is_greatest else ~_rank_of(x)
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
