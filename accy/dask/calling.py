"""Takes in the arguments of the public functions, and calls the plain operation with stand-ins."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import dask.array as da

from accy.arguments.dtypes import check_integers
from accy.arguments.ids import accept_count
from accy.arguments.segments import check_one_way
from accy.dask.chunker import DaskChunker, Structure
from accy.dask.graph import as_dask
from accy.operations.framework.declaration import OPERATIONS, public
from accy.operations.segments.grouping import Segments

P = ParamSpec("P")
R = TypeVar("R")

_ARRAYS = ("x", "a", "b", "initial", "indices", "weights")


def lazy(function: Callable[P, R]) -> Callable[P, R]:
    return public(function, f"dask.{function.__name__}")


def lazily(name: str, /, **given: Any) -> Any:
    """`given` has the plain operation's arguments, by name."""
    if "x" in given:
        given["x"] = _fields_of(name, given)
    structure = _structure_in(given) if "offsets" in given else None
    chunker = DaskChunker(given.pop("device"), structure)
    given |= {each: chunker.stand_in(given[each], each) for each in _ARRAYS if each in given}
    first = [given.pop(each) for each in ("operator", "x") if each in given]
    return chunker.real(OPERATIONS[name].function(*first, **given, device=chunker))


def _fields_of(name: str, given: dict[str, Any]) -> Any:
    has_fields = getattr(given.get("operator"), "_has_fields", False)
    has_fields = has_fields and isinstance(given["x"], tuple | list)
    fields = [as_dask("x", each) for each in (given["x"] if has_fields else [given["x"]])]
    if len({each.shape for each in fields}) > 1:
        raise ValueError(
            f"the fields of x have shapes {[each.shape for each in fields]}; broadcast them to one"
        )
    is_flattened = given["axis"] is None and not name.startswith("cumulative")
    if fields and "offsets" not in given and (is_flattened or fields[0].ndim < 2):
        fields, given["axis"] = [each.reshape(-1) for each in fields], given["axis"] or 0
    return tuple(fields) if has_fields else fields[0]


def _structure_in(given: dict[str, Any]) -> Structure:
    """It leaves one segment of one row in their place."""
    offsets, ids, mode = given["offsets"], given.get("segment_ids"), given["mode"]
    check_one_way(offsets, ids, given.get("num_segments"))
    if isinstance(offsets, Segments):
        raise TypeError(
            "offsets must be an array here; pass segment_ids=offsets.ids, "
            "num_segments=len(offsets), mode='drop'. Their .offsets serve only if the rows are "
            "sorted by segment"
        )
    if ids is None:
        given["offsets"] = [0, 1]
        if not isinstance(offsets, da.Array):
            return Structure(offsets, mode=mode)
        if as_dask("offsets", offsets).ndim != 1 or not offsets.size:
            raise ValueError(f"offsets must be 1-D, and not empty, not of shape {offsets.shape}")
        return Structure(offsets, None, offsets.size - 1, mode)
    if given["num_segments"] is None:
        raise TypeError("with segment_ids, the result's size must be known; pass num_segments=")
    ids, count = as_dask("segment_ids", ids), accept_count(given["num_segments"])
    check_integers(ids.dtype, "segment_ids")
    given |= {"segment_ids": [0], "num_segments": 1}
    return Structure(None, ids, count, mode)
