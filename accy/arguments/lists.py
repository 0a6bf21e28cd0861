"""Reads a column of lists as its values, end to end, and their offsets."""

import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import chain

import numpy as np

from accy.arguments import exact
from accy.arguments.libraries import is_instance, library_of
from accy.model.foreign import Foreign
from accy.runtime.arrays import HostArray, Integers

_ARROW_LISTS = "ListType", "LargeListType", "FixedSizeListType", "ListViewType", "LargeListViewType"

Flattened = tuple[object, Integers]  # Any library's array of the values, and the offsets.


def read_lists(lists: Foreign) -> tuple[HostArray, Integers]:
    """If any value is a null, they are a masked array."""
    flat, offsets = _flattened(lists)
    values = exact.read(flat, "the lists' values", takes_nulls=True)
    if values.dtype.kind in "OV":
        raise TypeError(
            "lists must hold numbers, times or strings that NumPy holds; take one field of "
            "records, flatten all but one level of lists, and cast anything else"
        )
    if hasattr(flat, "is_null") and exact.has_nulls(flat) and not np.ma.isMaskedArray(values):
        values = np.ma.array(values, mask=np.asarray(flat.is_null()))  # They were read as NaN.
    return values, offsets


def _flattened(lists: Foreign) -> Flattened:
    dtype = getattr(lists, "dtype", None)
    if is_instance(dtype, "pandas", "ArrowDtype"):
        return _of_arrow(import_module("pyarrow").array(lists))
    if is_instance(lists, "pyarrow", "Array", "ChunkedArray"):
        return _of_arrow(lists)
    if is_instance(lists, "polars", "Series"):
        return _of_polars(lists)
    if is_instance(lists, "awkward", "Array"):
        return _of_awkward(lists)
    if isinstance(lists, np.ndarray) and lists.ndim > 1:
        flat = lists.reshape(lists.shape[0] * lists.shape[1], *lists.shape[2:])
        return flat, np.arange(len(lists) + 1) * lists.shape[1]
    if isinstance(lists, list | tuple) or (dtype == np.dtype(object) and lists.ndim == 1):
        return _of_sequence([*lists])
    raise _not_lists(f"this {type(lists).__name__}")


def _of_arrow(lists: Foreign) -> Flattened:
    if not is_instance(lists.type, "pyarrow", *_ARROW_LISTS):
        raise _not_lists(f"a column of {lists.type}")
    compute = import_module("pyarrow.compute")
    flat, lengths = compute.list_flatten(lists), compute.list_value_length(lists).fill_null(0)
    row_shape = []
    while is_instance(flat.type, "pyarrow", "FixedSizeListType") and not flat.null_count:
        row_shape.append(flat.type.list_size)
        flat = compute.list_flatten(flat)
    if row_shape:
        flat = exact.read(flat, "the lists' values", takes_nulls=True).reshape(-1, *row_shape)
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
    """pandas has NaN or NA for a list that is missing."""
    is_null = (each is None or type(each).__name__ == "NAType" or _is_nan(each) for each in items)
    lists = [() if null else each for each, null in zip(items, is_null, strict=True)]
    for each in {type(each): each for each in lists}.values():
        if isinstance(each, str | bytes | dict | set) or not hasattr(each, "__len__"):
            raise _not_lists(f"a sequence of {type(each).__name__}")
    offsets = _offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))
    if any(isinstance(each, np.ndarray) or library_of(each) for each in lists):
        return exact.concatenated(lists, "lists"), offsets
    flat = [*chain.from_iterable(lists)]
    if not any(each is None for each in flat):
        return flat, offsets
    present = exact.read([each for each in flat if each is not None], "lists")
    values = np.ma.array(np.zeros((len(flat), *present.shape[1:]), present.dtype), mask=True)
    values[[each is not None for each in flat]] = present
    return values, offsets


def _is_nan(item: object) -> bool:
    return isinstance(item, float) and item != item


def _offsets_of(lengths: Integers) -> Integers:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _not_lists(what: str) -> TypeError:
    return TypeError(
        f"lists must be a column of lists, or a sequence of arrays, not {what}; for flat values "
        "and their offsets, use accy.segments(offsets)"
    )
