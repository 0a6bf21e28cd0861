"""Extents that a front end's compiler knows only by a symbol."""

import operator
from typing import SupportsIndex, cast


class SymbolicSize:
    """It does an int's arithmetic, so a program can be built on it to find its results' shapes.

    `operator.index` and `range` make the compiler fix its value, and compile again for another.
    """

    def __index__(self) -> int:
        raise NotImplementedError


def as_extent(value: SupportsIndex) -> int:
    """As `operator.index`, but a symbolic size stays one."""
    return cast(int, value) if isinstance(value, SymbolicSize) else operator.index(value)
