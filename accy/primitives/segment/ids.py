"""From an id for each row to CSR offsets, and the order in which to read the rows, on a GPU.

Sorted ids need one pass, which finds where each run of them ends, and a running maximum, which
fills in the empty segments. Unsorted ids are first sorted stably. So a reduction by ids needs no
float atomics, and the order of its additions is fixed.

`GroupIds` does it all, and decides on the device whether to sort. A caller that can wait runs
`FindEnds` first, and if its flag shows that the ids are sorted, goes on with `FillEnds`.
"""

from dataclasses import dataclass

from accy.expressions.access import NamedArray
from accy.expressions.operators import GREATEST_COUNT
from accy.model.derivation import ceil_div
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, Primitive, Sizes
from accy.primitives.scan.counts import scan_counts
from accy.primitives.sort.radix import sort_by_low_bits
from accy.primitives.stages import HELPER_THREADS, Argument, Stages

UNSORTED, STRAY = 1, 2  # The flag's bits: the ids decrease; an id is out of range.


@dataclass(frozen=True)
class _OfIds(Primitive):
    """A pass over segment ids, whose dtype is `types`."""

    family = "ids"
    scalars = ("rows", "segments")

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("ids", self.types, ("rows",)),)

    def derive(self, scalars: Sizes) -> Sizes:
        return {**scalars, "edges": scalars["segments"] + 1}

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (max(sizes["rows"], sizes["segments"]),)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return [Schedule("ids", 32, 2064) if gpu.software else Schedule("ids", HELPER_THREADS, 8)]


class FindEnds(_OfIds):
    """Gives the end of each run of equal ids, and a flag of UNSORTED and STRAY bits."""

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        ends, flag = (stages.result("uint32", n, zeroed=True) for n in (stages.sizes["edges"], 1))
        ids = stages.arrays["ids"]
        _add(stages, schedule, "find_ends", ids, ends=ends.updated(), flag=flag.updated())


class FillEnds(_OfIds):
    """Turns `FindEnds`' ends into offsets, by filling in the empty segments."""

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("ends", "uint32", ("edges",)),)

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        _fill(stages, stages.arrays["ends"], stages.result("uint32", stages.sizes["edges"]))


@dataclass(frozen=True)
class GroupIds(_OfIds):
    """Gives the offsets, and the order that groups the rows. Ids out of range come last."""

    dropping: bool  # Whether any id may be out of range.

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        rows, segments, edges = (stages.sizes[name] for name in ("rows", "segments", "edges"))
        offsets, order = stages.result("uint32", edges), stages.result("uint32", rows)
        # A row that is dropped has the key after the last segment's.
        bits = stages.observe(
            lambda count: max(count - 1 + self.dropping, 0).bit_length(), segments
        )
        stages.build.bound(segments, 2**bits - self.dropping)
        stages.build.bound(rows, MAX_LENGTH)
        keys, flag = stages.scratch(rows), stages.scratch(1, zeroed=True)
        made = {"keys": keys.written().in_quads(), "order": order.written().in_quads()}
        _add(stages, schedule, "make_keys", stages.arrays["ids"], flag=flag.updated(), **made)
        in_order = sort_by_low_bits(stages, keys, order, rows, bits, flag).in_quads()
        ends = stages.scratch(edges, zeroed=True)
        _add(stages, schedule, "find_ends", keys, ends=ends.updated(), flag=flag, sorted=in_order)
        _fill(stages, ends, offsets)


def _fill(stages: Stages, ends: Argument, offsets: Argument) -> None:
    edges = stages.sizes["edges"]
    scan_counts(stages, ends, offsets, edges, exclusive=False, operator=GREATEST_COUNT)


def _add(stages: Stages, schedule: Schedule, entry: str, ids: Argument, **rest: Argument) -> None:
    flags = {"AFTER_SORT": int("sorted" in rest), "UNSORTED": UNSORTED, "STRAY": STRAY}
    stages.add(
        f"segment/ids.{entry}",
        {"ids": ids.in_quads(), **rest},
        {name: stages.sizes[name] for name in ("rows", "segments")},
        groups=ceil_div(stages.sizes["rows"] + 1, schedule.threads * schedule.items),
        threads=schedule.threads,
        constants={"ITEMS": schedule.items, **flags},
    )
