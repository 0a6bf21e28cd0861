"""The compiler's symbolic sizes, as extents that nodes can have."""

import operator
from collections.abc import Callable
from typing import cast

from torch import SymInt
from torch.fx.experimental import symbolic_shapes

from accy.arguments.sizes import SymbolicSize

# The second name of each is PyTorch 2.11's, which machines for `make gpu-check` may have.
has_guarding_hint = getattr(symbolic_shapes, "has_guarding_hint", None) or symbolic_shapes.has_hint
optimization_hint = getattr(symbolic_shapes, "optimization_hint", None) or symbolic_shapes.size_hint

_IF_UNKNOWN = 2**20  # What a size that depends on the data is taken to be, in an inequality.


class Size(SymbolicSize):
    """A program that is built on these gives only shapes. A real call builds its own, and checks.

    An inequality chooses how to compute a result, or raises, and leaves its shape alone. So it is
    decided by the example that is being compiled, and puts no condition on later calls.
    """

    def __init__(self, symbol: SymInt) -> None:
        self.symbol = symbol

    __hash__ = object.__hash__  # So that no cache of nodes compares it with another.

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int | Size):
            return NotImplemented
        theirs = symbol_of(other)
        if not (has_guarding_hint(self.symbol) and has_guarding_hint(theirs)):
            return type(theirs) is not int or theirs > 1  # The real call checks it.
        return _example(self) == _example(other) and bool(self.symbol == theirs)

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> int:
        return extent_of(-self.symbol)

    def bit_length(self) -> int:
        """Like an inequality, it only chooses how to compute."""
        return _example(self).bit_length()

    def __index__(self) -> int:
        return int(symbolic_shapes.guard_int(self.symbol))

    def __format__(self, format: str) -> str:
        return f"{_example(self):{format}}"

    def __repr__(self) -> str:
        return str(_example(self))


def extent_of(size: int | SymInt) -> int:
    return size if type(size) is int else cast(int, Size(size))


def symbol_of(extent: int | Size) -> int | SymInt:
    return extent.symbol if isinstance(extent, Size) else int(extent)


def _example(extent: int | Size) -> int:
    return int(optimization_hint(symbol_of(extent), _IF_UNKNOWN))


def _arithmetic(function: Callable[..., SymInt], step: int) -> Callable[[Size, int], int]:
    return lambda *both: extent_of(function(*map(symbol_of, both[::step])))


def _inequality(function: Callable[[int, int], bool]) -> Callable[[Size, int], bool]:
    return lambda *both: function(*map(_example, both))


for _name in ("add", "sub", "mul", "floordiv"):
    setattr(Size, f"__{_name}__", _arithmetic(getattr(operator, _name), 1))
    setattr(Size, f"__r{_name}__", _arithmetic(getattr(operator, _name), -1))
for _name in ("lt", "le", "gt", "ge"):
    setattr(Size, f"__{_name}__", _inequality(getattr(operator, _name)))
