"""Differentiates an expression, backwards from its results."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from accy.expressions.tracing import Value, cast, constant, walk, where
from accy.expressions.trigonometry import other_leg

_UNSEEN = "unseen"


def times(a: Value, b: Value) -> Value:
    """A product in which a zero outweighs an infinity or a NaN.

    It is differentiated as a plain product, or its own derivatives would be wrong at a zero.
    """
    return zero_where(a == 0, zero_where(b == 0, a * b))


def zero_where(condition: Value, value: Value) -> Value:
    """A choice that derivatives do not see. It is for a value that is zero or NaN there anyway."""
    zero = constant(0, value.type)
    return Value("where", value.type, condition, zero, value, detail=_UNSEEN)


def _over(a: Value, b: Value) -> Value:
    """A quotient in which a zero outweighs a zero or a NaN."""
    return where(np.isnan(a / b) & (a == 0), 0, a / b)


def _shared(g: Value, is_first: Value, a: Value, b: Value) -> tuple[Value, Value]:
    """Operands that tie get half each."""
    wins = is_first | np.isnan(a)
    return where(a == b, g / 2, where(wins, g, 0)), where(a == b, g / 2, where(wins, 0, g))


def _of_power(g: Value, y: Value, a: Value, b: Value) -> tuple[Value, Value]:
    return times(g, times(b, a ** (b - 1))), times(g, times(y, Value("log", a.type, a)))


def _decay(gap: Value) -> Value:
    """exp(-abs(gap)), with one side's slope at 0, where that of `abs` would be none."""
    return Value("exp", gap.type, where(gap < 0, gap, -gap))


def _of_logaddexp(g: Value, y: Value, a: Value, b: Value) -> list[Value]:
    """Far from zero, the result has rounded away what tells the operands' shares."""
    gap = where((a == b) & ~np.isfinite(a), 0, a - b)
    lesser = _decay(gap)
    shares = (where(gap < 0, *pair) / (1 + lesser) for pair in ((lesser, 1), (1, lesser)))
    return [times(g, share) for share in shares]


def _of_tanh(g: Value, y: Value, a: Value) -> list[Value]:
    """Far from zero, the result has rounded to 1."""
    decay = _decay(2 * a)
    return [times(g, where(abs(a) < 1, 1 - y * y, 4 * decay / (1 + decay) ** 2))]


def _shared_among_numbers(g: Value, is_first: Value, a: Value, b: Value) -> list[Value]:
    """As `_shared`, but a NaN loses."""
    wins = is_first | np.isnan(b)
    return [where(a == b, g / 2, where(wins, *pair)) for pair in ((g, 0), (0, g))]


def _direction(a: Value, b: Value) -> list[Value]:
    """Each over their hypotenuse, which might overflow unless they were halved."""
    is_large = np.maximum(abs(a), abs(b)) > 1
    legs = [where(is_large, each / 2, each) for each in (a, b)]
    length = Value("hypot", a.type, *legs)
    return [_over(leg, length) for leg in legs]


def _of_arctan2(g: Value, y: Value, a: Value, b: Value) -> list[Value]:
    """The sum of the squares would overflow or underflow long before the gradients do."""
    (sine, cosine), length = _direction(a, b), Value("hypot", a.type, a, b)
    return [where(np.isinf(length), 0, times(g, _over(each, length))) for each in (cosine, -sine)]


def _of_copysign(g: Value, y: Value, a: Value, b: Value) -> list[Value | None]:
    """As for `abs`, there is no slope at zero."""
    return [where(a == 0, 0, where(np.signbit(a) == np.signbit(b), g, -g)), None]


# From the gradient of a step's result, that result and its operands: the operands' gradients.
_RULES: dict[str, Callable[..., Sequence[Value | None]]] = {
    "add": lambda g, y, a, b: (g, g),
    "subtract": lambda g, y, a, b: (g, -g),
    "multiply": lambda g, y, a, b: (times(g, b), times(g, a)),
    "divide": lambda g, y, a, b: (_over(g, b), times(-g, _over(y, b))),
    "share": lambda g, y, a, b: (_over(g, b), times(-g, _over(y, b))),
    "remainder": lambda g, y, a, b: (g, times(-g, a // b)),
    "power": _of_power,
    "negative": lambda g, y, a: (-g,),
    "absolute": lambda g, y, a: (where(a < 0, -g, where(a > 0, g, 0)),),
    "minimum": lambda g, y, a, b: _shared(g, a < b, a, b),
    "maximum": lambda g, y, a, b: _shared(g, a > b, a, b),
    "sqrt": lambda g, y, a: (_over(g, 2 * y),),
    "exp": lambda g, y, a: (times(g, y),),
    "log": lambda g, y, a: (_over(g, a),),
    "log1p": lambda g, y, a: (_over(g, 1 + a),),
    "logaddexp": _of_logaddexp,
    "tanh": _of_tanh,
    "fmin": lambda g, y, a, b: _shared_among_numbers(g, a < b, a, b),
    "fmax": lambda g, y, a, b: _shared_among_numbers(g, a > b, a, b),
    "copysign": _of_copysign,
    "hypot": lambda g, y, a, b: [times(g, each) for each in _direction(a, b)],
    "expm1": lambda g, y, a: (times(g, np.exp(a)),),
    "exp2": lambda g, y, a: (times(g, y * math.log(2)),),
    "log2": lambda g, y, a: (_over(g / math.log(2), a),),
    "log10": lambda g, y, a: (_over(g / math.log(10), a),),
    "sin": lambda g, y, a: (times(g, np.cos(a)),),
    "cos": lambda g, y, a: (times(-g, np.sin(a)),),
    "tan": lambda g, y, a: (times(g, 1 + y * y),),
    "sinh": lambda g, y, a: (times(g, np.cosh(a)),),
    "cosh": lambda g, y, a: (times(g, np.sinh(a)),),
    "arcsin": lambda g, y, a: (_over(g, other_leg(a)),),
    "arccos": lambda g, y, a: (_over(-g, other_leg(a)),),
    "arctan": lambda g, y, a: (_over(g, 1 + a * a),),
    "arctan2": _of_arctan2,
    "astype": lambda g, y, a: (g,),
    "where": lambda g, y, test, a, b: (None, where(test, g, 0), where(test, 0, g)),
}
_STEPPED = ("floor", "ceil", "trunc", "rint", "sign", "floor_divide", "parameter", "constant")


def gradients(
    results: Sequence[Value], given: Sequence[Value], inputs: Sequence[Value]
) -> list[Value]:
    """Those of the real `inputs`, from the `given` gradients of the results.

    A step whose gradient is zero passes on zeros, whatever its operands hold.
    """
    found: dict[int, Value] = {}  # By a value's id.

    def add(value: Value, gradient: Value | None) -> None:
        if gradient is not None and value.dtype.kind == "f":
            own = cast(gradient, value.type)
            found[id(value)] = found[id(value)] + own if id(value) in found else own

    for pair in zip(results, given, strict=True):
        add(*pair)
    for value in reversed([*walk(results)]):
        if id(value) in found and (value.op, value.detail) == ("where", _UNSEEN):
            add(value.operands[-1], found[id(value)])
        elif id(value) in found and value.op not in _STEPPED:
            if value.op not in _RULES:
                raise NotImplementedError(f"the step {value.op!r} has no derivative")
            passed = _RULES[value.op](found[id(value)], value, *value.operands)
            for operand, gradient in zip(value.operands, passed, strict=True):
                add(operand, gradient)
    return [found.get(id(each), constant(0, each.type)) for each in inputs]
