"""Reads a column of lists as its values, end to end, and their offsets."""

import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import chain, compress

import numpy as np

from accy.arguments import exact
from accy.arguments.libraries import ARROW_LISTS, is_instance, unwrapped
from accy.model.foreign import Foreign
from accy.runtime.arrays import HostArray, Integers

_VALUES = "the lists' values"

Flattened = tuple[object, Integers]  # Any library's array of the values, and the offsets.


def read_lists(lists: Foreign) -> tuple[HostArray, Integers]:
    """If any value is a null, they are a masked array."""
    flat, offsets = _flattened(unwrapped(lists))
    values = exact.read(flat, _VALUES, takes_nulls=True)
    if values.dtype.kind in "OV" and (
        values.dtype.names or not {*map(type, np.ma.compressed(values))} <= {str, bytes}
    ):
        raise TypeError(
            "lists must hold numbers, times or strings that NumPy holds; take one field of "
            "records, flatten all but one level of lists, and cast anything else"
        )
    return values, offsets


def _flattened(lists: Foreign) -> Flattened:
    if is_instance(lists, "pyarrow", "Array", "ChunkedArray"):
        return _of_arrow(lists)
    if is_instance(lists, "polars", "Series"):
        return _of_polars(lists)
    if is_instance(lists, "awkward", "Array"):
        return _of_awkward(lists)
    if isinstance(lists, np.ndarray) and lists.ndim > 1:
        flat = lists.reshape(lists.shape[0] * lists.shape[1], *lists.shape[2:])
        return flat, np.arange(len(lists) + 1) * lists.shape[1]
    if isinstance(lists, np.ma.MaskedArray) and lists.ndim == 1:
        return _of_sequence(lists.tolist())  # A masked list becomes None.
    if isinstance(lists, Sequence) or getattr(lists, "ndim", None) == 1:
        return _of_sequence(lists if isinstance(lists, Sequence) else [*np.asarray(lists)])
    raise _not_lists(f"this {type(lists).__name__}")


def _of_arrow(lists: Foreign) -> Flattened:
    if not is_instance(lists.type, "pyarrow", *ARROW_LISTS):
        raise _not_lists(f"a column of {lists.type}")
    compute = import_module("pyarrow.compute")
    flat, lengths = compute.list_flatten(lists), compute.list_value_length(lists).fill_null(0)
    row_shape = []
    while is_instance(flat.type, "pyarrow", "FixedSizeListType"):
        row_shape.append(flat.type.list_size)
        if flat.null_count:  # Flattening would drop a null row.
            flat = flat.fill_null([None] * flat.type.list_size)
        flat = compute.list_flatten(flat)
    if row_shape:
        flat = exact.read(flat, _VALUES, takes_nulls=True).reshape(-1, *row_shape)
    return flat, _offsets_of(np.asarray(lengths))


def _of_polars(lists: Foreign) -> Flattened:
    if is_instance(lists.dtype, "polars", "Array"):
        lists = lists.arr.to_list()
    if not is_instance(lists.dtype, "polars", "List"):
        raise _not_lists(f"a column of {lists.dtype}")
    flat = lists.explode(empty_as_null=False, keep_nulls=False)
    return flat, _offsets_of(np.asarray(lists.list.len().fill_null(0)))


def _of_awkward(lists: Foreign) -> Flattened:
    ak = sys.modules["awkward"]
    if lists.ndim < 2:
        raise _not_lists(f"an array of {lists.type}")
    if not lists.layout.is_list:  # It has nulls, is indexed, or is a NumPy array.
        return ak.flatten(lists), _offsets_of(np.asarray(ak.fill_none(ak.num(lists), 0)))
    layout = lists.layout.to_ListOffsetArray64(start_at_zero=True)
    offsets = np.asarray(layout.offsets)
    return ak.Array(layout.content[: offsets[-1]]), offsets


def _of_sequence(items: Sequence[Foreign]) -> Flattened:
    """pandas has NaN for a list that is missing."""
    lists = [() if _is_null(each) or _is_nan(each) else each for each in items]
    samples = {type(each): each for each in lists}.values()
    for each in samples:
        if isinstance(each, str | bytes | dict | set) or not hasattr(each, "__len__"):
            raise _not_lists(f"a sequence of {type(each).__name__}")
    offsets = _offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))
    if all(isinstance(each, Sequence) for each in samples):
        return _values_of([*chain.from_iterable(lists)]), offsets
    # An empty sequence has no dtype to give.
    parts = [_values_of(each) for each in lists if len(each) or not isinstance(each, Sequence)]
    return exact.concatenated(parts, "lists"), offsets


def _values_of(items: Foreign) -> HostArray:
    if not isinstance(items, Sequence):
        return exact.read(items, _VALUES, takes_nulls=True)
    samples = [*{type(each): each for each in items}.values()]
    if any(map(_is_null, samples)):
        is_present = [not _is_null(each) for each in items]
        present = _values_of([*compress(items, is_present)])
        values = np.ma.array(np.zeros((len(items), *present.shape[1:]), present.dtype), mask=True)
        values[is_present] = present
        return values
    if any(isinstance(each, str | bytes) for each in samples):
        return np.fromiter(items, object)  # NumPy would make a string of a number or a NaN.
    return exact.read(items, _VALUES)


def _is_null(item: object) -> bool:
    return item is None or type(item).__name__ in ("NAType", "NaTType")


def _is_nan(item: object) -> bool:
    return isinstance(item, float | np.floating) and item != item


def _offsets_of(lengths: Integers) -> Integers:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _not_lists(what: str) -> TypeError:
    return TypeError(
        f"lists must be a column of lists, or a sequence of arrays, not {what}; for flat values "
        "and their offsets, use accy.segments(offsets)"
    )
