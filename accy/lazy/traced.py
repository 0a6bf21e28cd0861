"""Records NumPy's arithmetic as nodes. A user's function runs on every call, so this is quick."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import NoReturn, Self
from weakref import ref

import numpy as np

from accy.expressions import powers
from accy.expressions.dtypes import Dtype
from accy.expressions.tracing import COMPARISONS, Symbol, as_scalar, refuse
from accy.expressions.translation import Cast, Function
from accy.lazy.trace import Trace
from accy.program.building import astype, elementwise, number_at
from accy.program.nodes import Node, Number
from accy.program.numbers import NUMBER_TYPES, is_number

_BY_VALUE = frozenset([np.where, *powers.FUNCTIONS])  # Their rules look at an integer's value.


class Traced(Symbol):
    """A node of a trace, with the arithmetic that an operator's `combine` may use."""

    __slots__ = ("__weakref__", "_node", "_trace")
    _has_nulls = False

    def __init__(self, trace: Trace, node: Node) -> None:
        self._trace, self._node = trace, node
        trace.holders.append(ref(self))

    @property
    def dtype(self) -> Dtype:
        return self._node.dtype

    def __pow__(self, exponent: object) -> Self:
        return self._call(operator.pow, (self, exponent))

    def __rpow__(self, base: object) -> Self:
        return self._call(operator.pow, (base, self))

    def _with(self, node: Node) -> Self:
        return type(self)(self._trace, node)

    def _call(self, function: Function, operands: Sequence[object]) -> Self:
        nodes = [*map(self._operand, operands)]
        return self._with(self._step(function, nodes))

    def _cast(self, dtype: str) -> Self:
        return self._with(elementwise(Cast(dtype), self._node))

    def _operand(self, value: object) -> Node:
        if isinstance(value, Traced):
            if value._trace is not self._trace:
                refuse_kept_value()
            return value._node
        return self._trace.number(value if is_number(value) else as_scalar(value))

    def _step(self, function: Function, operands: Sequence[Node]) -> Node:
        return step(self._trace, function, operands)


def step(trace: Trace, function: Function, operands: Sequence[Node]) -> Node:
    """The elementwise node, after NumPy's rules that depend on a Python integer's value."""
    node = elementwise(function, *operands)
    if function not in _BY_VALUE or node.dtype.kind not in "iu":
        return node
    numbers = trace.numbers
    if function is np.where:  # It wraps an integer that the dtype cannot hold; a ufunc raises.
        for each in operands[1:]:
            if type(each) is not Number or each.kind is not int:
                continue
            if not 0 <= (value := numbers[each.slot]).real <= 127:
                numbers[each.slot] = np.where(True, value, np.zeros((), node.dtype)).item()
    elif type(exponent := operands[1]) is Number:
        value = numbers[exponent.slot]
        is_square = function is operator.pow and type(value) is int and value == 2
        if is_square and operands[0].dtype == bool:
            return astype(operands[0], np.dtype(np.int8))  # `** 2` calls numpy.square.
        if value.real < 0:
            np.power(np.ones(1, node.dtype), value)  # It raises NumPy's own error.
    return node


def holds_times(value: object) -> bool:
    if isinstance(value, Traced):
        return value._node.dtype.kind in "mM"
    return isinstance(value, np.datetime64 | np.timedelta64 | date | timedelta)


def refuse_kept_value() -> NoReturn:
    refuse("a value that was kept from another call", "return it from that call, and pass it in")


def _unary(ufunc: np.ufunc) -> Callable[[Traced], Traced]:
    def method(self: Traced) -> Traced:
        if self._node.dtype.kind in "mM":
            return ufunc(self)  # type: ignore[no-any-return]
        return type(self)(self._trace, elementwise(ufunc, self._node))

    return method


def _binary(ufunc: np.ufunc, is_reflected: bool = False) -> Callable[[Traced, object], object]:
    """What `_call` does, in less than half the time for the usual operands."""

    def method(self: Traced, other: object) -> object:
        trace = self._trace
        kind: type = type(other)
        if self._node.dtype.kind in "mM" or (kind not in NUMBER_TYPES and holds_times(other)):
            operands = (other, self) if is_reflected else (self, other)
            return self.__array_ufunc__(ufunc, "__call__", *operands)
        if kind in NUMBER_TYPES:
            node = number_at(len(trace.numbers), kind)
            trace.numbers.append(other)  # type: ignore[arg-type]
        elif kind is type(self) and other._trace is trace:  # type: ignore[attr-defined]
            node = other._node  # type: ignore[attr-defined]
        elif ufunc is np.multiply and isinstance(other, list | tuple) and not self._node.shape:
            return other * operator.index(self)  # As with a NumPy scalar, it is repeated.
        else:
            node = self._operand(other)
        if is_reflected:
            return type(self)(trace, elementwise(ufunc, node, self._node))
        return type(self)(trace, elementwise(ufunc, self._node, node))

    return method


_BINARY: dict[str, np.ufunc] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"floordiv": np.floor_divide, "mod": np.remainder},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"lshift": np.left_shift, "rshift": np.right_shift},
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
# The operators that Traced inherits would each go through NumPy's dispatch.
for _name, _ufunc in _BINARY.items():
    setattr(Traced, f"__{_name}__", _binary(_ufunc))
    setattr(Traced, f"__r{_name}__", _binary(_ufunc, is_reflected=True))
for _ufunc, _comparison in COMPARISONS.items():
    setattr(Traced, f"__{_comparison.__name__}__", _binary(_ufunc))
for _name, _unary_ufunc in _UNARY.items():
    setattr(Traced, f"__{_name}__", _unary(_unary_ufunc))
