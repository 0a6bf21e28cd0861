"""The steps that run a program. Each reads and fills numbered slots, which hold its arrays."""

import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from accy.expressions.dtypes import name_of
from accy.expressions.translation import Number
from accy.model.device import Device, Gpu
from accy.model.hazards import Hazard
from accy.primitives.segment.ids import STRAY, UNSORTED, FillEnds, FindEnds, GroupIds
from accy.primitives.segment.ids_on_cpu import Decreases, SortIds
from accy.program.checks import Check, Ids
from accy.program.nodes import Narrowed, SortedIds
from accy.runtime.arrays import Array, HostArray, Integers, reinterpreted
from accy.runtime.devices import backend_of
from accy.runtime.launching import CpuLauncher, Job, Launcher, Layout, cast_into, read_out
from accy.runtime.planner import is_small

_STRAY = int(Hazard.STRAY)  # A flag's own arithmetic is slow.


class Numbers(NamedTuple):
    values: Sequence[Number]
    bits: bytes  # Equal only for the very same numbers.


Slots = list[Array]  # One that is not filled, or has been freed, holds None.
Runner = Callable[[Sequence[Array], Numbers], list[Array]]  # From the inputs to the results.


class Step(Protocol):
    @property
    def reads(self) -> Sequence[int]: ...

    def run(self, slots: Slots, numbers: Numbers) -> None: ...


@dataclass(slots=True)
class Transform:
    """Gives one array for another: an upload or a download."""

    function: Callable[[Array], Array]
    reads: tuple[int]
    target: int

    def run(self, slots: Slots, numbers: Numbers) -> None:
        slots[self.target] = self.function(slots[self.reads[0]])


@dataclass(slots=True)
class View:
    layout: Layout
    reads: tuple[int]
    target: int

    def run(self, slots: Slots, numbers: Numbers) -> None:
        slots[self.target] = reinterpreted(slots[self.reads[0]], *self.layout)


@dataclass(slots=True)
class Enforce:
    check: Check
    reads: tuple[int]
    screened: Callable[[], "Launch"] | None = None  # The same by a kernel, to join with others.

    def run(self, slots: Slots, numbers: Numbers) -> None:
        self.check.enforce(slots[self.reads[0]])


@dataclass(slots=True)
class CastIntoOut:
    reads: tuple[int, int]  # The result and `out`, which are on the host.

    def run(self, slots: Slots, numbers: Numbers) -> None:
        cast_into(slots[self.reads[1]], slots[self.reads[0]])


@dataclass(slots=True)
class Launch:
    """Runs a pass. Its job is made again whenever its numbers change."""

    job_for: Callable[[Sequence[Number]], tuple[Job, HostArray | None]]  # With a table of numbers.
    operands: Sequence[int]  # The table's place among them is -1.
    targets: Sequence[int]
    out: int | None
    download: bool
    has_numbers: bool
    on_stray: Sequence[Enforce] = ()  # What to do if the CPU's kernel reports a stray.
    _ready: tuple[bytes, Launcher, HostArray | None, Device] | None = None

    @property
    def reads(self) -> Sequence[int]:
        return [*self.operands, *(each.reads[0] for each in self.on_stray)]

    def prepared(self, numbers: Numbers) -> tuple[bytes, Launcher, HostArray | None, Device]:
        ready = self._ready
        if ready is None or (self.has_numbers and ready[0] != numbers.bits):
            job, table = self.job_for(numbers.values)
            ready = numbers.bits, job.launcher(download=self.download), table, job.device
            self._ready = ready
        return ready

    def run(self, slots: Slots, numbers: Numbers) -> None:
        results = self.results(slots, numbers)
        for k, target in enumerate(self.targets):
            slots[target] = results[k]

    def results(self, slots: Sequence[Array], numbers: Numbers) -> list[Array]:
        _, launcher, table, device = self.prepared(numbers)
        operands = [slots[each] for each in self.operands]
        if table is not None:
            operands[self.operands.index(-1)] = upload(device, False, table)
        if not self.on_stray:
            return launcher.run(operands, None if self.out is None else slots[self.out])
        assert isinstance(launcher, CpuLauncher)
        results, met = launcher.run_and_report(operands, None)
        for each in self.on_stray if met & _STRAY else ():
            each.check.enforce(slots[each.reads[0]])
        return results


