"""Segments that are checked and sorted once, for many calls."""

from collections.abc import Callable
from functools import partial
from typing import Literal, SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.keys import read_columns
from accy.arguments.lists import read_lists
from accy.arguments.placement import DeviceLike, named_device
from accy.arguments.segments import Prepared, check_one_way, plain_segments
from accy.cpu.probe import CPU
from accy.expressions.access import clip
from accy.expressions.dtypes import CARRIERS, name_of
from accy.expressions.evaluation import clipped
from accy.expressions.tracing import Value, cast, constant
from accy.lazy.accepting import first_array
from accy.lazy.array import Lazy, adopted
from accy.lazy.nulls import WithNulls
from accy.lazy.trace import ACTIVE, Trace, active, outside_any_trace
from accy.model.device import Device, Gpu
from accy.operations.declaration import public, traced
from accy.operations.groups import (
    accept_offsets,
    groups_by_ids,
    ids_of,
    largest_of,
    prepared_groups,
    quickest_groups,
)
from accy.operations.order.by_segments import compact_ids
from accy.operations.segments.keys import numbered
from accy.operations.segments.runs import edges_of_runs
from accy.operations.transfers import asarray, to_numpy
from accy.primitives.primitive import MAX_LENGTH
from accy.primitives.segment.ids_on_cpu import Decreases
from accy.program import building
from accy.program.building import INT64
from accy.program.checks import Offsets
from accy.program.nodes import Groups, Label
from accy.program.steps import download, keep_uploads_of
from accy.runtime.arrays import Array, HostArray, Integers
from accy.runtime.devices import gpu_of
from accy.runtime.launching import read_out

Keys = Array | tuple[Array, ...]


def _attribute(body: Callable[["Segments"], Array]) -> property:
    """Inside a fused function, it is a lazy array."""
    return property(public(traced(body, creates=True)))


