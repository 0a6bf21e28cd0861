"""Helps an operation to declare its answer in plain NumPy, a slice at a time.

These share nothing with the primitives, so `accy check` can hold even the CPU to them.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypedDict, Unpack

import numpy as np

from accy.expressions.dtypes import Dtype, extremes
from accy.operations.operator import Operator
from accy.runtime.arrays import HostArray

Answer = Callable[..., HostArray]


class Segmenting(TypedDict, total=False):
    offsets: HostArray | None
    segment_ids: HostArray | None
    num_segments: int
    mode: str


def scanning(ufunc: np.ufunc) -> Answer:
    def answer(
        x: HostArray,
        axis: int | None = None,
        exclusive: bool = False,
        reverse: bool = False,
        include_initial: bool = False,
    ) -> HostArray:
        step = -1 if reverse else 1
        lines = x.reshape(-1) if axis is None else np.moveaxis(x, axis, 0)
        prefixes = ufunc.accumulate(lines[::step])
        if exclusive or include_initial:
            shifted = np.insert(prefixes, 0, _identity(ufunc, prefixes.dtype), axis=0)
            prefixes = shifted[:-1] if exclusive else shifted
        return np.moveaxis(prefixes[::step], 0, axis or 0)

    return answer


def reducing_segments(reduce: Answer, ufunc: np.ufunc | None = None) -> Answer:
    """An empty segment gives the identity of `ufunc`, or else NaN if there is one, or else 0."""

    def answer(
        x: HostArray,
        indices: HostArray | None = None,
        weights: HostArray | None = None,
        axis: int = 0,
        fill: float | None = None,
        **segments: Unpack[Segmenting],
    ) -> HostArray:
        rows = _rows(x, axis, segments.get("mode", "raise"), indices, weights)
        empty = np.asarray(reduce(np.ones((1, *rows.shape[1:]), rows.dtype), 0))
        default = (
            _identity(ufunc, empty.dtype) if ufunc else np.nan if empty.dtype.kind in "fc" else 0
        )
        empty[...] = default if fill is None else fill
        groups = rows_of_segments(len(rows), **segments)
        return np.stack([reduce(rows[each], 0) if each.size else empty for each in groups], axis)

    return answer


def finding_rows(find: Answer) -> Answer:
    def answer(
        x: HostArray,
        axis: int = 0,
        indices: HostArray | None = None,
        weights: HostArray | None = None,
        **segments: Unpack[Segmenting],
    ) -> HostArray:
        rows = _rows(x, axis, segments.get("mode", "raise"), indices, weights)
        groups, empty = rows_of_segments(len(rows), **segments), np.full(rows.shape[1:], -1)
        found = [each[find(rows[each], 0)] if each.size else empty for each in groups]
        return np.stack(found, axis)

    return answer


def stable_order(x: HostArray, axis: int | None = -1, descending: bool = False) -> HostArray:
    ranks = np.unique(x, return_inverse=True)[1]  # NaNs are equal here, as are zeros.
    return np.argsort(-ranks if descending else ranks, axis, kind="stable")


def scanning_segments(scan: Answer) -> Answer:
    def answer(
        x: HostArray, offsets: HostArray, axis: int = 0, mode: str = "raise", **flags: bool
    ) -> HostArray:
        rows = np.moveaxis(x, axis, 0)
        y = np.zeros(rows.shape, scan(rows[:1], 0).dtype)
        for each in rows_of_segments(len(rows), offsets):
            y[each] = scan(rows[each], 0, **flags)
        return np.moveaxis(y, 0, axis)

    return answer


def scan_with(
    operator: Operator, x: object, axis: int = -1, exclusive: bool = False, reverse: bool = False
) -> object:
    """By calling the user's own function on whole arrays, with a reach that doubles each time."""
    step = -1 if reverse else 1
    fields = [each[::step].copy() for each in _fields(operator, x, axis)]
    reach = 1
    while reach < len(fields[0]):
        earlier, later = [f[:-reach].copy() for f in fields], [f[reach:].copy() for f in fields]
        combined = operator._combine(operator._pack(earlier), operator._pack(later))
        for field, values in zip(fields, operator._unpack(combined, "x").values(), strict=True):
            field[reach:] = values
        reach *= 2
    if exclusive:
        pairs = zip(fields, operator._identity, strict=True)
        fields = [np.insert(field, 0, identity, axis=0)[:-1] for field, identity in pairs]
    return operator._pack([np.moveaxis(field[::step], 0, axis) for field in fields])


def segment_scan_with(
    operator: Operator,
    x: object,
    offsets: HostArray,
    axis: int = 0,
    mode: str = "raise",
    **flags: bool,
) -> object:
    fields = _fields(operator, x, axis)
    results = [np.zeros_like(field) for field in fields]
    for rows in rows_of_segments(len(fields[0]), offsets):
        scanned = _scan_rows(operator, fields, rows, **flags)
        for result, prefixes in zip(results, scanned, strict=True):
            result[rows] = prefixes
    return operator._pack([np.moveaxis(result, 0, axis) for result in results])


def segment_reduce_with(
    operator: Operator, x: object, axis: int = 0, **segments: Unpack[Segmenting]
) -> object:
    fields = _fields(operator, x, axis)
    groups = rows_of_segments(len(fields[0]), **segments)
    pairs = zip(fields, operator._identity, strict=True)
    results = [np.full((len(groups), *f.shape[1:]), identity, f.dtype) for f, identity in pairs]
    for segment, rows in enumerate(groups):
        for result, prefixes in zip(results, _scan_rows(operator, fields, rows), strict=True):
            result[segment] = prefixes[-1] if rows.size else result[segment]
    return operator._pack([np.moveaxis(result, 0, axis) for result in results])


def rows_of_segments(
    rows: int,
    offsets: HostArray | None = None,
    segment_ids: HostArray | None = None,
    num_segments: int = 0,
    mode: str = "raise",
) -> list[HostArray]:
    if offsets is None:
        return [np.flatnonzero(segment_ids == segment) for segment in range(num_segments)]
    return [np.arange(*ends) for ends in pairwise(offsets.clip(0, rows).tolist())]


def _rows(
    x: HostArray,
    axis: int,
    mode: str,
    indices: HostArray | None = None,
    weights: HostArray | None = None,
) -> HostArray:
    rows = np.moveaxis(x, axis, 0)
    if indices is not None:
        rows = rows.take(indices, 0, mode="wrap" if mode == "raise" else "clip")
    return rows if weights is None else (rows.T * weights.T).T


def _scan_rows(
    operator: Operator, fields: Sequence[HostArray], rows: HostArray, **flags: bool
) -> list[HostArray]:
    scanned = scan_with(operator, operator._pack([field[rows] for field in fields]), 0, **flags)
    return _fields(operator, scanned, 0)


def _fields(operator: Operator, x: object, axis: int) -> list[HostArray]:
    return [np.moveaxis(np.asarray(each), axis, 0) for each in operator._unpack(x, "x").values()]


def _identity(ufunc: np.ufunc, dtype: Dtype) -> float:
    return extremes(dtype)[ufunc is np.minimum] if ufunc.identity is None else ufunc.identity
