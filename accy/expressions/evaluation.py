"""Evaluates expressions with NumPy, on a block of rows and columns at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from accy.expressions.access import NamedArray, Space, ravel, unravel
from accy.expressions.casts import cast_array
from accy.expressions.dtypes import CARRIERS, numpy_dtype
from accy.expressions.expression import Expression, Step
from accy.expressions.extremes import Extreme, ignoring_nans

Indices = NDArray[np.intp]


def clipped(integers: NDArray[Any], limit: int) -> Indices:
    most = min(limit, np.iinfo(integers.dtype).max)
    within: Indices = np.minimum(np.maximum(integers, 0), most)
    return within.astype(np.intp, copy=False)


def _power(x: NDArray[Any], y: NDArray[Any]) -> object:
    if y.dtype.kind == "i":  # NumPy raises for a negative one, where a kernel gives some number.
        y = np.maximum(y, 0)
    elif y.ndim and y.shape != np.shape(x):  # Along long rows, NumPy would take 0.5 for a root.
        y = np.broadcast_arrays(x, y)[1].copy()
    return np.power(x, y)


_NOT_UFUNCS: dict[str, Callable[..., object]] = {
    "where": np.where,
    "clip": clipped,
    "watched": lambda index, _: np.asarray(index).astype(np.intp, copy=False),
    "times": np.multiply,
    "share": np.divide,
    "scale": np.ldexp,
    "power_by_number": lambda x, y: np.asarray(x) ** y.item(),
    "reaches_end": lambda x, local, total, end: (
        (local == total) | (local < total) & (end < x) & (x < np.inf)
    ),
    "fraction": lambda x: np.frexp(x)[0],
    "exponent": lambda x: np.frexp(x)[1],
    "product_error": lambda x, y, xy: np.nan_to_num(np.float32(np.longdouble(x) * y / xy - 1)),
    "power": _power,
}


def evaluate(expression: Expression, *arguments: object) -> list[Any]:
    """Of an expression that uses only its parameters."""
    return _run(expression, None, arguments)


def _run(expression: Expression, block: "Block | None", arguments: Sequence[object]) -> list[Any]:
    values: list[object] = [block, arguments]
    for function, operands, last_used in _script(expression):
        values.append(function(*operands(values)))
        for each in last_used:  # A value may be a block of an array.
            values[each] = None
    return [values[each + _GIVEN] for each in expression.results]


_BLOCK, _ARGUMENTS, _GIVEN = range(3)  # The steps' values come after those two.
_Picker = Callable[[list[object]], Sequence[object]]
# A step as a function, what picks its operands, and the positions of those that it is last to use.
_Line = tuple[Callable[..., object], _Picker, list[int]]


@lru_cache(1024)
def _script(expression: Expression) -> list[_Line]:
    script: list[_Line] = []
    for position, step in enumerate(expression.steps):
        own = [each + _GIVEN for each in step.operands]
        last_used = [k + _GIVEN for k in step.operands if expression.last_uses[k] == position]
        if step.op == "parameter":
            script.append((itemgetter(step.detail), _picker(_ARGUMENTS), last_used))
        elif step.op in _OF_A_BLOCK:
            script.append(
                (partial(_OF_A_BLOCK[step.op], step.detail), _picker(_BLOCK, *own), last_used)
            )
        else:
            script.append((_function_of(step), _picker(*own), last_used))
    return script


def _picker(*positions: int) -> _Picker:
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


_OF_A_BLOCK: dict[str, Callable[..., object]] = {
    "scalar": lambda name, block: block.scalars[name],
    "index": lambda axis, block: block.index(axis),
    "read": lambda at, block, *indices: block.read(at[0], dict(zip(at[1], indices, strict=True))),
    "write": lambda at, block, *given: block.write(
        at[0], dict(zip(at[1], given, strict=False)), given[-1]
    ),
}


def _function_of(step: Step) -> Callable[..., object]:
    match step.op:
        case "constant":
            return partial(np.frombuffer(step.detail, numpy_dtype(step.dtype)).__getitem__, 0)
        case "astype":
            dtype = numpy_dtype(step.dtype)
            return lambda x: cast_array(np.asarray(x), dtype)
        case "word":
            return lambda x: np.asarray(x)[..., None].view(np.uint32)[..., step.detail]
        case "of_words":
            return partial(_of_words, step.dtype)
        case "minimum" | "maximum" if "float" in step.dtype:
            extreme = Extreme(getattr(np, step.op))
            return lambda x, y: extreme(np.asarray(x), np.asarray(y))
        case "fmin" | "fmax" if "float" in step.dtype:
            return lambda x, y: ignoring_nans(getattr(np, step.op), np.asarray(x), np.asarray(y))
    function: Callable[..., object] = _NOT_UFUNCS.get(step.op) or getattr(np, step.op)
    return function


def _of_words(dtype: str, *words: ArrayLike) -> object:
    are_scalars = not any(isinstance(each, np.ndarray) for each in words)
    joined = np.array(words, np.uint32) if are_scalars else np.stack(words, -1).astype(np.uint32)
    return joined.view(CARRIERS[dtype])[..., 0].astype(dtype)[()]


@dataclass
class Block:
    """Part of a space. Its values broadcast to [rows, columns]."""

    space: Space
    scalars: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]  # Flat.
    rows: slice | NDArray[Any]
    columns: slice

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.rows, self.columns
        height = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        return height, columns.stop - columns.start

    def load(self, expression: Expression) -> list[NDArray[Any]]:
        """The results, in the block's shape. They may be views of the operands."""
        shape, values = self.shape, self.run(expression)
        return [
            each if np.shape(each) == shape else np.broadcast_to(each, shape) for each in values
        ]

    def run(self, expression: Expression, *arguments: object) -> list[Any]:
        return _run(expression, self, arguments)

    def read(self, array: NamedArray, indices: dict[str, Indices]) -> object:
        if not self.arrays[array.name].size:
            return np.zeros((), self.arrays[array.name].dtype)
        matrix, rows = self._locate(array, indices)
        if isinstance(rows, slice):
            return matrix[rows]
        if matrix.ndim == 1:
            return matrix.take(rows, mode="clip")
        if matrix.flags.c_contiguous:
            return matrix.take(rows, axis=0, mode="clip")
        return matrix[np.clip(rows, 0, len(matrix) - 1)]  # `take` would copy the whole of it first.

    def write(self, array: NamedArray, indices: dict[str, Indices], value: ArrayLike) -> None:
        matrix, rows = self._locate(array, indices)
        if matrix.ndim == 1:
            rows = np.broadcast_to(rows, self.shape)
        matrix[rows] = value

    def _locate(self, array: NamedArray, indices: dict[str, Indices]) -> tuple[NDArray[Any], Any]:
        """A matrix and some of its rows, where whole rows can move; else flat indices."""
        flat, extent = self.arrays[array.name], self.scalars.__getitem__
        if array.axes == self.space.rows and not (indices or self.space.columns):
            return flat[:, None], self.rows  # What follows gives the same, more slowly.
        leading, has_columns = self.space.split(array, indices)
        width = math.prod(map(extent, self.space.columns)) if has_columns else 1
        matrix = flat.reshape(-1, width)[:, self.columns if has_columns else slice(None)]
        if leading == self.space.rows and not indices:
            return matrix, self.rows
        rows = ravel(leading, lambda a: indices[a] if a in indices else self.index(a), extent)
        if not has_columns or not self.space.columns:
            return flat, rows
        if np.shape(rows)[1:] in ((), (1,)):
            return matrix, np.reshape(rows, -1)
        return flat, rows * width + _numbers(self.columns)

    def index(self, axis: str) -> Indices:
        return (self._row_indices if axis in self.space.rows else self._column_indices)[axis]

    @cached_property
    def _row_indices(self) -> dict[str, Indices]:
        return unravel(_numbers(self.rows)[:, None], self.space.rows, self.scalars.__getitem__)

    @cached_property
    def _column_indices(self) -> dict[str, Indices]:
        return unravel(_numbers(self.columns)[None], self.space.columns, self.scalars.__getitem__)


def _numbers(places: slice | NDArray[Any]) -> NDArray[Any]:
    return np.arange(places.start, places.stop) if isinstance(places, slice) else places
