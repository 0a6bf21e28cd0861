"""Casts on the host, with the kernels' rule for a float that an integer cannot hold.

NumPy's own answer there depends on the processor, and on the element's place in the array. Here a
float beyond the range of a 32-bit or 64-bit integer gives the nearer limit, and NaN gives 0. A
narrower integer is reached through int32, and wraps from there, as it does in NumPy.
"""

import functools

import numpy as np
from numpy.typing import NDArray


def cast_array(x: NDArray[np.generic], dtype: np.dtype[np.generic]) -> NDArray[np.generic]:
    """It is `x` itself if that has the dtype."""
    return castable(x, dtype).astype(dtype, copy=False)


def castable(x: NDArray[np.generic], dtype: np.dtype[np.generic]) -> NDArray[np.generic]:
    """`x`, or if `dtype` cannot hold some of its floats, integers that follow the rule above."""
    if x.dtype.kind not in "fc" or dtype.kind not in "iu" or not x.size:
        return x
    floats, limits = x.real, _limits(dtype)
    # These find a NaN if there is one, and cost a small call far less than `min` and `max` do.
    least, most = float(floats.item(floats.argmin())), float(floats.item(floats.argmax()))
    if limits.min <= least and most < limits.max:
        return x
    limits = limits if limits.bits >= 32 else _limits(np.dtype(np.int32))
    # As float64 the limits are exact. A Python number would first be rounded to the dtype of x.
    is_low, is_high = floats < np.float64(limits.min), floats >= np.float64(limits.max + 1)
    whole = np.where(is_low | is_high | np.isnan(floats), 0, floats).astype(limits.dtype)
    whole[is_low], whole[is_high] = limits.min, limits.max
    return whole


@functools.cache
def _limits(dtype: np.dtype[np.generic]) -> "np.iinfo[np.integer]":
    return np.iinfo(dtype.name)
