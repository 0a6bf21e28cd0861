"""Segment sums."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.host.accumulation import accumulator


def segment_sum(x: NDArray[Any], offsets: NDArray[Any], result: np.dtype[Any]) -> NDArray[Any]:
    """The offsets lie in [0, len(x)], and may decrease."""
    offsets = offsets.astype(np.intp, copy=False)
    # reduceat takes no index past its input, so there is one more row for len(x) to point at.
    padded = np.zeros(x.size + 1, accumulator(result))
    padded[:-1] = x
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.add.reduceat(padded, offsets, dtype=padded.dtype)[:-1].astype(result)
    sums[offsets[:-1] >= offsets[1:]] = 0  # There reduceat gives a row, and not an empty sum.
    return sums
