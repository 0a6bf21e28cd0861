"""Replaces each ufunc that no back end has a function for with steps that all of them have.

This happens only as a kernel is printed. Until then such a ufunc is one step, which NumPy
evaluates in one call, and which has its own derivative. One more step results:

| op   | operands  | gives                 |
|------|-----------|-----------------------|
| bits | a float64 | its bits, as a uint64 |
"""

from collections.abc import Callable

from accy.expressions import exponentials, signs, trigonometry
from accy.expressions.expression import Expression, Step
from accy.expressions.tracing import Value, cast, freeze, thaw

_FUNCTIONS: tuple[Callable[..., Value], ...] = (
    *(signs.sign, signs.signbit, signs.copysign, signs.isinf, signs.fmin, signs.fmax),
    *(signs.ceil, signs.trunc, signs.rint),
    *(exponentials.expm1, exponentials.exp2, exponentials.log2, exponentials.log10),
    *(exponentials.sinh, exponentials.cosh, exponentials.hypot),
    *(trigonometry.sin, trigonometry.cos, trigonometry.tan),
    *(trigonometry.arcsin, trigonometry.arccos, trigonometry.arctan, trigonometry.arctan2),
)
_BY_NAME = {function.__name__: function for function in _FUNCTIONS}


def expanded(expression: Expression) -> Expression:
    if not any(step.op in _BY_NAME for step in expression.steps):
        return expression
    return freeze(expression.interpret(_expand))


def _expand(step: Step, operands: list[Value]) -> Value:
    if step.op not in _BY_NAME:
        return thaw(step, operands)
    # As in NumPy, a float16 is computed as a float32, and rounded once.
    carried = (cast(each, "float32") if each.type == "float16" else each for each in operands)
    return cast(_BY_NAME[step.op](*carried), step.dtype)
