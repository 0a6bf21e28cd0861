"""Reads lists, frames and nullable arrays as NumPy does, but never loses a null or a digit."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import cast

import numpy as np

from accy.arguments import nulls
from accy.arguments.advice import Unadvised
from accy.arguments.libraries import Library, library_of
from accy.model.foreign import Foreign
from accy.runtime.arrays import HostArray

_SEQUENCES = (list, tuple, range, deque)
_EXACT = np.int64(2**53)  # float64 holds every integer up to this.
_INEXACT = (float, complex, np.inexact)
_SCALARS = (int, float, complex, np.generic)


def read(value: object, argument: str) -> HostArray:
    if library := library_of(value):
        return _of_library(library, value, argument)
    array = _by_numpy(value, argument)
    if isinstance(value, _SEQUENCES) and array.dtype.kind in "biufc":
        return _of_sequence(value, array, argument)
    return array


def _by_numpy(value: object, argument: str) -> HostArray:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{argument} is not an array ({error}); pass ragged data as one flat array, "
            "with offsets"
        ) from error
    if array.dtype == object and array.ndim == 0 and not isinstance(value, np.ndarray):
        kind = type(value).__name__  # NumPy has only wrapped it.
        raise TypeError(
            f"{argument} must hold numbers, and NumPy reads none from this {kind}; pass an array "
            "or a list, such as a sparse matrix's .toarray()"
        )
    return array


def _of_library(library: Library, value: Foreign, argument: str) -> HostArray:
    if (columns := library.columns(value)) is not None:
        parts = [read(column, argument + key) for key, column in columns.items()]
        if parts and all(part.dtype.kind in "biufc" and part.ndim == 1 for part in parts):
            return np.array(parts, _common_dtype(parts, argument)).T
        return _by_numpy(value, argument)
    decoded = library.decoded(value)
    if library.has_nulls(decoded):
        way_out = partial(nulls.way_out, library, decoded, argument)
        raise Unadvised(f"{argument} {library.fault}", way_out)
    return _by_numpy(decoded, argument)


def _of_sequence(items: Sequence[object], array: HostArray, argument: str) -> HostArray:
    """`array` is NumPy's reading, which stands unless it went through floats or over a null."""
    kinds = {*map(type, items)}
    while kinds and all(issubclass(kind, _SEQUENCES) for kind in kinds):
        items = [*chain.from_iterable(cast(Sequence[Sequence[object]], items))]
        kinds = {*map(type, items)}
    if not all(issubclass(kind, _SCALARS) for kind in kinds):
        items = parts = [read(each, f"{argument}[...]") for each in items]
    elif array.dtype.kind in "fc" and any(issubclass(kind, int | np.integer) for kind in kinds):
        if any(issubclass(k, _INEXACT) for k in kinds) and not (np.abs(array) >= _EXACT).any():
            return array
        parts = [np.array([each for each in items if type(each) is kind]) for kind in kinds - {int}]
        integers = [each for each in items if type(each) is int]
        parts += [np.array([each for each in integers if each < 2**63], np.int64)]
        parts += [np.array([each for each in integers if each >= 2**63], np.uint64)]
    else:
        return array
    if array.dtype.kind in "biu" or not array.size:
        return array
    dtype = _common_dtype([part for part in parts if part.size], argument)
    return array if dtype.kind in "fc" else np.array(items, dtype).reshape(array.shape)


def _common_dtype(parts: Sequence[HostArray], argument: str) -> np.dtype[np.generic]:
    """NumPy's, except that integers stay integers, and that none may be rounded."""
    dtype = np.result_type(*{part.dtype for part in parts})
    integers = [part for part in parts if part.dtype.kind in "iu" and part.size]
    if dtype.kind in "biu" or not integers:
        return dtype
    least, most = min(int(p.min()) for p in integers), max(int(p.max()) for p in integers)
    if all(part.dtype.kind in "biu" for part in parts):
        if most < 2**63 or least >= 0:
            return np.dtype(np.int64 if most < 2**63 else np.uint64)
    elif all(_fits(part, dtype) for part in integers):
        return dtype
    raise TypeError(
        f"{argument} holds integers from {least} to {most}, which would be rounded to {dtype} to "
        "share a dtype with the rest; pass the parts of each dtype apart, or to allow rounding, "
        f"pass np.asarray({argument}).astype(np.{dtype})"
    )


def _fits(integers: HostArray, dtype: np.dtype[np.generic]) -> bool:
    large = integers[np.abs(integers.astype(dtype)) >= _EXACT]
    return bool(large.astype(dtype).tolist() == large.tolist())  # Python compares exactly.
