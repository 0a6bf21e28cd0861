"""Evaluates expressions with NumPy, on a block of rows and columns at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space, ravel, unravel
from accy.expressions.casts import cast_array
from accy.expressions.dtypes import CARRIERS, numpy_dtype
from accy.expressions.expression import Expression, Step
from accy.expressions.extremes import Extreme, ignoring_nans


def clipped(integers: NDArray[Any], limit: int) -> Any:
    most = min(limit, np.iinfo(integers.dtype).max)
    return np.minimum(np.maximum(integers, 0), most).astype(np.intp, copy=False)


def _power(x: NDArray[Any], y: NDArray[Any]) -> Any:
    if y.dtype.kind == "i":  # NumPy raises for a negative one, where a kernel gives some number.
        y = np.maximum(y, 0)
    elif y.ndim and y.shape != np.shape(x):  # Along long rows, NumPy would take 0.5 for a root.
        y = np.broadcast_arrays(x, y)[1].copy()
    return np.power(x, y)


_NOT_UFUNCS: dict[str, Callable[..., Any]] = {
    "where": np.where,
    "clip": clipped,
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


def evaluate(expression: Expression, *arguments: Any) -> list[Any]:
    """Of an expression that uses only its parameters."""
    return expression.interpret(lambda step, operands: _compute(step, operands, arguments))


def _compute(step: Step, operands: list[Any], arguments: Sequence[Any]) -> Any:
    match step.op:
        case "parameter":
            return arguments[step.detail]
        case "constant":
            return np.frombuffer(step.detail, numpy_dtype(step.dtype))[0]
        case "astype":
            return cast_array(np.asarray(operands[0]), numpy_dtype(step.dtype))
        case "word":
            return np.asarray(operands[0])[..., None].view(np.uint32)[..., step.detail]
        case "of_words":
            words = np.stack(operands, -1).astype(np.uint32, copy=False)
            return words.view(CARRIERS[step.dtype])[..., 0].astype(step.dtype)[()]
        case "minimum" | "maximum" if "float" in step.dtype:
            return Extreme(getattr(np, step.op))(*map(np.asarray, operands))
        case "fmin" | "fmax" if "float" in step.dtype:
            return ignoring_nans(getattr(np, step.op), *map(np.asarray, operands))
    return (_NOT_UFUNCS.get(step.op) or getattr(np, step.op))(*operands)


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

    def run(self, expression: Expression, *arguments: Any) -> list[Any]:
        def apply(step: Step, operands: list[Any]) -> Any:
            match step.op:
                case "scalar":
                    return self.scalars[step.detail]
                case "index":
                    return self._index(step.detail)
                case "read":
                    return self._read(
                        step.detail[0], dict(zip(step.detail[1], operands, strict=True))
                    )
                case "write":
                    indices = dict(zip(step.detail[1], operands, strict=False))
                    return self._write(step.detail[0], indices, operands[-1])
            return _compute(step, operands, arguments)

        return expression.interpret(apply)

    def _read(self, array: NamedArray, indices: dict[str, Any]) -> Any:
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

    def _write(self, array: NamedArray, indices: dict[str, Any], value: Any) -> None:
        matrix, rows = self._locate(array, indices)
        if matrix.ndim == 1:
            rows = np.broadcast_to(rows, self.shape)
        matrix[rows] = value

    def _locate(self, array: NamedArray, indices: dict[str, Any]) -> tuple[NDArray[Any], Any]:
        """A matrix and some of its rows, where whole rows can move; else flat indices."""
        flat, extent = self.arrays[array.name], self.scalars.__getitem__
        leading, has_columns = self.space.split(array, indices)
        width = math.prod(map(extent, self.space.columns)) if has_columns else 1
        matrix = flat.reshape(-1, width)[:, self.columns if has_columns else slice(None)]
        if leading == self.space.rows and not indices:
            return matrix, self.rows
        rows = ravel(leading, lambda a: indices[a] if a in indices else self._index(a), extent)
        if not has_columns or not self.space.columns:
            return flat, rows
        if np.shape(rows)[1:] in ((), (1,)):
            return matrix, np.reshape(rows, -1)
        return flat, rows * width + _numbers(self.columns)

    def _index(self, axis: str) -> Any:
        return (self._row_indices if axis in self.space.rows else self._column_indices)[axis]

    @cached_property
    def _row_indices(self) -> dict[str, Any]:
        return unravel(_numbers(self.rows)[:, None], self.space.rows, self.scalars.__getitem__)

    @cached_property
    def _column_indices(self) -> dict[str, Any]:
        return unravel(_numbers(self.columns)[None], self.space.columns, self.scalars.__getitem__)


def _numbers(places: slice | NDArray[Any]) -> NDArray[Any]:
    return np.arange(places.start, places.stop) if isinstance(places, slice) else places
