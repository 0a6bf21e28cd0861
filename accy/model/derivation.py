"""Derivations: small expressions, kept as data, that give sizes from a call's scalars."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from accy.errors import LaunchArgumentMismatch

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "multiply": operator.mul,
    "min": min,
    "max": max,
    "floor_div": operator.floordiv,  # Only the CPU's pipelines use it, so no export has it.
    "ceil_div": lambda dividend, divisor: -(-dividend // divisor),
}


class _Arithmetic:
    def __add__(self, other: Derivation) -> Binary:
        return Binary("add", self, other)  # type: ignore[arg-type]

    def __mul__(self, other: Derivation) -> Binary:
        return Binary("multiply", self, other)  # type: ignore[arg-type]

    __radd__, __rmul__ = __add__, __mul__


@dataclass(frozen=True)
class Scalar(_Arithmetic):
    """One of the scalars of the enclosing pipeline or kernel."""

    index: int


@dataclass(frozen=True)
class Binary(_Arithmetic):
    operator: str
    left: Derivation
    right: Derivation


Derivation = int | Scalar | Binary


def ceil_div(dividend: Derivation, divisor: Derivation) -> Binary:
    """The quotient, rounded up."""
    return Binary("ceil_div", dividend, divisor)


def floor_div(dividend: Derivation, divisor: Derivation) -> Binary:
    return Binary("floor_div", dividend, divisor)


def minimum(left: Derivation, right: Derivation) -> Binary:
    """The lesser of two derivations."""
    return Binary("min", left, right)


def maximum(left: Derivation, right: Derivation) -> Binary:
    """The greater of two derivations."""
    return Binary("max", left, right)


def product(factors: Iterable[Derivation]) -> Derivation:
    result: Derivation = 1
    for factor in factors:
        result = factor if result == 1 else result * factor
    return result


def substitute(derivation: Derivation, scalars: Sequence[Derivation]) -> Derivation:
    """The derivation, with each of its scalars replaced by another, and constants worked out."""
    match derivation:
        case Scalar(index):
            return scalars[index]
        case Binary(name, left, right):
            left, right = substitute(left, scalars), substitute(right, scalars)
            if isinstance(left, int) and isinstance(right, int):
                return _OPERATORS[name](left, right)
            return Binary(name, left, right)
    return derivation


def describe(derivation: Derivation) -> str:
    match derivation:
        case Scalar(index):
            return f"scalars[{index}]"
        case Binary(name, left, right):
            return f"{name}({describe(left)}, {describe(right)})"
    return str(derivation)


def faults(derivation: Derivation, scalar_count: int) -> Iterator[str]:
    """The rules that a derivation breaks, whatever the scalars' values."""
    match derivation:
        case Scalar(index) if not 0 <= index < scalar_count:
            yield f"scalar index {index} is out of range for {scalar_count} scalars"
        case Binary(name, left, right):
            if name not in _OPERATORS:
                yield f"unknown operator {name!r}"
            if name == "ceil_div" and right == 0:
                yield "zero divisor"
            if name == "multiply" and 0 in (left, right):
                yield "zero scale"
            yield from faults(left, scalar_count)
            yield from faults(right, scalar_count)
        case _ if not isinstance(derivation, Scalar | Integral):
            yield f"{derivation!r} is neither an integer nor made of the pipeline's scalars"


class Calculator:
    """Works out many derivations for one call's scalars, and each part that they share once.

    `add` gives a derivation's slot, which is where its value is in the list that `run` returns. A
    constant or a forwarded scalar keeps its type. Anything computed is an extent: an unsigned
    integer of so many bits.
    """

    def __init__(self, scalar_count: int, bits: int = 32) -> None:
        self._scalar_count, self._bits = scalar_count, bits
        self._slots: dict[tuple[Derivation, type], int] = {}
        # The first values of the slots after the scalars'. One that `run` computes starts as 0.
        self._constants: list[Derivation] = []
        self._steps: list[tuple[int, Callable[[int, int], int], int, int]] = []
        self._whole: set[int] = set()  # The input slots that must hold a non-negative integer.
        self._extents: set[int] = set()

    def add(self, derivation: Derivation, *, is_extent: bool = False) -> int:
        is_extent = is_extent or isinstance(derivation, Binary)
        slot = self._slot(derivation, is_extent)
        if is_extent:
            self._extents.add(slot)
        return slot

    def run(self, scalars: Sequence[float]) -> list[Any]:
        values: list[Any] = [*scalars, *self._constants]
        for slot in self._whole:
            if type(value := values[slot]) is not int or value < 0:
                if not isinstance(value, Integral) or int(value) < 0:
                    raise LaunchArgumentMismatch(
                        f"an extent must be a non-negative integer, not {value!r}"
                    )
                values[slot] = int(value)
        try:
            for slot, apply, left, right in self._steps:
                values[slot] = apply(values[left], values[right])
        except ZeroDivisionError:
            raise LaunchArgumentMismatch("a divisor is zero") from None
        largest = max(map(values.__getitem__, self._extents), default=0)
        if largest >> self._bits:
            raise LaunchArgumentMismatch(f"the extent {largest} does not fit in {self._bits} bits")
        return values

    def _slot(self, derivation: Derivation, is_whole: bool) -> int:
        key = derivation, type(derivation)  # The type tells 1 from 1.0, which compare equal.
        if isinstance(derivation, Scalar):
            if not 0 <= derivation.index < self._scalar_count:
                raise LaunchArgumentMismatch(
                    f"scalar index {derivation.index} is out of range for {self._scalar_count} "
                    "scalars"
                )
            self._slots[key] = derivation.index
        # Floats never share a slot, because 0.0 and -0.0 compare equal.
        elif key not in self._slots or isinstance(derivation, float):
            self._slots[key] = slot = self._scalar_count + len(self._constants)
            self._constants.append(0 if isinstance(derivation, Binary) else derivation)
            if isinstance(derivation, Binary):
                left, right = self._slot(derivation.left, True), self._slot(derivation.right, True)
                self._steps.append((slot, _OPERATORS[derivation.operator], left, right))
        is_plain = isinstance(derivation, Binary) or (type(derivation) is int and derivation >= 0)
        if is_whole and not is_plain:
            self._whole.add(self._slots[key])
        return self._slots[key]


def extent(derivation: Derivation, scalars: Sequence[float], bits: int = 32) -> int:
    """The derivation's value, which must be an unsigned integer of so many bits."""
    calculator = Calculator(len(scalars), bits)
    slot = calculator.add(derivation, is_extent=True)
    return int(calculator.run(scalars)[slot])