class Segments(Prepared):
    """What `accy.segments` makes. It stands wherever offsets do, and `len()` counts its segments.

    Each attribute is a copy, on the device where the offsets, ids or keys were.
    """

    _keys: Keys | None = None

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<accy.Segments: {len(self):,} on {self._gpu or 'cpu'}>"

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._upload_only_once({}, {})

    @property
    def keys(self) -> Keys | None:
        """Each segment's key, or a tuple of such arrays; or None, if they were made without any."""
        copies = outside_any_trace(self._keys_mapped, lambda each: each.copy())
        return adopted(trace, copies) if (trace := ACTIVE.get()) and trace.caller else copies

    @public
    def to(self, device: DeviceLike) -> "Segments":
        """The same segments, resident on a device. Keys that it cannot hold stay on the host."""
        target = named_device(device)
        if target == (self._gpu or CPU):
            return self

        def moved(array: Array) -> Array:
            is_held = name_of(array.dtype) in CARRIERS
            return asarray(to_numpy(array), target) if is_held else array

        def as_positions(array: Array) -> Array:
            return moved(to_numpy(array).astype(np.uint32 if isinstance(target, Gpu) else np.int64))

        def copy() -> Segments:
            in_order = (
                as_positions(self._offsets),
                None if self._order is None else as_positions(self._order),
            )
            made = Segments(
                self._count, self._rows, in_order=in_order, rising=self._rising, covers=self._covers
            )
            made._keys, made._labels = self._keys_mapped(moved), self._labels
            return made._upload_only_once({}, {})

        return outside_any_trace(copy)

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
        groups = quickest_groups(self._placed(), "self")
        return Lazy(active(), ids_of(groups, self._count_rows()))

    def _keys_mapped(self, change: Callable[[Array], Array]) -> Keys | None:
        if isinstance(self._keys, tuple):
            return tuple(map(change, self._keys))
        return None if self._keys is None else change(self._keys)

    def _placed(self) -> "Segments":
        if not (trace := active()).is_placed:
            trace.place(self._gpu, self._gpu or "cpu", None, "offsets")
        return self

    def _groups(self) -> Groups:
        return prepared_groups(self._placed(), "self")

    def _sort(self) -> tuple[Array, Array | None]:
        assert self._ids is not None
        trace = Trace()
        groups = Groups(self._count, ids=trace.input(self._ids), covers=False)
        self._in_order = in_order = _sorted(trace, groups)
        self._upload_only_once({}, {})
        return in_order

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
        for array, copies in zip(self._in_order or (), known, strict=False):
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
    keys: ArrayLike = None,
    mode: Literal["raise", "clip", "drop"] = "raise",
    device: DeviceLike = None,
) -> Segments:
    """Checks and sorts segments once, so that later calls need do neither.

    The result stands wherever offsets do. It has `len()`, `offsets`, `counts`, `ids`, `order`,
    `keys` and `to(device)`.

    Parameters
    ----------
    offsets, segment_ids, num_segments, mode
        As for `segment_sum`. They are copied. If they are resident, the result serves that device.
        If they are on the host, it serves any, and is uploaded to each only once.
    keys
        In place of those: a column, or a tuple of columns, with a segment for each distinct key in
        ascending order. They may be numbers, times, strings or categories. A row with a NaN, a NaT
        or a null is in no segment.
    device
        Where to sort ids or keys that are on the host.

    Examples
    --------
    >>> groups = accy.segments(segment_ids=[1, 0, 1])
    >>> accy.segment_sum([1, 2, 3], groups), groups.counts
    (array([2, 4]), array([1, 2]))
    >>> groups = accy.segments(keys=["rye", "oat", "rye"])
    >>> groups.keys.tolist(), accy.segment_sum([1, 2, 3], groups)
    (['oat', 'rye'], array([2, 4]))
    """
    if keys is None:
        check_one_way(offsets, segment_ids, num_segments)
    elif not (offsets is None and segment_ids is None and num_segments is None):
        raise TypeError(
            "keys stand in place of offsets, segment_ids and num_segments; give only keys"
        )
    if isinstance(offsets := plain_segments(offsets), Segments):
        return offsets
    given = next(each for each in (offsets, segment_ids, keys) if each is not None)
    if (trace := ACTIVE.get()) and (values := _values_of(trace, given)) is not given:
        given, device = values, trace.device
    if keys is not None:
        return Trace().build(_of_keys, given, device)
    if offsets is None:
        return Trace().build(_of_ids, given, num_segments, mode, device)
    return Trace().build(_of_offsets, given, mode, device)


@public
def from_lists(lists: object) -> tuple[HostArray, Segments]:
    """The values of a column of lists, end to end, and their `Segments`. A null list is empty.

    Contiguous values are not copied, except from a Polars column with null lists. If any value is a
    null, they are a masked array.

    Parameters
    ----------
    lists
        An Arrow list array, a Polars or pandas column of lists, an Awkward array of lists, or a
        sequence of arrays.

    Examples
    --------
    >>> values, groups = accy.from_lists([[1, 2], None, [4]])
    >>> values, accy.segment_sum(values, groups)
    (array([1, 2, 4]), array([3, 0, 4]))
    """
    values, offsets = read_lists(lists)
    return values, Trace().build(_of_offsets, offsets, "raise", "cpu")


def _values_of(trace: Trace, given: object) -> object:
    """In a fused function. What holds no lazy array stays as it is."""
    if isinstance(given, WithNulls):
        return given.given
    if isinstance(given, Lazy):
        return trace.array_of(given, "accy.segments needs values")
    if isinstance(given, tuple) and any(isinstance(each, Lazy) for each in given):
        return tuple(_values_of(trace, each) for each in given)
    return given


