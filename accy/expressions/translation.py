"""Turns one step of a user's function into a value, under NumPy's rules for Python's numbers."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from accy.expressions import tracing
from accy.expressions.dtypes import name_of
from accy.expressions.powers import Power, plainly
from accy.expressions.tracing import COMPARISONS, PYTHON_NUMBERS, Value, cast, constant, parameter

Number = complex | np.generic
# A ufunc, `operator.pow`, `numpy.where`, or any function of values. Equal ones do the same.
Function = Callable[..., object]
Derivation = Callable[[Number], Number]


class Use(NamedTuple):
    """What a step needs of one of a call's numbers."""

    slot: int  # The number's position among them.
    dtype: str
    derive: Derivation | None = None  # If the step needs a function of it.

    def value(self, numbers: Sequence[Number]) -> Number:
        return self.derive(numbers[self.slot]) if self.derive else numbers[self.slot]

    def as_constant(self, numbers: Sequence[Number]) -> Value:
        return constant(self.value(numbers), self.dtype)


class Weak(NamedTuple):
    """A Python number, which takes its dtype from the other operands."""

    slot: int
    type: type


@dataclass(frozen=True)
class Cast:
    """The function of `astype`. With the operand's own dtype, it only copies or broadcasts."""

    dtype: str

    def __call__(self, value: Value) -> Value:
        return cast(value, self.dtype)


@functools.lru_cache(4096)
def result_type(function: Function, *kinds: str | type) -> str:
    """Each kind is a dtype, or a Python number's type. It raises what NumPy would for them."""
    operands = [parameter(kind) if isinstance(kind, str) else Weak(0, kind) for kind in kinds]
    translator = Translator(lambda use: parameter(use.dtype), plainly)
    return translator.step(function, operands, is_single=False).type


class Translator:
    """`read` gives a number, as a constant or at run time. `power` chooses how to raise."""

    def __init__(self, read: Callable[[Use], Value], power: Callable[[Power], Value]) -> None:
        self._read, self._power = read, power

    def number(self, slot: int, kind: type, derive: Derivation | None) -> Value | Weak:
        if kind in PYTHON_NUMBERS:
            return Weak(slot, kind)
        return self._read(Use(slot, name_of(np.dtype(kind)), derive))

    def typed(self, operand: Value | Weak) -> Value:
        """A Python number that meets no array has NumPy's default dtype for its type."""
        return self._cast(operand, tracing.common_type([operand.type]))

    def step(self, function: Function, operands: Sequence[Value | Weak], is_single: bool) -> Value:
        """`is_single` says whether the last operand is one number for all the elements."""
        kinds = [each.type for each in operands]
        if function is np.where:
            dtype = tracing.common_type(kinds[1:])
            return tracing.where(*map(self._cast, operands, ["bool", dtype, dtype]))
        if not isinstance(function, np.ufunc) and function is not operator.pow:
            value = function(*(e if isinstance(e, Value) else self.typed(e) for e in operands))
            assert isinstance(value, Value)
            return value
        ufunc = function if isinstance(function, np.ufunc) else np.power
        types = tracing.loop_types(ufunc, kinds)[:-1]
        if ufunc in COMPARISONS and "int" in types[0] and "bool" not in kinds:
            for side, each in enumerate(operands):
                if isinstance(each, Weak):
                    return self._compare(ufunc, operands, side, each.slot, types[side])
        x, *others = map(self._cast, operands, types)
        if ufunc is np.power:
            python_type = None if isinstance(kinds[1], str) else kinds[1]
            is_operator = function is operator.pow
            return self._power(Power(x, others[0], is_single, python_type, is_operator))
        result: Value = ufunc(x, *others)
        return result

    def _cast(self, operand: Value | Weak, dtype: str) -> Value:
        if isinstance(operand, Value):
            return cast(operand, dtype)
        return self._read(Use(operand.slot, dtype))

    def _compare(
        self, ufunc: np.ufunc, operands: Sequence[Value | Weak], side: int, slot: int, dtype: str
    ) -> Value:
        """NumPy compares integers with any Python integer, even one outside their range."""

        def nearest(integer: Number) -> int:
            return tracing.nearest(int(integer.real), dtype)

        def in_order(number: object, other: object) -> tuple[object, object]:
            return (other, number) if side else (number, other)

        edge = self._read(Use(slot, dtype, nearest))
        compared: Value = ufunc(*in_order(edge, self._cast(operands[1 - side], dtype)))
        fits = self._read(Use(slot, "bool", lambda integer: nearest(integer) == integer))
        if fits.op == "constant" and any(fits.detail):
            return compared
        outside = Use(slot, "bool", lambda n: COMPARISONS[ufunc](*in_order(n, nearest(n))))
        return tracing.where(fits, compared, self._read(outside))
