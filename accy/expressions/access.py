"""What loads and stores are made of: arrays with named axes, and sizes known at run time.

A primitive works through a space of rows and columns, each of which stands for some named axes. An
expression reads and writes arrays at its own place along those axes, unless it gives another
index. So an array that lacks an axis is broadcast, and one with its axes in another order is
transposed. The extent of an axis is the run-time scalar of the same name.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from accy.expressions.dtypes import CARRIERS, INDEX, as_words, words_in
from accy.expressions.expression import Expression
from accy.expressions.tracing import Value, cast


class Stride(NamedTuple):
    """How far apart a view's elements are, along one part of an axis."""

    extent: str  # This and `distance` are the names of scalars.
    distance: str  # It is empty if they are neighbours.
    sign: int  # It is 0 if they are one element, which is broadcast.


class NamedArray(NamedTuple):
    """An operand or a result. Out of range, a read gives any value.

    It is C-contiguous, unless it is a view that the CPU reads where it lies. Each axis then has a
    stride for each of its parts, the innermost first.
    """

    name: str
    dtype: str
    axes: tuple[str, ...]
    strides: tuple[tuple[Stride, ...], ...] = ()

    def read(self, **indices: Value | int) -> Value:
        return self._access("read", indices)

    def write(self, value: Value, **indices: Value | int) -> Value:
        return self._access("write", indices, cast(value, self.dtype))

    def _access(self, op: str, indices: Mapping[str, Value | int], *value: Value) -> Value:
        given = (cast(each, INDEX) for each in indices.values())
        return Value(op, self.dtype, *given, *value, detail=(self, tuple(indices)))


class Space(NamedTuple):
    rows: tuple[str, ...]
    columns: tuple[str, ...] = ()

    def split(self, array: NamedArray, indexed: Iterable[str]) -> tuple[tuple[str, ...], bool]:
        """If the array ends in this space's columns: its axes before those, and True."""
        cut = len(array.axes) - len(self.columns)
        if cut >= 0 and array.axes[cut:] == self.columns and not {*indexed} & {*self.columns}:
            return array.axes[:cut], True
        return array.axes, False


def index(axis: str) -> Value:
    """The element's own place along an axis."""
    return Value("index", INDEX, detail=axis)


def size(name: str) -> Value:
    return Value("scalar", INDEX, detail=name)


def clip(integer: Value, limit: Value) -> Value:
    """Any integer, as an index from 0 up to and including `limit`."""
    return Value("clip", INDEX, integer, limit)


def number(name: str, dtype: str) -> Value:
    """A run-time number, so that a new value compiles nothing. `number_scalars` passes it."""
    if dtype not in CARRIERS:  # Only the CPU takes it, and its scalars may be anything.
        return Value("scalar", dtype, detail=name)
    low, high = size(f"{name}_0"), size(f"{name}_{words_in(dtype) - 1}")
    return Value("of_words", dtype, low, high)


def number_scalars(name: str, value: np.generic, dtype: str) -> dict[str, Any]:
    if dtype not in CARRIERS:
        return {name: value}
    return {f"{name}_{k}": word for k, word in enumerate(as_words(value, dtype))}


def arrays_of(op: str, *expressions: Expression) -> list[NamedArray]:
    """Those that the expressions read, or write, each once."""
    return [*dict.fromkeys(array for each in expressions for array, _ in each.details(op))]


def scalars_of(*expressions: Expression) -> list[str]:
    """The run-time scalars that the expressions need, with their arrays' extents."""
    arrays = arrays_of("read", *expressions) + arrays_of("write", *expressions)
    names = [name for each in expressions for name in each.details("scalar")]
    strides = (stride for array in arrays for parts in array.strides for stride in parts)
    names += [name for each in strides for name in (each.extent, each.distance) if name]
    return [*dict.fromkeys([*(axis for array in arrays for axis in array.axes), *names])]


def unravel(flat: Any, axes: Sequence[str], extent: Callable[[str], Any]) -> dict[str, Any]:
    """The index along each axis. This and `ravel` take values and NumPy arrays alike."""
    indices = {}
    for axis in reversed(axes[1:]):
        rest = flat // extent(axis)
        indices[axis], flat = flat - rest * extent(axis), rest
    return indices | dict.fromkeys(axes[:1], flat)


def ravel(axes: Sequence[str], along: Callable[[str], Any], extent: Callable[[str], Any]) -> Any:
    flat = along(axes[0]) if axes else 0
    for axis in axes[1:]:
        flat = flat * extent(axis) + along(axis)
    return flat
