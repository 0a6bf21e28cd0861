"""Prefix sums."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.host.accumulation import accumulator

# Summing each block from zero keeps float64 accurate, and the wide copy inside the CPU's cache.
_BLOCK = 2**15


def cumsum(x: NDArray[Any], result: np.dtype[Any], exclusive: bool) -> NDArray[Any]:
    flat = x.reshape(-1)
    y = np.zeros(flat.size, result)
    source, target = (flat[:-1], y[1:]) if exclusive else (flat, y)
    wide = accumulator(result)
    with np.errstate(over="ignore", invalid="ignore"):  # A GPU gives inf and NaN in silence too.
        base = np.zeros(1, wide)
        for start in range(0, source.size, _BLOCK):
            sums = source[start : start + _BLOCK].astype(wide)
            np.cumsum(sums, out=sums)
            sums += base
            target[start : start + _BLOCK] = sums
            base = sums[-1:]
    return y
