"""The minimum and the maximum of floats, as those of integers in the same order.

In a chain of single elements, the CPU compares integers several times as fast.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from accy.expressions.dtypes import Dtype, carried_as, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, parameter, where
from accy.statistics.folds import MAX, MIN
from accy.statistics.statistic import Accumulator


def bits_of_float(x: Value) -> Value:
    """As a signed integer of 32 or 64 bits."""
    wide = cast(x, carried_as(x.type))
    low = Value("word", "uint32", wide, detail=0)
    if wide.type == "float32":
        return cast(low, "int32")
    return cast(low | cast(Value("word", "uint32", wide, detail=1), "int64") << 32, "int64")


def _in_order(bits: Value) -> Value:
    """Negative floats count the other way. It is its own inverse."""
    return cast(bits ^ (bits >> 8 * bits.dtype.itemsize - 1 & np.iinfo(bits.dtype).max), bits.type)


def _extreme(
    ufunc: np.ufunc, sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool
) -> Accumulator:
    dtype, is_greatest = carried_as(name_of(result)), ufunc is np.maximum
    x = parameter(dtype)
    rank = _in_order(bits_of_float(x))
    limits, infinite = np.iinfo(rank.dtype), int(np.array(np.inf, dtype).view(rank.dtype))
    bits = _in_order(parameter(rank.type))
    words = cast(bits, "uint32"), cast(cast(bits, "int64") >> 32, "uint32")
    return Accumulator(
        Monoid.of_ufunc(ufunc.__name__, ufunc, rank.type, ~infinite if is_greatest else infinite),
        enter=freeze([where(np.isnan(x), limits.max if is_greatest else limits.min, rank)]),
        leave=freeze([Value("of_words", dtype, *words)]),
    )


BY_BITS = {
    fold: replace(fold, build=partial(_extreme, ufunc))
    for fold, ufunc in [(MIN, np.minimum), (MAX, np.maximum)]
}
