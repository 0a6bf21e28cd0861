"""Keeps a sum of weights from falling between one chunk and the next.

The next chunk starts from a total that was added in another order than this chunk's prefixes, so
the two may disagree by a rounding. If this chunk has no negative element, its prefixes are capped
at that total, and from its last positive element on they equal it. An element's *rank* is its place
in the scan's order.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from accy.expressions.dtypes import extremes
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, inline, parameter, thaw, where
from accy.statistics.statistic import Accumulator

HAS_NEGATIVE = np.iinfo(np.int64).max


def rank_of(row: Value, is_reversed: bool, dtype: str = "int64") -> Value:
    rank: Value = -cast(row, dtype) if is_reversed else cast(row, dtype)
    return rank


@functools.lru_cache(256)
def with_last_weights(
    accumulator: Accumulator, sums: tuple[int, ...], elements: int, is_reversed: bool, dtype: str
) -> Accumulator:
    """A further field for each of the fields `sums`: the rank of its last positive element.

    That is the least of its `dtype` if there are only zeros, and the greatest if any is negative
    or NaN. `enter` takes `elements` parameters as before, and then the row.
    """
    operator, count = accumulator.operator, len(accumulator.operator.fields)

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        totals = inline(operator.combine, *earlier[:count], *later[:count])
        ranks = map(np.maximum, earlier[count:], later[count:])
        return [*totals, *(cast(each, dtype) for each in ranks)]

    fields = [*operator.fields, *[dtype] * len(sums)]
    least, greatest = extremes(np.dtype(dtype))
    identity = [*operator.neutral, *[least] * len(sums)]
    tracking = Monoid.trace(
        operator.name, fields, combine, identity, commutative=operator.commutative
    )
    entered = accumulator.enter.interpret(thaw)
    rank = rank_of(parameter("int64", elements), is_reversed, dtype)
    ranks = (
        where(entered[k] > 0, rank, where(entered[k] == 0, least, constant(greatest, dtype)))
        for k in sums
    )
    return Accumulator(tracking, freeze([*entered, *ranks]), accumulator.leave)


def widened(ranks: NDArray[np.signedinteger]) -> NDArray[np.int64]:
    """The fields of `with_last_weights` as int64, with HAS_NEGATIVE for a negative element."""
    return np.where(ranks == np.iinfo(ranks.dtype).max, HAS_NEGATIVE, ranks.astype(np.int64))


def settled(prefix: Value, rank: Value, ceiling: Value, last_weight: Value) -> Value:
    """`rank` is that of the last element in the prefix.

    For a chunk with a negative element, the caller passes an infinite `ceiling`, and HAS_NEGATIVE
    as `last_weight`, so that the prefix stays.
    """
    is_past = (ceiling < prefix) & np.isfinite(prefix)  # See `Monoid.settle`.
    return where((rank >= last_weight) | is_past, ceiling, prefix)
