"""Segment reductions by an id for each row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.host import segment
from accy.host.accumulation import identity


def reduce(
    operator: str,
    result: np.dtype[Any],
    fill: NDArray[Any] | None,
    segments: int,
    x: NDArray[Any],
    keys: NDArray[Any],
) -> NDArray[Any]:
    """A row whose key is `segments` is dropped."""
    if (keys[1:] < keys[:-1]).any():
        # NumPy sorts narrow integers by radix, which is many times faster.
        order = keys.astype(np.min_scalar_type(segments), copy=False).argsort(stable=True)
        x, keys = x[order], keys[order]
    # Only the segments that have rows are listed, as there may be far more that have none.
    offsets = np.flatnonzero(np.diff(keys, prepend=-1, append=segments))
    shape, empty = (segments, *x.shape[1:]), identity(operator, result) if fill is None else fill
    y = np.zeros(shape, result) if operator == "sum" else np.full(shape, empty, result)
    y[keys[offsets[:-1]]] = segment.reduce(operator, result, fill, x, offsets)
    return y
