"""Cuts one scan or segment reduction of host arrays into chunks, and joins them in order."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from accy.errors import TooLarge
from accy.expressions.translation import Number
from accy.model.device import Device, Gpu
from accy.program import building
from accy.program.chunks.loads import Leaf, Region
from accy.program.chunks.orders import ids_in_order, sorted_elements
from accy.program.chunks.parts import Key, is_gathered_on_device, part_for, read_for
from accy.program.chunks.work import Chunk, Summary, Surroundings, Work, decreases, edges_of
from accy.program.nodes import Node, Reduce, Scan
from accy.program.running import Site, Task
from accy.program.steps import upload
from accy.runtime.arrays import Array, HostArray, Integers
from accy.runtime.launching import Shape

CHUNK_BYTES = 2**25  # Of a chunk's widest array. More would be no faster, and take more memory.

Window = tuple[range, range]  # A chunk's rows, and the segments that end in it.


def chunk_elements(device: Device, itemsize: int) -> int:
    most = CHUNK_BYTES
    if isinstance(device, Gpu):
        most = min(most, device.limits.buffer_bytes // 4, device.memory_bytes // 64)
    return max(most // max(itemsize, 8), 2)


def cut(shape: Shape, elements: int) -> list[list[range]]:
    """The ranges along each axis, for blocks of at most so many elements. Later axes stay whole."""
    ranges: list[list[range]] = []
    for extent in reversed(shape):
        step = max(min(extent, elements), 1)
        ranges.insert(0, _ranges(extent, step))
        elements //= step
    return ranges


class Stream:
    def __init__(
        self,
        node: Scan | Reduce,
        numbers: Sequence[Number],
        site: Site,
        array_of: Callable[[Node], HostArray],
    ) -> None:
        self._site, self._array_of, groups = site, array_of, node.groups
        axis = self._axis = node.axis if isinstance(node, Scan) else node.axes[0]
        self._rows, accumulator = node.extents[axis], node.accumulator(on_cpu=True)
        fields = map(np.dtype, (accumulator.careful or accumulator).operator.fields)
        widths = [each.dtype.itemsize for each in node.elements]
        widths += [each.dtype.itemsize for each in node.layouts]
        room = chunk_elements(site.device, max(sum(each.itemsize for each in fields), *widths))
        self._offsets, self._order, self._ids = (
            array_of(each) if each else None for each in (groups[1:4] if groups else [None] * 3)
        )
        elements = sorted_elements(node) if isinstance(node, Scan) else node.elements
        if isinstance(node, Reduce) and self._offsets is not None and self._order is not None:
            self._ids = ids_in_order(self._order, self._offsets)
            self._offsets = self._order = None
        if groups and self._offsets is not None and isinstance(node, Reduce):
            self._check_offsets_rise(self._offsets, groups.rising)
        self._work, self._leaves, self._starts = Work.of(
            node, elements, numbers, partial(is_gathered_on_device, room)
        )
        self._segments = groups.segments if groups else 0
        length = (
            max(self._rows, self._segments)
            if self._ids is not None
            else self._rows + self._segments
        )
        ranges = cut(building.resized(node.extents, axis, length), room)
        self._height, ranges[axis] = max(len(ranges[axis][0]), 1), [range(0)]
        self._blocks, self._windows = [*itertools.product(*ranges)], self._cut_rows()
        self._bands = _ranges(self._segments, self._height) if self._ids is not None else [range(0)]
        self.chunks = len(self._blocks) * len(self._windows) * len(self._bands)

    @property
    def arrays(self) -> list[HostArray]:
        """All that it reads."""
        nodes = [each for leaf in self._leaves + self._starts for each in read_for(leaf)]
        structure = (each for each in (self._offsets, self._order, self._ids) if each is not None)
        return [*map(self._array_of, nodes), *structure]

    def reads_in_place(self, array: HostArray) -> bool:
        """Whether each chunk reads only its own part of an array."""
        plain = (each for each in self._leaves if each.whole_axis is None)
        reads = sum(self._array_of(e.node) is array for e in plain if read_for(e) == [e.node])
        return reads == sum(each is array for each in self.arrays) and self._order is None

    def first_task(self) -> Task:
        chunk = self._chunk(self._blocks[0], self._windows[0], self._bands[0])
        if self._ids is not None:
            return self._work.table(chunk, len(self._bands[0]))
        return self._work.result(chunk, Surroundings())

    def parts(self) -> Iterator[tuple[Key, list[Array]]]:
        for block in self._blocks:
            yield from self._with_carries(block) if self._ids is None else self._with_tables(block)

    def _with_tables(self, block: Region) -> Iterator[tuple[Key, list[Array]]]:
        """A table that is past the limits is made in bands, each from a pass over all the rows."""
        for band in self._bands:
            table: list[HostArray] = []
            for window in self._windows:
                task = self._work.table(self._chunk(block, window, band), len(band))
                part = [*map(np.asarray, task.run(self._site))]
                table = self._work.merged(table, part) if table else part
            yield self._key(block, band), self._work.finished(table, block).run(self._site)

    def _with_carries(self, block: Region) -> Iterator[tuple[Key, list[Array]]]:
        work, site, walk = self._work, self._site, self._work.walk
        row = self._region(block, range(1))
        carry = work.start([self._part(each, row) for each in self._starts], row)
        for turn, (rows, ending) in enumerate(self._windows[:: -1 if work.is_reversed else 1]):
            chunk, is_last = self._chunk(block, (rows, ending)), turn + 1 == len(self._windows)
            chunk = self._uploaded(chunk)
            # The summary comes first, as the result may be written over the chunk.
            summary = Summary() if is_last else work.summary(site, chunk)
            around = Surroundings(carry, not turn, summary, work.joined(carry, summary))
            values, carry = work.result(chunk, around).run(site), around.next_carry
            if walk and walk.include_initial:
                rows = range(rows.start + bool(turn), rows.stop + 1)
            yield self._key(block, rows if walk else ending), values

    def _cut_rows(self) -> list[Window]:
        if self._offsets is None:
            return [(rows, range(0)) for rows in _ranges(self._rows, self._height)]
        return [*_along_the_merge_path(self._offsets, self._rows, self._height)]

    def _chunk(self, block: Region, window: Window, band: range = range(0)) -> Chunk:
        (rows, ending), region = window, self._region(block, window[0])
        edges = None if self._offsets is None else edges_of(self._offsets, rows, ending)
        ids = None
        if self._ids is not None:
            ids = self._ids[rows.start : rows.stop].astype(np.int64) - band.start
        return Chunk(region, [self._part(each, region) for each in self._leaves], edges, ids)

    def _uploaded(self, chunk: Chunk) -> Chunk:
        """Two passes read its arrays, and one upload serves both."""
        pairs = zip(self._leaves, chunk.arrays, strict=True)
        arrays = [a if leaf.is_spread else upload(self._site.device, True, a) for leaf, a in pairs]
        return chunk._replace(arrays=arrays)

    def _part(self, leaf: Leaf, region: Region) -> HostArray:
        return part_for(leaf, region, self._array_of)

    def _region(self, block: Region, rows: range) -> Region:
        return *block[: self._axis], rows, *block[self._axis + 1 :]

    def _key(self, block: Region, rows: range) -> Key:
        key: list[slice | Integers] = [slice(r.start, r.stop) for r in self._region(block, rows)]
        if self._order is not None:
            key[self._axis] = self._order[rows.start : rows.stop]
        return tuple(key)

    def _check_offsets_rise(self, offsets: Integers, is_known: bool) -> None:
        if not is_known and decreases(offsets, self._rows):
            raise TooLarge(
                f"x is too large for {self._site.device} at once, and offsets that decrease cannot "
                "be taken in chunks; use device='cpu' with no out="
            )


def _along_the_merge_path(offsets: Integers, rows: int, height: int) -> Iterator[Window]:
    """Each takes as many rows and segments' ends together, so no run of empty ones is too long."""

    def steps_to_end_of(segment: int) -> int:
        return min(max(int(offsets[segment + 1]), 0), rows) + segment + 1

    segments, row, ended = range(offsets.size - 1), 0, 0
    for span in _ranges(rows + len(segments), height):
        # Bounds on the search keep the rows in order, even if the offsets are not.
        least, most = max(ended, span.stop - rows), min(len(segments), ended + len(span))
        ending = bisect.bisect_right(segments, span.stop, least, most, key=steps_to_end_of)
        yield range(row, span.stop - ending), range(ended, ending)
        row, ended = span.stop - ending, ending


def _ranges(length: int, step: int) -> list[range]:
    """At least one."""
    return [range(start, min(start + step, length)) for start in range(0, max(length, 1), step)]
