"""NumPy's minimum and maximum with -0 below 0, so that no result depends on the order of combining.

NumPy gives either zero, by processor and by loop. But a minimum is negative if any of its operands
is, and a maximum only if all are. So the same ufunc of the operands' signs gives the result's sign.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.generic]
_SIGNED = {np.dtype(f"f{size}"): (np.dtype(f"i{size}"), -1 << 8 * size - 1) for size in (2, 4, 8)}


@dataclass(frozen=True)
class Extreme:
    """Stands in for `numpy.minimum` or `numpy.maximum`, with the methods that we call."""

    ufunc: np.ufunc

    def __call__(self, a: Array, b: Array) -> Array:
        result: Array = self.ufunc(a, b)
        if _may_hold_negative_zero(a) or _may_hold_negative_zero(b):
            result = np.copysign(result, self.ufunc(_signs(a), _signs(b)))
        return result

    def reduce(self, x: Array, axis: int, dtype: np.dtype[np.generic]) -> Array:
        return _signed(self.ufunc.reduce(x, axis, dtype), x, partial(self.ufunc.reduce, axis=axis))

    def reduceat(self, x: Array, starts: NDArray[np.intp], dtype: np.dtype[np.generic]) -> Array:
        result = self.ufunc.reduceat(x, starts, 0, dtype)
        return _signed(result, x, lambda signs: self.ufunc.reduceat(signs, starts))

    def accumulate(
        self, x: Array, dtype: np.dtype[np.generic], axis: int = 0, out: Array | None = None
    ) -> Array:
        result = self.ufunc.accumulate(x, axis, dtype, out)
        return _signed(result, x, partial(self.ufunc.accumulate, axis=axis))

    def at(self, table: Array, keys: NDArray[np.intp], x: Array) -> None:
        """`table` must hold no -0 at first."""
        signs = _signs(table) if _may_hold_negative_zero(x) else None
        self.ufunc.at(table, keys, x)
        if signs is not None:
            self.ufunc.at(signs, keys, _signs(x))
            np.copysign(table, signs, out=table)


def ignoring_nans(ufunc: np.ufunc, a: Array, b: Array) -> Array:
    """`numpy.fmin` or `numpy.fmax`. A NaN has no say in the sign, so only ties are looked at."""
    result: Array = ufunc(a, b)
    if _may_hold_negative_zero(a) or _may_hold_negative_zero(b):
        return np.where(a == b, np.copysign(result, ufunc(_signs(a), _signs(b))), result)
    return result


def as_in_kernels(ufunc: np.ufunc, dtype: str) -> np.ufunc | Extreme:
    return Extreme(ufunc) if ufunc in (np.minimum, np.maximum) and "float" in dtype else ufunc


def _signed(result: Array, x: Array, combine: Callable[[Array], Array]) -> Array:
    if _may_hold_negative_zero(x):
        np.copysign(result, combine(_signs(x)), out=result)
    return result


def _signs(x: Array) -> NDArray[np.int8]:
    """-1 or 0."""
    return np.negative(np.signbit(x), dtype=np.int8)


def _may_hold_negative_zero(x: Array) -> bool:
    """As an integer, -0 is the least there is. On a small array `argmin` is quicker than `min`."""
    if x.dtype not in _SIGNED or not x.size:
        return x.dtype.kind == "f"
    integer, least = _SIGNED[x.dtype]
    bits = x.view(integer)
    return bool(bits.item(bits.argmin()) == least)
