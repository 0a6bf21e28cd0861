"""The parallel loops that a Numba user would write, in the data's own precision."""

import numba
import numpy as np

VERSION = numba.__version__
download = np.asarray

_PARTS = 64


def upload(array, device):
    return array


@numba.njit(parallel=True)
def _scan(x):
    y, totals, step = np.empty_like(x), np.zeros(_PARTS + 1, x.dtype), -(-x.size // _PARTS)
    for part in numba.prange(_PARTS):
        totals[part + 1] = x[part * step : (part + 1) * step].sum()
    totals = totals.cumsum().astype(x.dtype)
    for part in numba.prange(_PARTS):
        total = totals[part]
        for i in range(part * step, min((part + 1) * step, x.size)):
            total += x[i]
            y[i] = total
    return y


@numba.njit(parallel=True)
def _segments(x, offsets):
    y = np.empty(offsets.size - 1, x.dtype)
    for segment in numba.prange(y.size):
        total = x.dtype.type(0)
        for row in range(offsets[segment], offsets[segment + 1]):
            total += x[row]
        y[segment] = total
    return y


def cumsum(x, axis):
    return {"numba": lambda: _scan(x)} if _is_plain(x) else {}


def segment_sum(x, offsets):
    return {"numba": lambda: _segments(x, offsets)} if _is_plain(x) else {}


def _is_plain(x):
    return x.ndim == 1 and x.dtype.char in "fd"
