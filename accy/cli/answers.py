"""Each operation in plain NumPy, a slice at a time, for `accy check` to hold results to."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SCANS: dict[str, np.ufunc] = {
    "cumsum": np.add,
    "cumulative_sum": np.add,
    "cumprod": np.multiply,
    "cummax": np.maximum,
    "cummin": np.minimum,
}


def answer(operation: str, x: NDArray[Any], marks: Any, **options: Any) -> NDArray[Any]:
    """`marks` are a mask, offsets, or with `num_segments`, ids."""
    if operation == "transpose":
        return np.transpose(x, options["axes"])
    if operation in ("sort", "argsort"):
        return np.asarray(getattr(np, operation)(x, kind="stable"))
    if operation == "flatnonzero":
        return np.flatnonzero(x)
    if operation == "compress":
        return np.asarray(x[marks])
    if operation in _SCANS:
        return _scan(_SCANS[operation], x, **options)
    if "num_segments" in options:
        slices = [x[marks == segment] for segment in range(options["num_segments"])]
    else:
        slices = [x[begin:end] for begin, end in pairwise(marks.clip(0, len(x)))]
    if operation == "segment_cumsum":
        return np.concatenate([rows.cumsum(0) for rows in slices])
    reduce = getattr(np, operation.removeprefix("segment_"))
    empty = np.full_like(reduce(x, 0), options.get("fill", 0))
    return np.array([reduce(rows, 0) if len(rows) else empty for rows in slices])


def _scan(
    ufunc: np.ufunc,
    x: NDArray[Any],
    axis: int = 0,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
) -> NDArray[Any]:
    step = -1 if reverse else 1
    prefixes = ufunc.accumulate(np.moveaxis(x, axis, 0)[::step])
    if exclusive or include_initial:
        prefixes = np.insert(prefixes[:-1] if exclusive else prefixes, 0, ufunc.identity, axis=0)
    return np.moveaxis(prefixes[::step], 0, axis)
