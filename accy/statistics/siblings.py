"""Puts several accumulators side by side, so that their reductions share one pass."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, inline


@functools.lru_cache(256)
def side_by_side(operators: tuple[Monoid, ...]) -> Monoid:
    """Its fields are those of the first operator, then those of the second, and so on."""
    if len(operators) == 1:
        return operators[0]

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        both = zip(operators, apart(earlier, operators), apart(later, operators), strict=True)
        return [field for each, a, b in both for field in inline(each.combine, *a, *b)]

    joint = Monoid.trace(
        "_".join(each.name for each in operators),
        [field for each in operators for field in each.fields],
        combine,
        [field for each in operators for field in each.neutral],
        commutative=all(each.commutative for each in operators),
    )
    in_sequence = any(each.in_sequence for each in operators)
    firsts = itertools.accumulate((len(each.fields) for each in operators), initial=0)
    narrow = tuple(
        at + k for at, e in zip(firsts, operators, strict=False) for k in e.narrow_fields
    )
    return replace(joint, in_sequence=in_sequence, siblings=operators, narrow_fields=narrow)


def apart(fields: Sequence[Value], operators: Sequence[Monoid]) -> list[list[Value]]:
    """Each operator's own fields, from those of `side_by_side`."""
    remaining = iter(fields)
    return [[next(remaining) for _ in each.fields] for each in operators]
