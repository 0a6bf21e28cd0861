"""Refuses a call that would pair elements by position, where their labels say otherwise.

pandas labels an axis with an index, and xarray with a name and perhaps an index. Each axis of each
argument has a **place** in the call, and the labels in one place must agree.
"""

import functools
import sys
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from accy.arguments.advice import Given
from accy.arguments.libraries import is_instance
from accy.arguments.segments import Prepared
from accy.model.foreign import Foreign

_BROADCAST = ("x", "y", "a", "b", "condition", "where")
_BY_ROW = ("segment_ids", "indices", "weights", "mask", "repeats")
_ALONG = "the axis that the operation works along"
_GATHERED = "the rows that are gathered"


class _Axis(NamedTuple):
    """The strings are source text for a message."""

    extent: int
    dim: Hashable  # None, except in xarray.
    labels: Foreign | None
    source: str  # It gives the labels.
    selecting: str  # It takes this array at the labels that replace {}.


def may_be_among(args: tuple[object, ...], kwargs: Mapping[str, object]) -> bool:
    """Every call asks, so this is quick. xarray imports pandas."""
    return "pandas" in sys.modules and _may_be_in((*map(type, (*args, *kwargs.values())),))


@functools.lru_cache(256)
def _may_be_in(kinds: tuple[type, ...]) -> bool:
    return any(issubclass(kind, tuple | list | dict) or _has_labels(kind) for kind in kinds)


def _has_labels(kind: type) -> bool:
    classes = ("pandas", "Series"), ("pandas", "DataFrame"), ("xarray", "DataArray")
    return any(issubclass(kind, getattr(sys.modules.get(m), name, ())) for m, name in classes)


def are_in(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(are_in, value.values()))
    if isinstance(value, tuple | list):
        return any(map(_has_labels, {*map(type, value)}))
    return _has_labels(type(value))


def check(operation: str, given: Given) -> None:
    named: dict[Hashable, tuple[str, _Axis]] = {}
    indexed: dict[Hashable, tuple[str, _Axis]] = {}
    # Segments come last, so that the advice is to make them again, and not to reorder x.
    for parameter in sorted(given, key=lambda name: name == "offsets"):
        for name, axes in _labelled(parameter, given[parameter]):
            for from_end, axis in enumerate(axes, -len(axes)):
                places = [_place(operation, given, parameter, from_end)]
                if operation == "fuse":
                    places = _places_in_a_function(axes, from_end)
                for place in places:
                    if axis.dim is not None:
                        _check_dims(*named.setdefault(place, (name, axis)), name, axis)
                    if axis.labels is not None:
                        _check_labels(*indexed.setdefault(place, (name, axis)), name, axis)


def remember(result: object, given: Given) -> None:
    """Segments stand for the ids that they were made from, so they keep those ids' labels."""
    if isinstance(result, Prepared):
        name = "keys" if "keys" in given else "segment_ids"
        ids = given.get(name)
        for _, (axis,) in _labelled("ids", ids):
            selecting = axis.selecting
            if isinstance(ids, tuple):
                selecting = "tuple(each.loc[{}] for each in ids)"
            result._labels = axis._replace(selecting=f"accy.segments({name}={selecting})")


