"""Leaves rows out of a reduction, by giving them an id that is in no segment."""

import functools
from functools import partial

import numpy as np

from accy.arguments.call import Call
from accy.arguments.ids import Ids, are_in_range
from accy.arguments.offsets import Grouping
from accy.arguments.results import Array
from accy.expressions.access import NamedArray, Space, size
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import cast, freeze, parameter, where
from accy.operations.framework.maps import filling
from accy.operations.jobs.rows import structure_of, through
from accy.primitives.map.map import Map
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.spread import NO_LOAD, Spread
from accy.runtime.execution import decide

_NEW_IDS = NamedArray("y", "int64", ("rows",))


def without_stray_indices(
    call: Call, grouping: Grouping | Ids, indices: Array, sources: int
) -> Grouping | Ids:
    """The same segments, less each row whose index is not that of one of the `sources`."""
    # Most indices are all in range, and checking that is cheaper than rewriting the ids. On CUDA,
    # though, the check would make the host wait for the device.
    may_look = isinstance(indices, np.ndarray) or call.gpu.kind != "cuda"
    if may_look and decide(partial(are_in_range, call, indices, sources), assumed=True):
        return grouping
    if isinstance(grouping, Grouping):
        grouping = _as_ids(call, grouping, indices.size)
    return drop_unless_in_range(call, grouping, indices, sources)


def drop_unless_in_range(call: Call, ids: Ids, tested: Array, limit: int) -> Ids:
    """Keeps the rows at which `tested` is at least 0 and less than `limit`."""
    primitive = _dropping(name_of(ids.array.dtype), name_of(tested.dtype))
    sizes, operands = {"rows": tested.size, "limit": limit}, {"ids": ids.array, "tested": tested}
    return Ids(call.step(primitive, sizes, operands)[0], ids.segments, dropping=True)


def _as_ids(call: Call, grouping: Grouping, rows: int) -> Ids:
    if not grouping.ordered:
        raise ValueError(
            "mode='drop' cannot leave rows out of segments whose offsets may decrease; make them "
            "with accy.segments(segment_ids=..., mode='drop')"
        )
    sizes = {"rows": rows, "segments": grouping.segments}
    operands = {"offsets": grouping.offsets, "order": grouping.order}
    (ids,) = call.step(_spreading_ids(*structure_of(grouping)), sizes, operands)
    return Ids(ids, grouping.segments, dropping=True)


@functools.cache
def _dropping(ids: str, tested: str) -> Map:
    id, value = (NamedArray(*each, ("rows",)).read() for each in [("ids", ids), ("tested", tested)])
    is_kept = cast(value, "uint64") < cast(size("limit"), "uint64")
    return filling("drop", Space(("rows",)), {_NEW_IDS: where(is_kept, cast(id, "int64"), -1)})


@functools.cache
def _spreading_ids(offsets: str, order: str | None) -> Spread:
    store = freeze([_NEW_IDS.write(parameter("uint32"), **through(order))])
    return Spread("ids", "int64", Space(("rows",)), NO_LOAD, store, offsets_array(offsets))
