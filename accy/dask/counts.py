"""Counts of ids."""

import math
from functools import partial
from typing import cast

import dask.array as da
import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.placement import DeviceLike
from accy.dask import tasks
from accy.dask.graph import Chunks, Graph, aligned, as_dask
from accy.dask.nulls import check_is_not_masked
from accy.dask.sizes import Sizes
from accy.dask.tasks import name_of
from accy.operations.declaration import public


@partial(public, name="dask.bincount")
def bincount(
    x: ArrayLike, weights: ArrayLike = None, minlength: int = 0, *, device: DeviceLike = None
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
    for argument, each in {"x": x, "weights": weights}.items():
        if isinstance(each, da.Array):
            check_is_not_masked(argument, each)
    sizes = Sizes("bincount")
    ids = sizes.accept("x", as_dask("x", x))
    values = None if weights is None else sizes.accept("weights", as_dask("weights", weights))
    with sizes.hiding_stand_ins():
        if values is not None and values.shape != ids.shape:
            raise ValueError(
                f"weights must have the shape of x, {ids.shape}, not {values.shape}; reshape them"
            )
    arrays, name = (ids, None if values is None else aligned(values, ids.chunks)), name_of(device)
    stand_ins = (a if a is None else np.zeros((1,) * a.ndim, a.dtype) for a in arrays)
    meta = tasks.bincount(minlength, "cpu", *stand_ins)[:0]  # This checks the rest.
    graph = Graph("bincount", arrays, minlength, name)
    count = partial(tasks.bincount, minlength, name)
    parts = [
        graph.add("table", count, *(graph.block(each, [k]) for each in arrays))
        for k in range(ids.npartitions)
    ]
    unknown = cast(Chunks, ((math.nan,),))
    return graph.array(0, {(0,): graph.reduced(tasks.added, parts)}, unknown, meta)