def _of_keys(given: object, device: DeviceLike) -> Segments:
    trace, columns = active(), read_columns(given)
    name, first = next(iter(columns.items()))
    trace.place(gpu_of(first.values), device, None, name)
    is_on_host = trace.on_cpu and not any(gpu_of(each.values) for each in columns.values())
    if (edges := edges_of_runs([*columns.values()]) if is_on_host else None) is None:
        found = numbered(columns)
        made = _grouped(trace, Groups(found.segments, ids=found.ids, covers=found.covers))
    else:
        found = numbered({name: each.at(edges[:-1]) for name, each in columns.items()})
        made = _of_runs(trace, edges, trace.peek(found.ids), found.segments, found.covers)
    made._keys = tuple(found.keys) if isinstance(given, tuple) else found.keys[0]
    return made


def _of_runs(trace: Trace, edges: Integers, ids: Integers, count: int, covers: bool) -> Segments:
    make = partial(Segments, count, rows := int(edges[-1]), covers=covers)
    if not (ids[1:] < ids[:-1]).any():
        offsets = edges[ids.searchsorted(np.arange(count + 1, dtype=ids.dtype))]
        return make(in_order=(offsets, None))._upload_only_once({}, {})
    runs = Groups(ids.size, trace.input(edges))
    by_rows = building.spread(Label("ids"), (trace.input(ids),), runs, 0, rows)[1]
    is_one_each = covers and ids.size == count
    return make(ids=trace.peek(by_rows), runs=(edges, ids) if is_one_each else None)


def _of_ids(given: ArrayLike, num_segments: object, mode: str, device: DeviceLike) -> Segments:
    ids = first_array(given, device, None, "segment_ids")
    if ids.ndim != 1:
        raise ValueError(f"segment_ids must be 1-D, not of shape {ids.shape}; use reshape(-1)")
    return _grouped(active(), groups_by_ids(ids, ids.size, num_segments, mode))


def _grouped(trace: Trace, groups: Groups) -> Segments:
    assert groups.ids
    make = partial(Segments, groups.segments, groups.ids.size, covers=groups.covers)
    if trace.on_cpu:
        (ids,) = trace.run(trace.prepare((compact_ids(groups),), is_final=False))
        look = Decreases("ids", name_of(ids.dtype))
        if read_out(look, CPU, ids, count=ids.size, limit=groups.segments).item():
            return make(ids=ids)
        groups = groups._replace(ids=trace.input(ids))
    offsets, order = _sorted(trace, groups)
    if not (trace.from_host and isinstance(gpu := trace.device, Gpu)):
        return make(in_order=(offsets, order))._upload_only_once({}, {})
    made = make(in_order=(download(gpu, offsets), download(gpu, order)))
    return made._upload_only_once({gpu: offsets}, {gpu: order})


def _sorted(trace: Trace, groups: Groups) -> tuple[Array, Array]:
    """The offsets, and the order. That is None if the ids are sorted already."""
    nodes = building.sorted_by_ids(groups, trace.on_cpu, waits=True).nodes
    offsets, order = trace.run(trace.prepare(nodes, is_final=False))
    return offsets, order


def _of_offsets(given: ArrayLike, mode: str, device: DeviceLike) -> Segments:
    offsets, trace = accept_offsets(first_array(given, device, None, "offsets"), mode), active()
    own = building.elementwise(_narrowed, offsets._node)
    make = partial(Segments, offsets.size - 1, covers=mode == "raise")
    if mode == "clip" and trace.from_host:
        values = clipped(trace.peek(offsets._node), MAX_LENGTH)
        made = make(None, in_order=(values, None), rising=not (values[1:] < values[:-1]).any())
        return made._upload_only_once({}, {})
    rows = None
    if trace.from_host:
        trace.device, own = CPU, building.astype(offsets._node, INT64)
    if mode == "raise":
        rows = max(largest_of(trace, offsets._node), 0)
    if rows is not None:
        trace.check(offsets._node, Offsets(rows))
    (copy,) = trace.run(trace.prepare((own,), is_final=False))
    return make(rows, in_order=(copy, None), rising=rows is not None)._upload_only_once({}, {})


def _narrowed(offset: Value) -> Value:
    return cast(clip(offset, constant(MAX_LENGTH, "index")), "uint32")
