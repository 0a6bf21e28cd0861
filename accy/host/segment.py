"""Segment reductions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.host.accumulation import UFUNCS, accumulator, identity


def reduce(
    operator: str,
    result: np.dtype[Any],
    fill: NDArray[Any] | None,
    x: NDArray[Any],
    offsets: NDArray[Any],
) -> NDArray[Any]:
    """The offsets lie in [0, len(x)], and may decrease."""
    offsets = offsets.astype(np.intp, copy=False)
    y = np.empty((offsets.size - 1, *x.shape[1:]), result)
    empty = offsets[:-1] >= offsets[1:]
    if not empty.all():
        with np.errstate(all="ignore"):
            # Past the last segment with rows, there is nothing to reduce.
            offsets = offsets[: offsets.size - int(empty[::-1].argmin())]
            totals = _totals(operator, x.astype(result, copy=False), offsets)
            if operator == "mean":
                counts = np.diff(offsets).reshape(-1, *[1] * (x.ndim - 1))
                parts = [totals.real, totals.imag] if result.kind == "c" else [totals]
                for part in parts:  # Complex division would spread one part's NaN to the other.
                    part /= counts
            y[: len(totals)] = totals
    y[empty] = identity(operator, result) if fill is None else fill
    return y


def _totals(operator: str, x: NDArray[Any], offsets: NDArray[Any]) -> NDArray[Any]:
    """An empty segment gives rubbish."""
    ufunc, wide = UFUNCS[operator], accumulator(operator, x.dtype)
    if offsets[:-1].max() < offsets[-1]:
        return ufunc.reduceat(x[: offsets[-1]], offsets[:-1], dtype=wide)
    # reduceat takes no index past its input, so there is one more row for len(x) to point at.
    return ufunc.reduceat(np.concatenate([x, x[:1]]), offsets, dtype=wide)[:-1]
