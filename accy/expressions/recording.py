"""Records the steps of a user's function. This runs on every call, so it builds no expression.

A recording is flat, and cheap to hash. Its numbers are kept apart from it, so that two calls which
differ only in those have equal recordings.
"""

from __future__ import annotations

import marshal
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn, TypeGuard

import numpy as np

from accy.expressions import powers
from accy.expressions.dtypes import numpy_dtype
from accy.expressions.tracing import (
    COMPARISONS,
    PYTHON_NUMBERS,
    UFUNCS,
    Symbol,
    as_scalar,
    cast,
    refuse,
)
from accy.expressions.translation import (
    Entry,
    Function,
    Number,
    Operand,
    Recording,
    as_it_is,
    result_type,
)

DTYPES = [np.dtype(code) for code in "?bhilqBHILQefdgFDG"]
NUMBER_TYPES = frozenset[type]([*PYTHON_NUMBERS, *(dtype.type for dtype in DTYPES)])


def is_number(value: object) -> TypeGuard[Number]:
    return type(value) in NUMBER_TYPES


def as_number(value: object) -> Number:
    """A 0-d array gives the value that it has now. Anything that is no number is refused."""
    return value if is_number(value) else as_scalar(value)


def bits_of(numbers: list[Number]) -> bytes:
    """A key for the numbers. Their values would not do: 0.0 equals -0.0, and NaN equals nothing."""
    return marshal.dumps(numbers, 2)  # Later versions also tell apart objects that are equal.


class Recorder:
    """One run of a function."""

    __slots__ = ("entries", "numbers")

    def __init__(self, arguments: Iterable[str] = ()) -> None:
        self.entries: list[Entry] = [*arguments]
        self.numbers: list[Number] = []

    def step(self, function: Function, operands: Sequence[object]) -> Lazy:
        entry: list[Operand] = []
        kinds: list[str | type] = []
        first = len(self.numbers)
        for each in operands:
            if type(each) is Lazy:
                if each._recorder is not self:
                    _refuse_kept_value()
                entry.append(each._place)
                kinds.append(each._type)
            else:
                self.numbers.append(number := as_number(each))
                entry.append(type(number))
                kinds.append(type(number))
        dtype = result_type(function, *kinds)
        if len(self.numbers) > first and function in _BY_VALUE and "int" in dtype:
            if function is np.where:
                self._wrap_choices(first + isinstance(entry[0], type), dtype)
            elif function is operator.pow and kinds == ["bool", int] and operands[1] == 2:
                self.numbers.pop()  # `** 2` calls numpy.square, which gives int8 for bools.
                function, entry[1], dtype = cast, "int8", "int8"
            elif isinstance(entry[1], type):
                _check_exponent(self.numbers[-1], dtype)
        self.entries.append((function, *entry))
        return Lazy(self, len(self.entries) - 1, dtype)

    def finish(self, results: Iterable[object]) -> Recording:
        places = []
        for each in results:
            if type(each) is not Lazy or each._recorder is not self:
                each = self.step(as_it_is, [each])
            places.append(each._place)
        return tuple(self.entries), tuple(places)

    def _wrap_choices(self, first: int, dtype: str) -> None:
        """`numpy.where` wraps a Python integer that the dtype cannot hold, where a ufunc raises."""
        for slot, number in enumerate(self.numbers[first:], first):
            if type(number) is int and not 0 <= number <= 127:  # Every dtype holds those.
                self.numbers[slot] = np.where(True, number, np.zeros((), dtype)).item()


_BY_VALUE = frozenset([np.where, *powers.FUNCTIONS])  # Their rules look at an integer's value.


def _check_exponent(exponent: Number, dtype: str) -> None:
    if exponent.real < 0:
        np.power(np.ones(1, dtype), exponent)  # It raises NumPy's own error.


def _refuse_kept_value() -> NoReturn:
    refuse("a value that was kept from another call", "pass it as an argument")


def _unary(ufunc: np.ufunc) -> Callable[[Lazy], Lazy]:
    def method(self: Lazy) -> Lazy:
        dtype, entries = result_type(ufunc, self._type), self._recorder.entries
        entries.append((ufunc, self._place))
        return Lazy(self._recorder, len(entries) - 1, dtype)

    return method


def _binary(ufunc: np.ufunc, is_reflected: bool = False) -> Callable[[Lazy, object], Lazy]:
    """What `Recorder.step` does, in less than half the time for the usual operands."""

    def method(self: Lazy, other: object) -> Lazy:
        recorder = self._recorder
        kind: type = type(other)
        if type(other) is Lazy and other._recorder is recorder and not is_reflected:
            entry: Entry = ufunc, self._place, other._place
            dtype = result_type(ufunc, self._type, other._type)
        elif not is_number(other):
            return recorder.step(ufunc, (other, self) if is_reflected else (self, other))
        elif is_reflected:
            entry, dtype = (ufunc, kind, self._place), result_type(ufunc, kind, self._type)
            recorder.numbers.append(other)
        else:
            entry, dtype = (ufunc, self._place, kind), result_type(ufunc, self._type, kind)
            recorder.numbers.append(other)
        entries = recorder.entries
        entries.append(entry)
        return Lazy(recorder, len(entries) - 1, dtype)

    return method


class Lazy(Symbol):
    """What a user's function gets in place of an array: an entry of a recording."""

    __slots__ = ("_place", "_recorder", "_type")

    def __init__(self, recorder: Recorder, place: int, dtype: str) -> None:
        self._recorder, self._place, self._type = recorder, place, dtype

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return numpy_dtype(self._type)

    def _call(self, function: Function, operands: Sequence[object]) -> Lazy:
        if operands[0] is self and (method := _METHODS.get(function)):
            return method(*operands)
        return self._recorder.step(function, operands)

    def _cast(self, dtype: str) -> Lazy:
        entries = self._recorder.entries
        entries.append((cast, self._place, dtype))
        return Lazy(self._recorder, len(entries) - 1, dtype)

    def __pow__(self, exponent: object) -> Lazy:
        return self._recorder.step(operator.pow, (self, exponent))

    def __rpow__(self, base: object) -> Lazy:
        return self._recorder.step(operator.pow, (base, self))


_METHODS: dict[Function, Callable[..., Lazy]] = {
    ufunc: _unary(ufunc) if ufunc.nin == 1 else _binary(ufunc) for ufunc in UFUNCS - _BY_VALUE
}
_REFLECTED: dict[str, np.ufunc] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"floordiv": np.floor_divide, "mod": np.remainder},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"lshift": np.left_shift, "rshift": np.right_shift},
}
_OTHERS: dict[str, np.ufunc] = {
    **{"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert},
    **{comparison.__name__: ufunc for ufunc, comparison in COMPARISONS.items()},
}
# The operators that Lazy inherits would each go through NumPy's dispatch.
for _name, _ufunc in (_REFLECTED | _OTHERS).items():
    setattr(Lazy, f"__{_name}__", _METHODS[_ufunc])
for _name, _ufunc in _REFLECTED.items():
    setattr(Lazy, f"__r{_name}__", _binary(_ufunc, is_reflected=True))
