"""Derivations: small expressions, kept as data, that give sizes from a call's scalars."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral

from accy.errors import LaunchArgumentMismatch

MAX_EXTENT = 2**32 - 1

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "multiply": operator.mul,
    "min": min,
    "max": max,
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


def minimum(left: Derivation, right: Derivation) -> Binary:
    """The lesser of two derivations."""
    return Binary("min", left, right)


def maximum(left: Derivation, right: Derivation) -> Binary:
    """The greater of two derivations."""
    return Binary("max", left, right)


def substitute(derivation: Derivation, scalars: Sequence[Derivation]) -> Derivation:
    """The derivation, with each of its scalars replaced by another, and constants worked out."""
    match derivation:
        case Scalar(index):
            return scalars[index]
        case Binary(name, left, right):
            left, right = substitute(left, scalars), substitute(right, scalars)
            known = isinstance(left, int) and isinstance(right, int)
            whole = Binary(name, left, right)
            return _whole_number(whole, ()) if known else whole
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


def evaluate(derivation: Derivation, scalars: Sequence[float]) -> float:
    """A constant or a forwarded scalar keeps its type. Anything computed is an extent."""
    if isinstance(derivation, Binary):
        return extent(derivation, scalars)
    if not isinstance(derivation, Scalar):
        return derivation
    if not 0 <= derivation.index < len(scalars):
        raise LaunchArgumentMismatch(
            f"scalar index {derivation.index} is out of range for {len(scalars)} scalars"
        )
    return scalars[derivation.index]


def extent(derivation: Derivation, scalars: Sequence[float]) -> int:
    """The derivation's value, which must be an unsigned 32-bit integer."""
    value = _whole_number(derivation, scalars)
    if value > MAX_EXTENT:
        raise LaunchArgumentMismatch(f"the extent {value} does not fit in 32 bits")
    return value


def _whole_number(derivation: Derivation, scalars: Sequence[float]) -> int:
    if isinstance(derivation, Binary):
        left = _whole_number(derivation.left, scalars)
        right = _whole_number(derivation.right, scalars)
        if derivation.operator == "ceil_div" and right == 0:
            raise LaunchArgumentMismatch("a divisor is zero")
        return _OPERATORS[derivation.operator](left, right)
    value: object = evaluate(derivation, scalars)
    if not isinstance(value, Integral) or int(value) < 0:
        raise LaunchArgumentMismatch(f"an extent must be a non-negative integer, not {value!r}")
    return int(value)
