"""Stable sorts. Sorting the reversed keys, and reversing that, keeps ties in order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def sort(x: NDArray[Any], descending: bool) -> NDArray[Any]:
    # Only floats have ties that can be told apart, and NumPy's unstable sort is much faster.
    flat, stable = x.reshape(-1), x.dtype.kind == "f" or x.itemsize == 1
    if descending:
        return np.sort(flat[::-1], stable=stable)[::-1].copy()
    return np.sort(flat, stable=stable)


def argsort(x: NDArray[Any], descending: bool) -> NDArray[Any]:
    flat = x.reshape(-1)
    if descending:
        return np.subtract(flat.size - 1, np.argsort(flat[::-1], stable=True)[::-1], dtype=np.int64)
    return np.argsort(flat, stable=True).astype(np.int64, copy=False)
