"""Prefix sums within segments."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from accy.host.accumulation import accumulate, accumulator


def cumsum(
    result: np.dtype[Any], exclusive: bool, reverse: bool, x: NDArray[Any], offsets: NDArray[Any]
) -> NDArray[Any]:
    """The offsets lie in [0, len(x)]. Where they decrease, the values are unspecified."""
    y = np.zeros(x.shape, result)
    if not y.size:
        return y
    source, target = (array.reshape(len(x), math.prod(x.shape[1:])) for array in (x, y))
    offsets = np.maximum.accumulate(offsets, dtype=np.intp)
    if reverse:
        source, target, offsets = source[::-1], target[::-1], len(x) - offsets[::-1]
    starts, lengths = offsets[:-1], np.diff(offsets)
    if exclusive:
        source, target, lengths = source[:-1], target[1:], lengths - 1

    # Segments of about one length are scanned together, as the rows of a matrix.
    longest = 1
    with np.errstate(all="ignore"):
        source = source.astype(result, copy=False)
        while starts.size:
            taken = lengths <= longest
            chosen = np.flatnonzero(taken & (lengths > 0))
            if chosen.size:
                _scan_together(source, target, starts[chosen], lengths[chosen])
                starts, lengths = starts[~taken], lengths[~taken]
            elif taken.all():
                break
            longest *= 2
    return y


def _scan_together(
    source: NDArray[Any], target: NDArray[Any], starts: NDArray[Any], lengths: NDArray[Any]
) -> None:
    longest = int(lengths.max())
    # Each takes a window of the longest's rows. That of the last alone can pass the end.
    if starts[-1] + longest > len(source):
        _scan_together(source, target, starts[-1:], lengths[-1:])
        _scan_together(source, target, starts[:-1], lengths[:-1])
        return
    windows = sliding_window_view(source, longest, axis=0).swapaxes(1, 2)
    sums = windows[starts].astype(accumulator("sum", source.dtype), copy=False)
    accumulate("sum", sums, source.dtype)
    if lengths.min() == longest:
        sliding_window_view(target, longest, axis=0, writeable=True).swapaxes(1, 2)[starts] = sums
    else:
        inside = np.arange(longest) < lengths[:, None]
        target[(starts[:, None] + np.arange(longest))[inside]] = sums[inside]
