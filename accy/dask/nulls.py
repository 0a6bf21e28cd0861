"""Dask arrays whose chunks hold nulls."""

from collections.abc import Callable

import dask.array as da
import numpy as np

from accy.arguments.dtypes import NUMBERS
from accy.dask import tasks
from accy.expressions.dtypes import is_time
from accy.runtime.arrays import HostArray


def split_off_nulls(array: da.Array) -> tuple[da.Array, da.Array | None]:
    """The values, and whether each is a null. That is None if each null is a NaN or a NaT."""
    if np.ma.isMaskedArray(array._meta):
        return _mapped(np.ma.getdata, array), _mapped(np.ma.getmaskarray, array)
    if array.dtype.kind in NUMBERS or is_time(array.dtype):
        return array, None
    return array, _mapped(tasks.gaps, array)


def check_is_not_masked(argument: str, array: da.Array) -> None:
    if np.ma.isMaskedArray(array._meta):
        raise TypeError(
            f"the chunks of {argument} are masked arrays, whose masks would be ignored; to leave "
            "out masked values or weights, pass skipna=True where the function has it, or else "
            f"pass da.ma.filled({argument}, value)"
        )


def _mapped(function: Callable[[HostArray], HostArray], array: da.Array) -> da.Array:
    meta = function(np.ma.empty((0,) * array.ndim, array.dtype))
    mapped: da.Array = array.map_blocks(function, meta=np.asarray(meta))
    return mapped
