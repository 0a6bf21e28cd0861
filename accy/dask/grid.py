"""The graph of one scan or segment reduction. Between its chunks, only totals pass."""

import itertools
import operator
from collections.abc import Callable, Sequence
from functools import partial

import dask.array as da
import numpy as np

from accy.dask import tasks
from accy.dask.call import Call
from accy.dask.graph import Chunks, Graph, Place, Task, aligned, chunks_of, meta_like, regions_of
from accy.program.chunks.work import Work
from accy.program.nodes import Gather, Node, Reduce, Scan
from accy.runtime.arrays import Array


class Grid:
    """Every operand's chunks are aligned to those of the elements."""

    def __init__(
        self,
        call: Call,
        node: Scan | Reduce,
        array_of: Callable[[Node], da.Array],
        is_gathered_by_chunks: Callable[[Gather], bool],
    ) -> None:
        self._call, self._name, self._device = call, call.name, call.device
        self._groups = node.groups
        self._work, leaves, starts = Work.of(
            node, node.elements, call.numbers, is_gathered_by_chunks
        )
        given, axis = [array_of(each.node) for each in leaves], self._work.axis
        self._chunks = chunks = chunks_of(node.extents, leaves, given, call.chunks)
        self._arrays = [
            aligned(a, chunks, e.whole_axis) for e, a in zip(leaves, given, strict=True)
        ]
        self._starts = [aligned(array_of(each.node), self._along((1,))) for each in starts]
        ids = node.groups and node.groups.ids
        self._ids = aligned(array_of(ids), (chunks[axis],)) if ids else None
        self._regions, self._steps = regions_of(chunks), range(len(chunks[axis]))

    def results(self, offsets: Array | da.Array | None) -> list[da.Array]:
        segments = self._groups and self._groups[:1] + self._groups[4:]
        operands = (
            self._arrays,
            self._starts,
            self._ids,
            offsets,
            segments,
            self._chunks,
            self._call.lengths,
        )
        self._graph = Graph(self._name, repr(self._work), self._device, operands)
        return self._with_tables() if self._ids is not None else self._with_carries(offsets)

    def _edges(self, offsets: Array | da.Array | None) -> Sequence[object]:
        """Offsets that are a Dask array go whole to one task, and from there in parts."""
        if offsets is None or self._groups is None:
            return [None] * len(self._steps)
        bounds = [0, *itertools.accumulate(self._chunks[self._work.axis])]
        cut = partial(tasks.cut, bounds=bounds, rising=self._groups.rising)
        if not isinstance(offsets, da.Array):
            return cut(offsets)
        parts = self._graph.add("cut", cut, self._graph.block(offsets.rechunk(-1), [0]))
        return [self._graph.add("edges", operator.getitem, parts, k) for k in self._steps]

    def _with_carries(self, offsets: Array | da.Array | None) -> list[da.Array]:
        work, graph, edges = self._work, self._graph, self._edges(offsets)
        steps, is_single = self._steps[:: -1 if work.is_reversed else 1], len(work.dtypes) == 1
        blocks: dict[Place, Task] = {}
        for line in self._lines:
            starts = [graph.block(each, line) for each in self._starts]
            start = graph.add("start", partial(tasks.start, work), self._region(line), starts)
            places = [self._at(line, k) for k in steps]
            summaries = [
                graph.add("summary", *self._task(tasks.summary, place, edges[k]))
                for place, k in zip(places, steps, strict=True)
            ]
            carries = graph.prefixes(partial(tasks.joined, work), start, summaries)
            for turn, (place, k) in enumerate(zip(places, steps, strict=True)):
                method = tasks.only_result if is_single else tasks.results
                task = *self._task(method, place, edges[k]), carries[turn], not k
                if work.float_sums and k != steps[-1]:
                    task += summaries[turn], carries[turn + 1]
                blocks[place] = task if is_single else graph.add("fields", *task)
        if work.walk:
            first, *others = self._chunks[work.axis]
            return self._arrays_of(blocks, (first + work.walk.include_initial, *others), is_single)
        sizes = [each.size - 2 for each in edges if isinstance(each, np.ndarray)]
        return self._arrays_of(blocks, tuple(sizes), is_single)

    def _with_tables(self) -> list[da.Array]:
        work, graph, blocks = self._work, self._graph, dict[Place, Task]()
        table = partial(tasks.table, segments=self._segments)
        for line in self._lines:
            places = (self._at(line, k) for k in self._steps)
            tables = [graph.add("table", *self._task(table, place, None)) for place in places]
            whole = graph.reduced(partial(tasks.merged, work), tables)
            finished = partial(tasks.finished, self._name, work, self._device)
            blocks[line] = graph.add("fields", finished, self._region(line), whole)
        return self._arrays_of(blocks, (self._segments,), is_single=False)

    def _arrays_of(
        self, blocks: dict[Place, Task], along: tuple[int, ...], is_single: bool
    ) -> list[da.Array]:
        """`along` has the chunks' sizes along the axis. If those are unknown, they are made one."""
        is_resident = along and self._ids is None and self._arrays
        like = self._arrays[0] if is_resident else None
        chunks, arrays = self._along(along or (self._segments,)), []
        for field, dtype in enumerate(self._work.dtypes):
            own = blocks
            if not is_single:
                own = {place: (operator.getitem, key, field) for place, key in blocks.items()}
            if not along:
                own = {line: self._joined(own, line) for line in self._lines}
            meta = meta_like(like, len(chunks), dtype)
            arrays.append(self._graph.array(field, own, chunks, meta))
        return arrays

    def _joined(self, blocks: dict[Place, Task], line: Place) -> Task:
        parts = [self._graph.add("part", *blocks[self._at(line, k)]) for k in self._steps]
        return partial(tasks.concatenated, self._work.axis), parts

    def _task(self, method: Callable[..., object], place: Place, edges: object) -> Task:
        on_chunk = tasks.OnChunk(self._name, method, self._work, self._device)
        arrays = [self._graph.block(each, place) for each in self._arrays]
        ids = self._graph.block(self._ids, [place[self._work.axis]])
        return on_chunk, self._region(place), arrays, edges, ids

    def _region(self, place: Place) -> object:
        return self._graph.region(self._regions[place], place, self._chunks, self._call.lengths)

    @property
    def _segments(self) -> int:
        assert self._groups
        return self._groups.segments

    @property
    def _lines(self) -> list[Place]:
        """The places of the chunks that come first along the axis."""
        return [place for place in self._regions if not place[self._work.axis]]

    def _at(self, line: Place, k: int) -> Place:
        return *line[: self._work.axis], k, *line[self._work.axis + 1 :]

    def _along(self, own: tuple[int, ...]) -> Chunks:
        return *self._chunks[: self._work.axis], own, *self._chunks[self._work.axis + 1 :]
