"""Decides which of a call's numbers are compiled in, and passes the others to its kernels."""

import marshal
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self, TypeGuard

import numpy as np

from accy.expressions.access import NamedArray, number, number_scalars
from accy.expressions.dtypes import CARRIERS, as_words, words_in
from accy.expressions.tracing import PYTHON_NUMBERS, Value, parameter
from accy.expressions.translation import Number, Use
from accy.primitives.primitive import Sizes
from accy.runtime.arrays import HostArray

NUMBER_TYPES = frozenset[type]([*PYTHON_NUMBERS, *(np.dtype(c).type for c in "?bhilqBHILQefdgFDG")])
TABLE = NamedArray("numbers", "uint32", ("words",))

Mark = tuple[type, bytes] | None  # Equal only for the very same number. None is for no number.


def is_number(value: object) -> TypeGuard[Number]:
    return type(value) in NUMBER_TYPES


def bits_of(numbers: list[Number]) -> bytes:
    """A key for the numbers. Their values would not do: 0.0 equals -0.0, and NaN equals nothing."""
    return marshal.dumps(numbers, 2)  # Later versions also tell apart objects that are equal.


def marks_of(values: Sequence[object]) -> list[Mark]:
    marks: list[Mark] = []
    for each in values:
        if type(each) is np.ndarray and not each.ndim:
            each = each[()]
        marks.append((type(each), bits_of([each])) if is_number(each) else None)
    return marks


@dataclass(frozen=True, eq=False)
class History:
    """What the calls of one fused function have shown of its arguments, and then of its numbers.

    A number that equals an argument at first may be that argument, so it is never compiled in.
    Any other is a constant until it changes.
    """

    arguments: int
    first: Sequence[Mark]
    leaders: Sequence[int]  # For each, the earliest that it has always equalled.
    steady: frozenset[int]  # Those that have never changed.
    passed: frozenset[int]  # Those that a kernel gets at run time.

    @classmethod
    def of_first_call(cls, marks: Sequence[Mark], arguments: int) -> Self:
        leaders = _earliest(marks)
        passed = frozenset(k for k, leader in enumerate(leaders) if leader < arguments)
        return cls(arguments, marks, leaders, frozenset(range(len(marks))), passed)

    def after(self, marks: Sequence[Mark]) -> Self:
        """Itself, if the call shows nothing new."""
        changed = {k for k in self.steady if marks[k] != self.first[k]}
        if not changed and [marks[leader] for leader in self.leaders] == marks:
            return self
        leaders = _earliest([*zip(self.leaders, marks, strict=True)])
        steady, passed = self.steady - changed, self.passed | changed
        return type(self)(self.arguments, self.first, leaders, steady, passed)


def _earliest(values: Sequence[Hashable]) -> list[int]:
    places: dict[Hashable, int] = {}
    return [places.setdefault(value, k) for k, value in enumerate(values)]


class Passing:
    """Gives one pass its numbers, and then lays out each call's own to match.

    With no history, every number is passed at run time. If it `shares`, numbers that have always
    been equal are passed once. In a table, they are an operand, and take none of the scalars.
    """

    def __init__(
        self,
        history: History | None,
        numbers: Sequence[Number],
        *,
        shares: bool = False,
        in_table: bool = False,
    ) -> None:
        self._history, self._numbers = history, numbers
        self._shares, self._in_table = shares, in_table
        self._passed: dict[Hashable, tuple[Use, Value]] = {}
        self.words = 0

    def __bool__(self) -> bool:
        return bool(self._passed)

    def read(self, use: Use) -> Value:
        if self._history is None:
            return self._passed_for(use, use.slot)
        place = self._history.arguments + use.slot
        if place not in self._history.passed:
            return use.as_constant(self._numbers)
        return self._passed_for(use, self._history.leaders[place] if self._shares else place)

    def read_for_tuning(self, use: Use) -> Value:
        """As `read`, for a tuning record's digest, which must not change with an argument's value.

        There, an argument is one number in all its uses, and a literal is its value.
        """
        history = self._history
        assert history
        place = history.arguments + use.slot
        leader = history.leaders[place]
        matches = history.leaders[: history.arguments].count(leader)
        if not matches and place in history.steady:
            return use.as_constant(self._numbers)
        if matches and isinstance(self._numbers[use.slot], np.generic):
            return parameter(use.dtype, leader)
        # If several arguments have equalled it so far, most likely each use is of a different one.
        return self._passed_for(use, place if matches > 1 else leader)

    def lay_out(self, numbers: Sequence[Number]) -> tuple[Sizes, HostArray | None]:
        """The scalars, and the table if there is one.

        It raises OverflowError for an integer that its dtype cannot hold, as NumPy does.
        """
        with np.errstate(over="ignore"):
            typed = [
                (np.array(use.value(numbers), use.dtype).flat[0], use.dtype)
                for use, _ in self._passed.values()
            ]
        if self._in_table:
            words = [word for each in typed for word in as_words(*each)]
            return {"words": len(words)}, np.array(words, np.uint32)
        scalars: dict[str, object] = {}
        for k, each in enumerate(typed):
            scalars |= number_scalars(f"number{k}", *each)
        return scalars, None

    def _passed_for(self, use: Use, place: int) -> Value:
        key = place, use.dtype, use.derive
        if key not in self._passed:
            self._passed[key] = use, self._next(use.dtype)
        return self._passed[key][1]

    def _next(self, dtype: str) -> Value:
        first = self.words
        self.words += words_in(dtype) if dtype in CARRIERS else 0
        if not self._in_table or dtype not in CARRIERS:
            return number(f"number{len(self._passed)}", dtype)
        return Value("of_words", dtype, TABLE.read(words=first), TABLE.read(words=self.words - 1))
