"""Differentiates an expression, backwards from its results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from accy.expressions.tracing import Value, cast, constant, walk, where


def _shared(g: Any, is_first: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Operands that tie get half each."""
    first = where(a == b, g / 2, where(is_first | np.isnan(a), g, 0))
    return first, g - first


def _of_power(g: Any, y: Any, a: Any, b: Any) -> tuple[Any, Any]:
    return where(b == 0, 0, g * b * a ** (b - 1)), where(y == 0, 0, g * y * np.log(a))


def _share_of(a: Any, b: Any, total: Any) -> Any:
    """exp(a) / (exp(a) + exp(b)). Equal infinities must not be subtracted."""
    return where(
        np.isfinite(total),
        np.exp(where(np.isfinite(total), a - total, 0)),
        _shared(constant(1, a.type), a > b, a, b)[0],
    )


# From the gradient of a step's result, that result and its operands: the operands' gradients.
_RULES: dict[str, Callable[..., Sequence[Any]]] = {
    "add": lambda g, y, a, b: (g, g),
    "subtract": lambda g, y, a, b: (g, -g),
    "multiply": lambda g, y, a, b: (g * b, g * a),
    "divide": lambda g, y, a, b: (g / b, -g * y / b),
    "remainder": lambda g, y, a, b: (g, -g * (a // b)),
    "power": _of_power,
    "negative": lambda g, y, a: (-g,),
    "absolute": lambda g, y, a: (where(a < 0, -g, where(a > 0, g, 0)),),
    "minimum": lambda g, y, a, b: _shared(g, a < b, a, b),
    "maximum": lambda g, y, a, b: _shared(g, a > b, a, b),
    "sqrt": lambda g, y, a: (g / (2 * y),),
    "exp": lambda g, y, a: (g * y,),
    "log": lambda g, y, a: (g / a,),
    "log1p": lambda g, y, a: (g / (1 + a),),
    "logaddexp": lambda g, y, a, b: (g * _share_of(a, b, y), g * _share_of(b, a, y)),
    "tanh": lambda g, y, a: (g * (1 - y * y),),
    "astype": lambda g, y, a: (g,),
    "where": lambda g, y, test, a, b: (None, where(test, g, 0), where(test, 0, g)),
}
_STEPPED = ("floor", "floor_divide", "parameter", "constant")


def gradients(
    results: Sequence[Value], given: Sequence[Value], inputs: Sequence[Value]
) -> list[Value]:
    """Those of the real `inputs`, from the `given` gradients of the results."""
    found: dict[int, Value] = {}  # By a value's id.

    def add(value: Value, gradient: Any) -> None:
        if gradient is not None and value.dtype.kind == "f":
            own = cast(gradient, value.type)
            found[id(value)] = found[id(value)] + own if id(value) in found else own

    for pair in zip(results, given, strict=True):
        add(*pair)
    for value in reversed([*walk(results)]):
        if id(value) in found and value.op not in _STEPPED:
            passed = _RULES[value.op](found[id(value)], value, *value.operands)
            for pair in zip(value.operands, passed, strict=True):
                add(*pair)
    return [found.get(id(each), constant(0, each.type)) for each in inputs]
