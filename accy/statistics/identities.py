"""Keeps a user's identity out of their arithmetic.

Kernels start from an identity, and pad their tiles with it. A user's may not leave every element
unchanged: 0 times an infinity is NaN, and the maximum of 0 and a negative number is 0.
"""

from dataclasses import replace

import numpy as np

from accy.expressions.dtypes import extremes
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, constant, freeze, inline, thaw, where
from accy.statistics.statistic import Accumulator


def apart_from_its_identity(accumulator: Accumulator) -> Accumulator:
    """Adds a field that says whether an accumulator holds any element. One that holds none is
    passed over, so the identity is never an operand of the user's `combine`.
    """
    operator = accumulator.operator
    if all(map(_is_true_identity, operator.field_ufuncs, operator.neutral)):
        return accumulator

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        (*a, has_a), (*b, has_b) = earlier, later
        choices = zip(inline(operator.combine, *a, *b), a, b, strict=True)
        chosen = (where(has_b, where(has_a, both, of_b), of_a) for both, of_a, of_b in choices)
        return [*chosen, has_a | has_b]

    fields, identity = [*operator.fields, "bool"], [*operator.neutral, False]
    flagged = Monoid.trace(
        operator.name, fields, combine, identity, commutative=operator.commutative
    )
    entered = freeze([*accumulator.enter.interpret(thaw), constant(True, "bool")])
    return Accumulator(replace(flagged, unflagged=operator), entered, accumulator.leave)


def _is_true_identity(ufunc: str | None, identity: np.generic) -> bool:
    """Whether the ufunc is known to leave every element as it is, when it combines it with this."""
    match ufunc:
        case "add" | "bitwise_or" | "bitwise_xor":
            return bool(identity == 0)
        case "multiply":
            return bool(identity == 1) and identity.dtype.kind != "c"
        case "minimum" | "maximum":
            return bool(identity == extremes(identity.dtype)[ufunc == "minimum"])
    return False
