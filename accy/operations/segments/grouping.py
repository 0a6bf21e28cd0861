"""Segments that are checked and sorted once, for many calls."""

from collections.abc import Callable
from typing import Literal, SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.placement import DeviceLike
from accy.arguments.segments import Prepared, check_one_way
from accy.expressions.access import clip
from accy.expressions.evaluation import clipped
from accy.expressions.tracing import Value, cast, constant, where
from accy.lazy.accepting import first_array
from accy.lazy.array import Lazy
from accy.lazy.trace import Trace, active
from accy.model.device import Device, Gpu
from accy.operations.declaration import public, traced
from accy.operations.groups import (
    accept_offsets,
    groups_by_ids,
    ids_of,
    largest_of,
    prepared_groups,
)
from accy.primitives.primitive import MAX_LENGTH
from accy.program import building
from accy.program.building import INT64
from accy.program.checks import Offsets
from accy.program.nodes import Groups
from accy.program.steps import download, keep_uploads_of
from accy.runtime.arrays import Array


def _attribute(body: Callable[["Segments"], Array]) -> property:
    """Inside a fused function, it is a lazy array."""
    return property(public(traced(body, creates=True)))


class Segments(Prepared):
    """What `accy.segments` makes. It stands wherever offsets do, and `len()` counts its segments.

    Each attribute is a new int64 array, where the offsets or ids were. Changing it changes nothing.
    """

    def __len__(self) -> int:
        return self._offsets.size - 1

    def __repr__(self) -> str:
        return f"<accy.Segments: {len(self):,} on {self._gpu or 'cpu'}>"

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._upload_only_once({}, {})

    @_attribute
    def offsets(self) -> Array:
        """Where each segment starts among the rows in `order`, and where the last one ends."""
        return self._lazy_offsets().astype(INT64)

    @_attribute
    def counts(self) -> Array:
        """The number of rows in each segment."""
        offsets = self._lazy_offsets()
        return offsets._with(building.elementwise(_count, offsets[:-1]._node, offsets[1:]._node))

    @_attribute
    def order(self) -> Array:
        """The stable order of the rows by their segments."""
        order = self._groups().order or building.iota((self._count_rows(),))
        return Lazy(active(), building.astype(order, INT64))

    @_attribute
    def ids(self) -> Array:
        """Each row's segment, or -1 if it is in none."""
        return Lazy(active(), ids_of(self._groups(), self._count_rows()))

    def _groups(self) -> Groups:
        if not (trace := active()).is_placed:
            trace.place(self._gpu, self._gpu or "cpu", None, "offsets")
        return prepared_groups(self, "self")

    def _lazy_offsets(self) -> Lazy:
        offsets = self._groups().offsets
        assert offsets
        return Lazy(active(), offsets)

    def _count_rows(self) -> int:
        if self._rows is None:
            return largest_of(active(), self._lazy_offsets()._node)
        return self._rows

    def _upload_only_once(self, *known: dict[Device, Array]) -> "Segments":
        """`known` has any resident copies of the offsets, and of the order."""
        for array, copies in zip((self._offsets, self._order), known, strict=True):
            if isinstance(array, np.ndarray):
                keep_uploads_of(array, copies)
        return self


def _count(begin: Value, end: Value) -> Value:
    return cast(end - np.minimum(begin, end), "int64")


@public
def segments(
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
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
    given = segment_ids if offsets is None else offsets
    if isinstance(given, Lazy):
        trace = given._trace
        given, device = trace.array_of(given, "accy.segments needs values"), trace.device
    if offsets is None:
        return Trace().build(_of_ids, given, num_segments, mode, device)
    return Trace().build(_of_offsets, given, mode, device)


def _of_ids(given: ArrayLike, num_segments: object, mode: str, device: DeviceLike) -> Segments:
    ids, trace = first_array(given, device, None, "segment_ids"), active()
    if ids.ndim != 1:
        raise ValueError(f"segment_ids must be 1-D, not of shape {ids.shape}; use reshape(-1)")
    groups = groups_by_ids(ids, ids.size, num_segments, mode)
    nodes = building.sorted_by_ids(groups, trace.on_cpu, waits=True).nodes
    offsets, order = trace.run(trace.prepare(nodes, is_final=False))
    if not (trace.from_host and isinstance(gpu := trace.device, Gpu)):
        kept = _compactly(groups) if trace.on_cpu and order is not None else None
        made = Segments(offsets, order, ids.size, rising=True, covers=groups.covers, ids=kept)
        return made._upload_only_once({}, {})
    on_host = download(gpu, offsets), download(gpu, order)
    made = Segments(*on_host, ids.size, rising=True, covers=groups.covers)
    return made._upload_only_once({gpu: offsets}, {gpu: order})


def _compactly(groups: Groups) -> Array:
    """A copy of the ids in a narrow dtype, in which each stray is the number of segments."""
    assert groups.ids
    trace, limit = active(), building.iota((), groups.segments)
    ids = building.elementwise(_id_or_limit, groups.ids, limit)
    narrow = building.astype(ids, np.dtype(np.uint16 if groups.segments < 2**16 else np.uint32))
    return trace.run(trace.prepare((narrow,), is_final=False))[0]


def _id_or_limit(id: Value, limit: Value) -> Value:
    id, limit = cast(id, "uint64"), cast(limit, "uint64")  # A negative id wraps.
    return where(id < limit, id, limit)


def _of_offsets(given: ArrayLike, mode: str, device: DeviceLike) -> Segments:
    offsets, trace = accept_offsets(first_array(given, device, None, "offsets"), mode), active()
    rows = max(largest_of(trace, offsets._node), 0) if mode == "raise" else None
    if trace.from_host:
        values = trace.peek(offsets._node)
        if rows is not None:
            Offsets(rows).enforce(values)
        own = clipped(values, MAX_LENGTH if rows is None else rows)
        made = Segments(
            own, None, rows, rising=not (own[1:] < own[:-1]).any(), covers=rows is not None
        )
        return made._upload_only_once({}, {})
    if rows is not None:
        trace.check(offsets._node, Offsets(rows))
    narrow = building.elementwise(_narrowed, offsets._node)
    (resident,) = trace.run(trace.prepare((narrow,), is_final=False))
    return Segments(resident, None, rows, rising=rows is not None, covers=rows is not None)


def _narrowed(offset: Value) -> Value:
    return cast(clip(offset, constant(MAX_LENGTH, "index")), "uint32")
