"""Elementwise functions of floats, and logic on the bools that comparing them gives."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from accy.expressions.tracing import Value, where
from accy.expressions.translation import Function
from accy.program import building
from accy.program.building import elementwise
from accy.torch.dtypes import Typed
from accy.torch.namesakes.table import (
    Kind,
    Operand,
    as_node,
    namesake,
    promoted,
    require,
    rounded_to,
    working,
)

_arithmetic = partial(namesake, Kind.ARITHMETIC)


def _applied(function: Function, /, *operands: Operand) -> Typed:
    dtype = promoted(*operands)
    return rounded_to(dtype, elementwise(function, *[as_node(e, working(dtype)) for e in operands]))


def _compared(function: np.ufunc, /, *operands: Operand) -> Typed:
    dtype = promoted(*operands)
    nodes = (rounded_to(dtype, as_node(each, working(dtype))).rounded().node for each in operands)
    return Typed(elementwise(function, *nodes), torch.bool)


def _of_bools(function: np.ufunc, /, *operands: Typed) -> Typed:
    require(all(isinstance(each, Typed) and each.dtype == torch.bool for each in operands))
    return Typed(elementwise(function, *(each.node for each in operands)), torch.bool)


def _with_alpha(
    function: np.ufunc, x: Operand, other: Operand, *, alpha: float | None = None
) -> Typed:
    require(function is np.add or all(getattr(e, "dtype", None) != torch.bool for e in (x, other)))
    if alpha is None:
        return _applied(function, x, other)
    return _applied(_plus_a_multiple, x, other, alpha if function is np.add else -alpha)


def _plus_a_multiple(x: Value, other: Value, factor: Value) -> Value:
    total: Value = x + other * factor
    return total


def _relu(x: Value) -> Value:
    return where(x <= 0, 0, x)


def _sigmoid(x: Value) -> Value:
    share: Value = 1 / (1 + np.exp(-x))
    return share


def _silu(x: Value) -> Value:
    product: Value = x * _sigmoid(x)
    return product


def _rsqrt(x: Value) -> Value:
    inverse: Value = 1 / Value("sqrt", x.type, x)
    return inverse


def _leaking(x: Value, slope: Value) -> Value:
    return where(x > 0, x, x * slope)


def _saturating(x: Value, alpha: Value) -> Value:
    return where(x > 0, x, alpha * np.expm1(x))


def _softened(x: Value, beta: Value, threshold: Value) -> Value:
    return where(x * beta > threshold, x, np.log1p(np.exp(x * beta)) / beta)


def _at_least(x: Value, bound: Value) -> Value:
    """At the bound itself, x gets all the gradient."""
    return where((x >= bound) | np.isnan(x), x, bound)


def _at_most(x: Value, bound: Value) -> Value:
    return where((x <= bound) | np.isnan(x), x, bound)


@dataclass(frozen=True)
class _Power:
    """Raises to a common exponent by products and square roots, as PyTorch does."""

    exponent: float

    def __call__(self, x: Value) -> Value:
        size = abs(self.exponent)
        power = Value("sqrt", x.type, x) if size == 0.5 else x
        for _ in range(int(size) - 1):
            power = power * x
        return 1 / power if self.exponent < 0 else power


def _to_a_tensor(x: Value, exponent: Value) -> Value:
    """As in PyTorch, the exponent gets no gradient from `0 ** 0`."""
    power: Value = x ** where((x == 0) & (exponent == 0), 0, exponent)
    return power


@_arithmetic()
def _pow(x: Operand, exponent: Operand) -> Typed:
    if isinstance(exponent, int | float) and exponent in (-2, -1, -0.5, 0.5, 1, 2, 3, 4):
        return _applied(_Power(exponent), x)
    return _applied(_to_a_tensor if isinstance(exponent, Typed) else np.power, x, exponent)


@_arithmetic("leaky_relu")
def _leaky_relu(x: Typed, negative_slope: float = 0.01) -> Typed:
    return _applied(_leaking, _float(x), *_numbers(negative_slope))


@_arithmetic()
def _elu(x: Typed, alpha: float = 1.0) -> Typed:
    return _applied(_saturating, _float(x), *_numbers(alpha))


@_arithmetic()
def _softplus(x: Typed, beta: float = 1.0, threshold: float = 20.0) -> Typed:
    return _applied(_softened, _float(x), *_numbers(beta, threshold))


@_arithmetic()
def _clamp(x: Typed, min: Operand | None = None, max: Operand | None = None) -> Typed:
    require(min is not None or max is not None)
    require(None in (min, max) or isinstance(min, Typed) == isinstance(max, Typed))
    x = _float(x) if min is None else _applied(_at_least, x, min)
    return x if max is None else _applied(_at_most, x, max)


@_arithmetic()
def _where(condition: Typed, x: Operand, other: Operand) -> Typed:
    require(isinstance(condition, Typed) and condition.dtype == torch.bool)
    dtype = promoted(x, other)
    choices = (as_node(each, working(dtype)) for each in (x, other))
    return rounded_to(dtype, elementwise(np.where, condition.node, *choices))


@_arithmetic()
def _masked_fill(x: Typed, mask: Typed, value: float) -> Typed:
    return _where(mask, _numbers(value)[0], _float(x))


@_arithmetic()
def _to(x: Typed, dtype: torch.dtype) -> Typed:
    require(dtype.is_floating_point)
    return rounded_to(dtype, x.node)


@_arithmetic()
def _clone(x: Typed) -> Typed:
    return x


@namesake(Kind.CONSTANT)
def _full(size: tuple[int, ...], value: float, *, dtype: torch.dtype, device: str) -> Typed:
    require(dtype.is_floating_point and all(extent >= 0 for extent in size))
    return rounded_to(dtype, building.broadcast(building.literal(value, working(dtype)), size))


def _numbers(*given: float) -> tuple[float, ...]:
    require(all(isinstance(each, int | float) for each in given))
    return given


def _float(x: Typed) -> Typed:
    require(x.dtype.is_floating_point)
    return x


_UNARY: dict[str, Function] = {
    **{
        name: getattr(np, name)
        for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")
    },
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "square", "reciprocal")},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "abs": np.absolute},
    **{"neg": np.negative, "round": np.rint, "rsqrt": _rsqrt},
    **{"relu": _relu, "sigmoid": _sigmoid, "silu": _silu},
}
_BINARY: dict[str, Function] = {"mul": np.multiply, "div": np.divide, "remainder": np.remainder}
_OF_TWO_TENSORS: dict[str, Function] = {
    **{name: getattr(np, name) for name in ("minimum", "maximum", "hypot", "logaddexp")},
    "atan2": np.arctan2,
}
_COMPARISONS = {
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal},
    **{"gt": np.greater, "ge": np.greater_equal},
}

for _name, _function in _UNARY.items():
    _arithmetic(_name)(partial(lambda function, x, /: _applied(function, x), _function))
for _name, _function in _BINARY.items():
    _arithmetic(_name)(partial(lambda function, a, b, /: _applied(function, a, b), _function))
for _name, _function in _OF_TWO_TENSORS.items():
    _arithmetic(_name)(partial(lambda f, a, b, /: _applied(f, _float(a), _float(b)), _function))
for _name, _ufunc in _COMPARISONS.items():
    _arithmetic(_name)(partial(lambda ufunc, a, b, /: _compared(ufunc, a, b), _ufunc))
for _name in ("isnan", "isinf", "isfinite"):
    _arithmetic(_name)(partial(lambda ufunc, x, /: _compared(ufunc, x), getattr(np, _name)))
for _name in ("and", "or", "xor", "not"):
    _logic = partial(_of_bools, getattr(np, f"logical_{_name}"))
    _arithmetic(f"logical_{_name}", f"bitwise_{_name}")(_logic)
_arithmetic("add")(partial(_with_alpha, np.add))
_arithmetic("sub")(partial(_with_alpha, np.subtract))