def _labelled(name: str, value: object) -> Iterator[tuple[str, list[_Axis]]]:
    array: Foreign = value
    if isinstance(value, Prepared) and isinstance(value._labels, _Axis):
        yield name, [value._labels]
    elif isinstance(value, tuple | list) and are_in(value):  # Fields, or rows to be stacked.
        for k, each in enumerate(value):
            yield from _labelled(f"{name}[{k}]", each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _labelled(f"{name}[{key!r}]", each)
    elif is_instance(value, "xarray", "DataArray"):
        indexes = array.indexes
        yield (
            name,
            [
                _Axis(
                    array.shape[k],
                    d,
                    indexes.get(d),
                    f"{name}.indexes[{d!r}]",
                    f"{name}.loc[{':, ' * k}{{}}]",
                )
                for k, d in enumerate(array.dims)
            ],
        )
    elif are_in(value):
        yield (
            name,
            [
                _Axis(
                    array.shape[k],
                    None,
                    getattr(array, each),
                    f"{name}.{each}",
                    f"{name}.loc[{':, ' * k}{{}}]",
                )
                for k, each in enumerate(("index", "columns")[: array.ndim])
            ],
        )


def _place(operation: str, given: Given, parameter: str, from_end: int) -> Hashable:
    """Where an axis is. A number counts back through the axes of x, less the one worked along."""
    if operation == "fuse":
        return from_end
    if parameter == "initial":
        return _place_of_initial(given, from_end)
    if parameter == "where" and _is_mask_of_rows(operation, given):
        return _GATHERED if "indices" in given else _ALONG
    if parameter in _BROADCAST:
        # The vectors of `vecdot` are found in each array before the rest are broadcast.
        ndim = _ndim(given, parameter) if operation == "vecdot" else _ndim(given, *_BROADCAST)
        along = _axis_from_end(given, ndim)
        if from_end == along:
            return _GATHERED if parameter == "where" and "indices" in given else _ALONG
        return from_end + (along is not None and from_end < along)
    position = from_end + _ndim(given, parameter)
    # Segments stand for ids. Plain offsets are the edges between rows, and are paired with none.
    if position == 0 and (parameter in _BY_ROW or isinstance(given[parameter], Prepared)):
        return _GATHERED if "indices" in given else _ALONG
    if parameter == "weights" and _shape(given[parameter])[position] != 1:
        return position - _ndim(given, "x")
    return parameter, from_end


def _place_of_initial(given: Given, from_end: int) -> Hashable:
    """If it has all the axes of x, it has segments where x has rows."""
    ndim = _ndim(given, *_BROADCAST)
    along = _axis_from_end(given, ndim)
    if "offsets" not in given or along is None or _ndim(given, "initial") != ndim:
        return from_end
    return "the segments" if from_end == along else from_end + (from_end < along)


def _is_mask_of_rows(operation: str, given: Given) -> bool:
    """A 1-D mask with an element for each row is for the rows. Any other broadcasts."""
    has_rows = operation == "rolling" or "offsets" in given or "segment_ids" in given
    along = _axis_from_end(given, _ndim(given, *_BROADCAST))
    if not has_rows or along is None or len(shape := _shape(given["where"])) != 1:
        return False
    if "indices" in given:
        return shape == _shape(given["indices"])
    arrays = (_shape(given.get(name)) for name in ("x", "a", "b"))
    return any(len(each) >= -along and each[along] == shape[0] for each in arrays)


def _places_in_a_function(axes: list[_Axis], from_end: int) -> list[Hashable]:
    """It may pair any two axes of one extent, such as a frame's rows and their ids."""
    extent = axes[from_end].extent
    is_alone = extent != 1 and [each.extent for each in axes].count(extent) == 1
    return [(from_end, extent), ("any", extent)] if is_alone else [(from_end, extent)]


def _ndim(given: Given, *parameters: str) -> int:
    """The most axes that one of these arguments has."""
    has_fields = getattr(given.get("operator"), "_has_fields", False)
    return max(len(_shape(given.get(name))) - (has_fields and name == "x") for name in parameters)


def _shape(value: object) -> tuple[int, ...]:
    """As `numpy.shape`, but it reads no list to its end, and takes Segments for their ids."""
    if isinstance(value, tuple | list) and value:
        return len(value), *_shape(value[0])
    return (value._rows or 0,) if isinstance(value, Prepared) else np.shape(cast(ArrayLike, value))


def _axis_from_end(given: Given, ndim: int) -> int | None:
    """None if x is flattened, or if the operation is about to refuse its axis."""
    axis = given.get("axis", 0 if ndim == 1 else None)
    if not isinstance(axis, int | np.integer) or not -ndim <= axis < ndim:
        return None
    return int(axis) % ndim - ndim


def _check_dims(first_name: str, first: _Axis, name: str, axis: _Axis) -> None:
    if axis.dim != first.dim:
        raise ValueError(
            f"the dimension {axis.dim!r} of {name} would be paired with {first.dim!r} of "
            f"{first_name}; line them up by name, with .transpose(...) or xarray.broadcast, and "
            f"check any axis=. To pair them by position, pass accy.to_numpy({name})"
        )


def _check_labels(first_name: str, first: _Axis, name: str, axis: _Axis) -> None:
    assert axis.labels is not None
    if axis is not first and not axis.labels.equals(first.labels):
        as_given = "accy.to_numpy(ids)" if name == "offsets" else f"accy.to_numpy({name})"
        raise ValueError(
            f"the labels of {name} differ from those of {first_name}, in {first.source}; to pair "
            f"them by label, pass {axis.selecting.replace('{}', first.source)}, or by position, "
            f"use {as_given}"
        )
