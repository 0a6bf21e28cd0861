"""Counts of ids."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from accy.arguments.placement import DeviceLike
from accy.dask import tasks
from accy.dask.calling import lazy
from accy.dask.chunker import name_of
from accy.dask.graph import Graph, aligned, as_dask


@lazy
def bincount(
    x: Any, weights: Any = None, minlength: int = 0, *, device: DeviceLike = None
) -> da.Array:
    """How often each number from 0 up occurs in `x`. It is one NumPy chunk, of unknown size.

    Parameters
    ----------
    x, weights, minlength, device
        As for `accy.bincount`.

    Examples
    --------
    >>> accy.dask.bincount(da.from_array([2, 0, 2], chunks=2)).compute()
    array([1, 0, 2])
    """
    arrays = [as_dask("x", x), None if weights is None else as_dask("weights", weights)]
    if arrays[1] is not None and arrays[1].shape != arrays[0].shape:
        raise ValueError(f"weights must have the shape of x, {arrays[0].shape}; reshape them")
    empty = [each if each is None else np.empty((0,) * each.ndim, each.dtype) for each in arrays]
    meta = tasks.bincount(minlength, "cpu", *empty)[:0]  # This checks the rest.
    arrays[1] = aligned(arrays[1], arrays[0].chunks)
    graph = Graph("bincount", arrays, minlength, name_of(device))
    count = partial(tasks.bincount, minlength, name_of(device))
    parts = [
        graph.add("table", count, *(graph.block(each, [k]) for each in arrays))
        for k in range(arrays[0].npartitions)
    ]
    return graph.array(0, {(0,): graph.reduced(tasks.added, parts)}, ((math.nan,),), meta)  # type: ignore[arg-type]
