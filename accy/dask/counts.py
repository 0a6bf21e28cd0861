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
    x, weights = as_dask("x", x), None if weights is None else as_dask("weights", weights)
    if weights is not None and weights.shape != x.shape:
        raise ValueError(f"weights must have the shape of x, {x.shape}; reshape them")
    arrays, name = (x, aligned(weights, x.chunks)), name_of(device)
    stand_ins = (a if a is None else np.zeros((1,) * a.ndim, a.dtype) for a in arrays)
    meta = tasks.bincount(minlength, "cpu", *stand_ins)[:0]  # This checks the rest.
    graph, count = (
        Graph("bincount", arrays, minlength, name),
        partial(tasks.bincount, minlength, name),
    )
    parts = [
        graph.add("table", count, *(graph.block(each, [k]) for each in arrays))
        for k in range(x.npartitions)
    ]
    unknown: Any = ((math.nan,),)
    return graph.array(0, {(0,): graph.reduced(tasks.added, parts)}, unknown, meta)
