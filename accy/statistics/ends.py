"""The first or the last element. An element is a value and its row, so the order is immaterial."""

from functools import partial

import numpy as np

from accy.expressions.dtypes import Dtype, carried_as, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, parameters, where
from accy.statistics.folds import Fold
from accy.statistics.statistic import Accumulator


def _end(name: str, sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    """It keeps the value of the greatest rank. Ranks start at 1, so 0 stands for no element."""

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        return [where(a[1] < b[1], *pair) for pair in zip(b, a, strict=True)]

    value, row = parameters(map(name_of, sources))
    rank = row + 1 if name == "last" else np.iinfo(row.dtype).max - row
    fields = carried_as(value.type), row.type
    return Accumulator(
        Monoid.trace("end", fields, combine, (0, 0), commutative=True),
        enter=freeze([cast(value, fields[0]), rank]),
        leave=freeze(parameters(fields)[:1]),
    )


FIRST, LAST = (Fold(name, partial(_end, name), selects=True) for name in ("first", "last"))
