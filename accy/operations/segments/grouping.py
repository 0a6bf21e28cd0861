"""Segments that are checked and sorted once, for many calls."""

import functools
from typing import Any, Literal, SupportsIndex

import numpy as np

from accy.arguments.call import Call
from accy.arguments.greatest import greatest
from accy.arguments.ids import accept_ids, group_by_ids
from accy.arguments.offsets import as_offsets, group_by_offsets
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.arguments.segments import Held, check_one_way
from accy.cpu.probe import CPU
from accy.expressions.access import NamedArray, Space, clip, index
from accy.expressions.dtypes import INDEX, name_of
from accy.expressions.evaluation import clipped
from accy.expressions.tracing import cast
from accy.model.device import Gpu
from accy.operations.framework.declaration import public
from accy.operations.framework.maps import filling
from accy.operations.jobs.rows import structure_of
from accy.operations.segments.spreading import Membership
from accy.primitives.map.map import Map
from accy.primitives.primitive import MAX_LENGTH
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.spread import Spread
from accy.runtime.devices import backend_of, gpu_of


class Segments(Held):
    """What `accy.segments` makes. It stands wherever offsets do, and `len()` counts its segments.

    Each attribute is a new int64 array, where the offsets or ids were. Changing it changes nothing.
    """

    def __len__(self) -> int:
        return self._grouping.segments

    def __repr__(self) -> str:
        return f"<accy.Segments: {len(self):,} on {self._gpu or 'cpu'}>"

    @property
    @public
    def offsets(self) -> Array:
        """Where each segment starts among the rows in `order`, and where the last one ends."""
        return _copy(self._call, self._grouping.offsets, "int64")

    @property
    @public
    def counts(self) -> Array:
        """The number of rows in each segment."""
        counts: Array = self._step(_counts(structure_of(self._grouping)[0]), 0)
        return counts

    @property
    @public
    def order(self) -> Array:
        """The stable order of the rows by their segments."""
        if self._grouping.order is not None:
            return _copy(self._call, self._grouping.order, "int64")
        in_place: Array = self._step(_rows_in_place(), self._count_rows())
        return in_place

    @property
    @public
    def ids(self) -> Array:
        """Each row's segment, or -1 if it is in none."""
        ids: Array = self._step(_ids(*structure_of(self._grouping)), self._count_rows())
        return ids

    def _count_rows(self) -> int:
        return _end_of(self._grouping.offsets) if self._rows is None else self._rows

    @property
    def _call(self) -> Call:
        return Call(self._gpu or CPU)

    def _step(self, primitive: Map | Spread, rows: int) -> Any:
        sizes = {"segments": len(self), "edges": len(self) + 1, "rows": rows}
        operands = {"offsets": self._grouping.offsets, "order": self._grouping.order}
        return self._call.step(primitive, sizes, operands)[0]


@public
def segments(
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    mode: Literal["raise", "clip", "drop"] = "raise",
    device: DeviceLike = None,
) -> Segments:
    """Checks and sorts segments once, so that later calls need do neither.

    The result stands wherever offsets do. It has `len()`, `offsets`, `counts`, `ids` and `order`.

    Parameters
    ----------
    offsets, segment_ids, num_segments, mode
        As for `segment_sum`. They are copied. If they are resident, the result serves that device.
        If they are on the host, it serves any, and is uploaded to each only once.
    device
        Where to sort ids that are on the host.

    Examples
    --------
    >>> groups = accy.segments(segment_ids=[1, 0, 1])
    >>> accy.segment_sum([1, 2, 3], groups), groups.counts
    (array([2, 4]), array([1, 2]))
    """
    check_one_way(offsets, segment_ids, num_segments)
    if isinstance(offsets, Segments):
        return offsets
    if offsets is None:
        call, ids = Call.on(segment_ids, device, None, "segment_ids")
        if ids.ndim != 1:
            raise ValueError(f"segment_ids must be 1-D, not of shape {ids.shape}; use reshape(-1)")
        grouping = group_by_ids(
            call, accept_ids(call, ids, ids.size, num_segments, mode), waiting=True
        )
        if call.from_host and isinstance(gpu := call.device, Gpu):
            offsets, order = (a if a is None else backend_of(gpu).download(a) for a in grouping[:2])
            held = Segments(grouping._replace(offsets=offsets, order=order), ids.size, None)
            held._placed[gpu] = grouping
            return held
        return Segments(grouping, ids.size, gpu_of(ids))
    call, offsets = Call.on(offsets, device, None, "offsets")
    call = Call(CPU) if call.from_host else call
    offsets, rows = as_offsets(call, offsets, mode), None
    if mode == "raise":
        rows = _end_of(offsets)
    grouping = group_by_offsets(call, offsets, MAX_LENGTH if rows is None else rows, mode)
    for _, check in grouping.checks:
        check(offsets)
    if call.on_cpu:
        own = clipped(offsets, MAX_LENGTH if rows is None else rows)
        grouping = grouping._replace(ordered=not (own[1:] < own[:-1]).any())
    else:
        own = _copy(call, offsets, "uint32")
    return Segments(grouping._replace(offsets=own, checks=()), rows, gpu_of(offsets))


def _end_of(offsets: Any) -> int:
    gpu = gpu_of(offsets)
    return max(int(offsets.max()) if gpu is None else greatest(offsets, gpu), 0)


def _copy(call: Call, integers: Any, dtype: str) -> Array:
    if call.on_cpu:
        return np.array(integers, dtype)
    primitive = _clipping(name_of(integers.dtype), dtype)
    copy: Array = call.step(primitive, {"count": integers.size}, {"x": integers})[0]
    return copy


@functools.cache
def _clipping(source: str, target: str) -> Map:
    value = clip(NamedArray("x", source, ("count",)).read(), cast(MAX_LENGTH, INDEX))
    return filling("segments", Space(("count",)), {NamedArray("y", target, ("count",)): value})


@functools.cache
def _rows_in_place() -> Map:
    return filling("order", Space(("rows",)), {NamedArray("y", "int64", ("rows",)): index("rows")})


@functools.cache
def _counts(dtype: str) -> Map:
    edges = (offsets_array(dtype).read(edges=index("segments") + k) for k in range(2))
    begin, end = (cast(edge, INDEX) for edge in edges)
    count: Any = end - np.minimum(begin, end)
    return filling("counts", Space(("segments",)), {NamedArray("y", "int64", ("segments",)): count})


@functools.cache
def _ids(offsets: str, order: str | None) -> Map | Spread:
    y, membership = NamedArray("y", "int64", ("rows",)), Membership(offsets, order, by_ids=False)
    return membership.spreading("ids", Space(y.axes), y, lambda id: cast(id, "int64"), none=-1)
