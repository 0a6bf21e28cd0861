"""Says which element of each node a pass needs, in terms of the axes that the pass runs along.

An index along one of a node's axes is a number in a mixed radix: a tuple of **digits**, the most
significant first. A **place** has one such index for each axis. Most digits are the pass's own
axes. Those let neighbouring threads read neighbouring elements, so views keep them where they can.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from accy.expressions.tracing import Value
from accy.program.nodes import Gather, Node
from accy.runtime.launching import Shape


@dataclass(eq=False, slots=True)
class Axis:
    """One that a pass runs along. A reshape may split it in two, if it is divisible."""

    extent: int
    is_divisible: bool = True
    halves: tuple["Axis", ...] = ()


class Picked(NamedTuple):
    """The digit that a gather reads from its index."""

    extent: int
    gather: Gather
    source: tuple[Node, "Place"]


class Part(NamedTuple):
    """`whole // stride % extent`, for a reshape that the pass's axes cannot follow."""

    extent: int
    stride: int
    whole: "Index"


@dataclass(eq=False, slots=True)
class Given:
    """A digit that the primitive works out, such as a row's place in an order."""

    extent: int
    name: str  # Of the scalar that holds its extent.
    value: Value


Digit = Axis | Picked | Part | Given
Index = tuple[Digit, ...]
Place = tuple[Index, ...]


def broadcast_from(place: Place, shape: Shape) -> Place:
    """The place in an operand of this shape, which is broadcast."""
    own = place[len(place) - len(shape) :]
    if 1 not in shape:
        return own
    return tuple([() if extent == 1 else index for index, extent in zip(own, shape, strict=True)])


def reshaped(place: Place, shape: Shape) -> Place:
    """The same element's place in an array of another shape."""
    digits = flattened(place)
    pending, result = digits[::-1], list[Index]()
    for extent in shape:
        index: list[Digit] = []
        while extent != 1:
            digit = pending.pop()
            if digit.extent == extent or (digit.extent and extent and extent % digit.extent == 0):
                index.append(digit)
                extent = extent // digit.extent if extent else 1
            elif digit.extent and extent and digit.extent % extent == 0:
                pending += reversed(_split(digit, extent))
            else:
                return _by_division(tuple(digits), shape)
            if extent != 1 and not pending:
                return _by_division(tuple(digits), shape)
        result.append(tuple(index))
        if not pending and math.prod(shape[len(result) :]) != 1:
            return _by_division(tuple(digits), shape)
    return tuple(result)


def _split(digit: Digit, leading: int) -> Sequence[Digit]:
    trailing = digit.extent // leading
    if isinstance(digit, Axis) and digit.is_divisible:
        digit.halves = Axis(leading), Axis(trailing)
        return digit.halves
    stride, whole = (digit.stride, digit.whole) if isinstance(digit, Part) else (1, (digit,))
    return Part(leading, stride * trailing, whole), Part(trailing, stride, whole)


def _by_division(whole: Index, shape: Shape) -> Place:
    return tuple(
        () if extent == 1 else (Part(extent, max(math.prod(shape[axis + 1 :]), 1), whole),)
        for axis, extent in enumerate(shape)
    )


def flattened(place: Iterable[Index]) -> list[Digit]:
    """The digits of a flat index. Axes are in their finest split, and parts are joined again."""
    digits: list[Digit] = []
    for digit in itertools.chain.from_iterable(place):
        if isinstance(digit, Axis) and digit.halves:
            digits += flattened([digit.halves])
        elif isinstance(digit, Part):
            digits += _joined(digits.pop(), digit) if digits else _simplest(digit)
        elif digit.extent != 1:
            digits.append(digit)
    return digits


def _joined(before: Digit, part: Part) -> list[Digit]:
    is_next = isinstance(before, Part) and before[1:] == (part.stride * part.extent, part.whole)
    if is_next:
        return _simplest(part._replace(extent=before.extent * part.extent))
    return [before, *_simplest(part)]


def _simplest(part: Part) -> list[Digit]:
    is_whole = part.stride == 1 and part.extent == math.prod(each.extent for each in part.whole)
    return flattened([part.whole]) if is_whole and part.extent else [part]


def merged(axes: Sequence[Digit], uses: Sequence[Sequence[Digit]]) -> list[list[Digit]]:
    """Runs of neighbouring axes that count as one, as every use has them together or has none."""
    runs: list[list[Digit]] = []
    for axis in axes:
        if runs and all(_go_together(runs[-1][-1], axis, each) for each in uses):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def _go_together(first: Digit, second: Digit, digits: Sequence[Digit]) -> bool:
    if first in digits and second in digits:
        return digits.index(first) + 1 == digits.index(second)
    return first not in digits and second not in digits
