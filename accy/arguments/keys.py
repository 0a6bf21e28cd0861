"""Reads a column of keys as numbers that have the keys' equality and order."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from accy.arguments import exact
from accy.arguments.libraries import library_of, unwrapped
from accy.arguments.placement import accept
from accy.runtime.arrays import Array, HostArray, Integers


class Column(NamedTuple):
    values: Array  # The keys themselves, or their codes.
    is_null: HostArray | None = None
    # For codes: the distinct keys in ascending order, and each code's place among them. That of a
    # missing key is -1, and so is the last, for the code -1.
    names: HostArray | None = None
    ranks: Integers | None = None

    def at(self, rows: Integers) -> "Column":
        is_null = None if self.is_null is None else self.is_null[rows]
        return self._replace(values=self.values[rows], is_null=is_null)


def read_columns(keys: object) -> dict[str, Column]:
    """By the names that a message would give them."""
    named = (
        {f"keys[{k}]": e for k, e in enumerate(keys)} if isinstance(keys, tuple) else {"keys": keys}
    )
    if not named:
        raise ValueError("keys is an empty tuple; pass at least one column")
    columns = {name: read_column(each, name) for name, each in named.items()}
    (first, rows), *others = ((name, each.values.size) for name, each in columns.items())
    for name, length in others:
        if length != rows:
            raise ValueError(
                f"{name} has {length:,} rows, and {first} has {rows:,}; pass columns of one table"
            )
    return columns


def read_column(value: object, argument: str) -> Column:
    library = library_of(value := unwrapped(value))
    if library and (coded := library.coded(value)):
        codes, dictionary = coded
        return _of_codes(codes, *exact.read_with_nulls(dictionary, argument), argument)
    if isinstance(value, list) and not {str, bytes}.isdisjoint(map(type, value)):
        value = np.fromiter(value, object)  # NumPy would make a string of a number or a NaN.
    values: Array
    if exact.has_nulls(value):
        values, is_null = exact.read_with_nulls(value, argument)
    else:
        values, is_null = accept(value, argument)[0], None
    if values.ndim != 1:
        raise ValueError(
            f"{argument} must be 1-D, not of shape {values.shape}; pass an array or a list, or for "
            "several keys, a tuple of those"
        )
    if values.dtype.kind in "cV":
        raise TypeError(
            f"{argument} is {values.dtype}, which has no order; pass a tuple of its real parts or "
            "its fields"
        )
    if values.dtype.kind in "biufmM" and values.dtype.char != "g":
        return Column(values, is_null)
    return _by_hashing(np.asarray(values), is_null, argument)


def _by_hashing(values: HostArray, is_null: HostArray | None, argument: str) -> Column:
    is_present = slice(None) if is_null is None else ~is_null
    items = values[is_present].tolist()
    try:
        code_of = {key: code for code, key in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise TypeError(
            f"{argument} holds what is no key ({error}); pass numbers, times or strings"
        ) from None
    codes = np.full(len(values), -1)
    codes[is_present] = np.fromiter(map(code_of.__getitem__, items), np.int64, len(items))
    return _of_codes(codes, np.fromiter(code_of, values.dtype, len(code_of)), None, argument)


def _of_codes(
    codes: Integers, dictionary: HostArray, is_null: HostArray | None, argument: str
) -> Column:
    """A dictionary may be in any order, and may hold a key twice, or one that is missing."""
    is_present = ~(is_missing(dictionary) | (False if is_null is None else is_null))
    present = dictionary[is_present]
    if present.dtype == object and {*map(type, present)} in ({int}, {float}, {bool}):
        with suppress(TypeError):  # Integers that share no dtype are ordered as objects.
            present = exact.read(present.tolist(), argument)
    try:
        names, places = np.unique(present, return_inverse=True)
    except TypeError as error:
        raise TypeError(
            f"{argument} holds keys that have no order ({error}); convert them to one type"
        ) from None
    ranks = np.full(len(dictionary) + 1, -1, np.int64)
    ranks[:-1][is_present] = places
    return Column(codes, None, names, ranks)


def is_missing(keys: HostArray) -> HostArray:
    if keys.dtype.kind not in "OT":
        return np.asarray(keys != keys)
    return np.array([key is None or _differs_from_itself(key) for key in keys.tolist()], bool)


def _differs_from_itself(key: object) -> bool:
    """NaN and NaT do. For pandas' NA, the comparison gives NA."""
    equals: object = key == key
    return not equals if isinstance(equals, bool | np.bool_) else equals is key
