"""Data to judge candidate schedules on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PROMISED = 1e-5  # The accuracy of a float32 sum.


def sample(
    shape: tuple[int, ...], dtype: np.dtype[Any], operator: str, result: np.dtype[Any]
) -> tuple[NDArray[Any], float]:
    """Values on which a fault shows, and the relative error that a right result may have.

    Where they can, they combine with no rounding in any order, and the error is zero.
    """
    random = np.random.default_rng(0)
    if dtype.kind in "iu" and result.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.asarray(random.integers(limits.min, limits.max, shape, dtype, endpoint=True))
        return np.asarray(values | 1) if operator == "prod" else values, 0  # Even ones soon give 0.
    if operator not in ("sum", "mean", "prod") and dtype.kind == "f":
        return np.asarray(100 * random.random(shape, np.float32)).astype(dtype), 0
    signed = dtype.kind not in "bu" and result.kind != "u"
    if operator == "prod":
        choices = [-1, 1] if signed else [1]
    else:
        choices = [-3, -2, -1, 1, 2, 3] if signed else [0, 1]
    table = np.array(choices, dtype) * (1 + 2j) if dtype.kind == "c" else np.array(choices, dtype)
    values = np.asarray(table[random.integers(table.size, size=shape, dtype=np.uint8)])
    exact = result.kind not in "fc" or (signed and operator != "mean")
    return values, 0 if exact else max(_PROMISED, float(np.finfo(result).eps))
