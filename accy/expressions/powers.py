"""Powers, with NumPy's shortcuts for certain exponents, such as a square root for 0.5.

A shortcut may round differently from `pow`, and the root also differs from it at -inf and -0.
"""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from accy.expressions.evaluation import evaluate
from accy.expressions.tracing import Value, freeze, where

FUNCTIONS = (np.power, operator.pow)

_Shortcuts = dict[float, Callable[[Value], Value]]

_OF_REALS: _Shortcuts = {2: lambda x: x * x, -1: lambda x: 1 / x, 1: lambda x: x}
_ROOT: _Shortcuts = {0.5: np.sqrt}
# For complex numbers and long doubles, which run in NumPy, so the step can name NumPy's ufunc.
_BY_NAME: _Shortcuts = {
    2: lambda x: Value("square", x.type, x),
    -1: lambda x: Value("reciprocal", x.type, x),
}


class Power(NamedTuple):
    base: Value
    exponent: Value  # In the base's dtype.
    is_single: bool  # Whether all the elements have one exponent.
    python_type: type | None  # If the exponent is a Python number.
    is_operator: bool  # Whether it is written `**`, which has more shortcuts than `numpy.power`.


def plainly(power: Power) -> Value:
    """The form that a tuning record's digest is made from. Its only shortcut is for a literal 2."""
    x, exponent = power.base, power.exponent
    if power.python_type in (int, float) and _constant_in(exponent) == 2:
        return _OF_REALS[2](x)
    return Value("power", x.type, x, exponent)


def as_numpy(power: Power) -> Value:
    x, exponent = power.base, power.exponent
    shortcuts, result = _shortcuts_of(power), Value("power", x.type, x, exponent)
    if (known := _constant_in(exponent)) is not None:
        return shortcuts[known](x) if known in shortcuts else result
    if x.dtype.kind in "iu":
        return result
    if power.is_single and x.type in ("float32", "float64"):
        return Value("power_by_number", x.type, x, exponent)
    for number, shortcut in shortcuts.items():
        result = where(exponent == number, shortcut(x), result)
    return result


def of_any_exponent(power: Power) -> Value:
    """For an operator's `combine`, which cannot raise. A negative power of an integer is truncated:
    0, unless the base is 1 or -1.
    """
    x, exponent = power.base, power.exponent
    if not may_be_negative(exponent):
        return as_numpy(power)
    is_negative = exponent < 0
    result = Value("power", x.type, x, where(is_negative, exponent & 1, exponent))
    return where(is_negative & (abs(x) != 1), 0, result)


def may_be_negative(exponent: Value) -> bool:
    """Whether it is a signed integer, and neither a constant nor an unsigned one made wider."""
    if exponent.dtype.kind != "i" or _constant_in(exponent) is not None:
        return False
    source = exponent.operands[0].dtype if exponent.op == "astype" else exponent.dtype
    return not (source.kind in "bu" and np.can_cast(source, exponent.dtype))


def _shortcuts_of(power: Power) -> _Shortcuts:
    dtype, written = power.base.type, power.python_type if power.is_operator else None
    if not power.is_single:
        return {}
    if "int" in dtype:
        return {2: _OF_REALS[2]}
    if dtype in ("float32", "float64"):
        return _OF_REALS | _ROOT
    root = _ROOT if written is float else {}
    if dtype == "float16":  # NumPy's own power is exact for these, and a GPU's is not.
        return _OF_REALS | root
    return _BY_NAME if written is int else root


def _constant_in(value: Value) -> float | None:
    source = value.operands[0] if value.op == "astype" else value
    return evaluate(freeze([value]))[0].item() if source.op == "constant" else None