@dataclass(slots=True)
class LaunchByIds:
    """Runs a pass that reads its rows through an order; or a simpler one, if there is no order."""

    through_order: Launch
    order: int
    if_sorted: Callable[[], Launch]

    @property
    def reads(self) -> Sequence[int]:
        return self.through_order.reads

    def run(self, slots: Slots, numbers: Numbers) -> None:
        launch = self.if_sorted() if slots[self.order] is None else self.through_order
        launch.run(slots, numbers)


class SortByIds:
    """Fills the offsets, and the order unless it finds that the ids are sorted already."""

    def __init__(
        self, node: SortedIds, device: Device, ids: int, dtype: str, targets: tuple[int, int]
    ) -> None:
        self.reads, self._targets, self._device, self._dtype = (ids,), targets, device, dtype
        self.node, groups, rows = node, node.groups, node.operands[0].size
        self._sizes, self._covers = {"rows": rows, "segments": groups.segments}, groups.covers
        self._layouts = [Layout((length,), node.dtype) for length in (groups.segments + 1, rows)]
        if isinstance(device, Gpu):
            self.job = self._job(GroupIds("group_ids", dtype, not groups.covers))
            # On CUDA the sort's own stages exit at once for sorted ids, which spares a wait.
            self._looks = node.waits or groups.covers or device.kind != "cuda"
        else:
            self.job = self._job(SortIds("sort_ids", dtype, in_order=False))
            self._looks = node.waits or not is_small(rows)
        self._sorting = self.job.launcher()

    def run(self, slots: Slots, numbers: Numbers) -> None:
        ids = slots[self.reads[0]]
        arrays = (self._looks and self._offsets_if_sorted(ids)) or self._sorting.run([ids], None)
        for target, array in zip(self._targets, arrays, strict=False):
            slots[target] = array

    def _offsets_if_sorted(self, ids: Array) -> list[Array]:
        device, (rows, segments) = self._device, self._sizes.values()
        if not isinstance(device, Gpu):
            look = Decreases("ids", self._dtype)
            is_unsorted = read_out(look, device, ids, count=rows, limit=segments).item()
            return [] if is_unsorted else self._filling.run([ids], None)
        ends, flag = self._finding.run([ids], None)
        (found,) = backend_of(device).download(flag)
        if found & STRAY and self._covers:
            Ids(segments).enforce_anywhere(ids)
        return [] if found & UNSORTED else self._filling.run([ends], None)

    @functools.cached_property
    def _finding(self) -> Launcher:
        return Job(FindEnds("find_ends", self._dtype), self._sizes, self._device).launcher()

    @functools.cached_property
    def _filling(self) -> Launcher:
        on_cpu = not isinstance(self._device, Gpu)
        kind = SortIds("sort_ids", self._dtype, True) if on_cpu else FillEnds("fill_ends", "uint32")
        return Job(kind, self._sizes, self._device, self._layouts[:1]).launcher()

    def _job(self, primitive: GroupIds | SortIds) -> Job:
        return Job(primitive, self._sizes, self._device, self._layouts)


def upload(device: Device, blocking: bool, array: Array) -> Array:
    if not isinstance(device, Gpu):
        return array
    return backend_of(device).upload(np.asarray(array), blocking=blocking)


def download(device: Gpu, array: Array) -> Array:
    return array if array is None else backend_of(device).download(array)


_uploads: dict[int, dict[Device, Array]] = {}  # By the id of a NumPy array.


def keep_uploads_of(array: Array, known: dict[Device, Array]) -> None:
    """For offsets or an order that never change. Each device then gets them only once."""
    _uploads[id(array)] = known
    weakref.finalize(array, _uploads.pop, id(array), None)


def upload_narrowed(device: Device, node: Narrowed, array: Array) -> Array:
    known = _uploads.get(id(array))
    if known is None:
        return upload(device, False, _narrowed(np.asarray(array), node))
    if device not in known:
        known[device] = upload(device, True, _narrowed(np.asarray(array), node))
    return known[device]


def _narrowed(integers: Integers, node: Narrowed) -> Integers:
    limit, narrow = node.limit, integers.astype(np.uint32)
    if not integers.size or (integers.min() >= 0 and integers.max() < limit):
        return narrow
    if node.narrowing == "clip":
        most = min(limit - 1, np.iinfo(name_of(integers.dtype)).max)
        return np.asarray(integers.clip(0, most)).astype(np.uint32)
    if node.narrowing == "wrap":
        return np.where(integers < 0, narrow + np.uint32(limit), narrow)
    return np.where((integers < 0) | (integers >= limit), np.uint32(limit), narrow)
