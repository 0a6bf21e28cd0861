"""Reads lists, frames and nullable arrays as NumPy does, but never loses a null or a digit."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import chain, compress
from typing import cast

import numpy as np

from accy.arguments import nulls
from accy.arguments.advice import Unadvised
from accy.arguments.libraries import Library, Pandas, decoded, library_of
from accy.model.foreign import Foreign
from accy.runtime.arrays import HostArray

_SEQUENCES = (list, tuple, range, deque)
_EXACT = np.int64(2**53)  # float64 holds every integer up to this.
_INEXACT = (float, complex, np.inexact)
_SCALARS = (int, float, complex, np.generic)


def read(value: object, argument: str, *, takes_nulls: bool = False) -> HostArray:
    """With `takes_nulls`, what has nulls gives a masked array."""
    if library := library_of(value):
        return _of_library(library, value, argument, takes_nulls)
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


def read_with_nulls(value: object, argument: str) -> tuple[HostArray, HostArray | None]:
    """The values, and whether each is a null. That is None if there is no mask."""
    array = read(value, argument, takes_nulls=True)
    return np.asarray(array), np.ma.getmaskarray(array) if np.ma.isMaskedArray(array) else None


def concatenated(parts: Sequence[HostArray], argument: str) -> HostArray:
    """An array with no values has no say in the dtype, unless none has any. Masks are kept."""
    if len(parts) == 1:
        return parts[0]
    has_values = [each.size > np.count_nonzero(np.ma.getmask(each)) for each in parts]
    telling = [*compress(parts, has_values)] or parts[:1]
    dtype, row = _common_dtype(telling, argument), telling[0].shape[1:]
    parts = [
        each if is_telling else np.ma.array(np.zeros((len(each), *row), dtype), mask=True)
        for each, is_telling in zip(parts, has_values, strict=True)
        if len(each)
    ] or telling
    whole = np.concatenate([*map(np.asarray, parts)], dtype=dtype, casting="unsafe")
    if not any(map(np.ma.isMaskedArray, parts)):
        return whole
    return np.ma.array(whole, mask=np.concatenate([*map(np.ma.getmaskarray, parts)]))


def has_nulls(value: Foreign) -> bool:
    if not (library := library_of(value)):
        return False
    if (columns := library.columns(value)) is not None:
        return any(map(has_nulls, columns.values()))
    holder = library_of(column := decoded(value))
    return holder is not None and holder.has_nulls(column)


def _of_library(library: Library, value: Foreign, argument: str, takes_nulls: bool) -> HostArray:
    if (columns := library.columns(value)) is not None:
        parts = [read(each, argument + k, takes_nulls=takes_nulls) for k, each in columns.items()]
        # Beside numbers, pandas gives times as objects, but the others would give their ticks.
        kinds = "biufc" if isinstance(library, Pandas) else "biufcmM"
        if not (parts and all(part.dtype.kind in kinds and part.ndim == 1 for part in parts)):
            return _by_numpy(value, argument)
        rows = np.array(parts, _common_dtype(parts, argument)).T
        if any(map(np.ma.isMaskedArray, parts)):
            return np.ma.array(rows, mask=np.array([*map(np.ma.getmaskarray, parts)]).T)
        return rows
    holder = library_of(column := decoded(value))
    if not (holder and holder.has_nulls(column)):
        return _by_numpy(column, argument)
    if takes_nulls and (masked := holder.masked(column)) is not None:
        return masked
    way_out = partial(nulls.way_out, library, column, argument)
    raise Unadvised(f"{argument} {library.fault}", way_out)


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
    dtypes = {part.dtype for part in parts}
    if len({each.kind in "biufc" or each.kind for each in dtypes}) > 1:
        raise TypeError(
            f"{argument} holds {' and '.join(sorted(map(str, dtypes)))}, which share no dtype; "
            "pass the parts of each dtype apart"
        )
    if (dtype := np.result_type(*dtypes)).kind not in "fc":
        return dtype
    present = (np.ma.compressed(part) for part in parts if part.dtype.kind in "iu")
    if not (integers := [each for each in present if each.size]):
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
