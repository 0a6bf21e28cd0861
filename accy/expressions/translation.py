"""Turns the recording of a user's function into values, under NumPy's rules."""

import functools
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from accy.expressions import tracing
from accy.expressions.dtypes import name_of
from accy.expressions.powers import Power, plainly
from accy.expressions.tracing import COMPARISONS, PYTHON_NUMBERS, Value, cast, constant, parameter

Number = complex | np.generic
# A ufunc, `operator.pow`, `numpy.where`, `tracing.where`, `cast`, or `as_it_is`.
Function = Callable[..., object]
# The place of an earlier entry; the type of the recording's next number; or a dtype to cast to.
Operand = int | type | str
# First each argument's dtype, or None if it is no array. Then each step's function and operands.
Entry = str | tuple[Function, *tuple[Operand, ...]] | None
Recording = tuple[tuple[Entry, ...], tuple[int, ...]]  # The entries, and the results' places.


class Use(NamedTuple):
    """What a step needs of one of the recording's numbers."""

    slot: int  # The number's position in the recorder's list.
    dtype: str
    derive: Callable[[Number], Number] | None = None  # If the step needs a function of it.

    def value(self, numbers: Sequence[Number]) -> Number:
        return self.derive(numbers[self.slot]) if self.derive else numbers[self.slot]

    def as_constant(self, numbers: Sequence[Number]) -> Value:
        return constant(self.value(numbers), self.dtype)


class _Weak(NamedTuple):
    """A Python number, which takes its dtype from the other operands."""

    slot: int
    type: type


def as_it_is(operand: object) -> object:
    """The step that makes a result of a number."""
    return operand


def translate(
    recording: Recording,
    read: Callable[[Use], Value],
    power: Callable[[Power], Value],
    singles: Collection[int] = (),
) -> dict[int, Value]:
    """The value at each place. `singles` are the places that hold one number for all elements."""
    translator, values = _Translator(read, power), dict[int, Value]()
    for place, entry in enumerate(recording[0]):
        if isinstance(entry, str):
            values[place] = parameter(entry, place)
        elif entry:
            function, *operands = entry
            given = [values[each] if isinstance(each, int) else each for each in operands]
            is_single = not isinstance(operands[-1], int) or operands[-1] in singles
            values[place] = translator.step(function, given, is_single)
    return values


@functools.lru_cache(4096)
def result_type(function: Function, *kinds: str | type) -> str:
    """Each kind is an array's dtype, or a number's type. It raises what NumPy would for them."""
    operands = [parameter(kind) if isinstance(kind, str) else kind for kind in kinds]
    translator = _Translator(lambda use: parameter(use.dtype), plainly)
    return translator.step(function, operands, is_single=False).type


class _Translator:
    def __init__(self, read: Callable[[Use], Value], power: Callable[[Power], Value]) -> None:
        self._read, self._power = read, power
        self._slots: Iterator[int] = count()

    def step(
        self, function: Function, given: Sequence[Value | type | str], is_single: bool
    ) -> Value:
        if isinstance(given[-1], str):
            return cast(given[0], given[-1])
        operands = [self._operand(each) for each in given if not isinstance(each, str)]
        kinds = [each.type for each in operands]
        if function is as_it_is:
            return self._cast(operands[0], tracing.common_type(kinds))
        if function in (np.where, tracing.where):
            dtype = tracing.common_type(kinds[1:])
            return tracing.where(*map(self._cast, operands, ["bool", dtype, dtype]))
        ufunc = function if isinstance(function, np.ufunc) else np.power
        types = tracing.loop_types(ufunc, kinds)[:-1]
        if ufunc in COMPARISONS and "int" in types[0] and "bool" not in kinds:
            for side, each in enumerate(operands):
                if isinstance(each, _Weak):
                    return self._compare(ufunc, operands, side, each.slot, types[side])
        x, *others = map(self._cast, operands, types)
        if ufunc is np.power:
            python_type = None if isinstance(kinds[1], str) else kinds[1]
            return self._power(
                Power(x, others[0], is_single, python_type, function is operator.pow)
            )
        result: Value = ufunc(x, *others)
        return result

    def _operand(self, given: Value | type) -> Value | _Weak:
        if isinstance(given, Value):
            return given
        if given in PYTHON_NUMBERS:
            return _Weak(next(self._slots), given)
        return self._read(Use(next(self._slots), name_of(np.dtype(given))))

    def _cast(self, operand: Value | _Weak, dtype: str) -> Value:
        if isinstance(operand, Value):
            return cast(operand, dtype)
        return self._read(Use(operand.slot, dtype))

    def _compare(
        self, ufunc: np.ufunc, operands: Sequence[Value | _Weak], side: int, slot: int, dtype: str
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
