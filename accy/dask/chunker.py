"""Turns a call of a plain operation on Dask arrays into a graph.

The operation is called on stand-ins of one element, so that it checks the options and chooses the
arithmetic itself. It then hands its scan or its reduction over to this chunker.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from accy.arguments.broadcasting import broadcast_shape
from accy.arguments.call import Call, Chunker
from accy.arguments.placement import DeviceLike
from accy.cpu.probe import CPU
from accy.dask import tasks
from accy.dask.graph import Chunks, Graph, Key, aligned, as_dask
from accy.operations.chunks.work import Work
from accy.operations.framework.arithmetic import Arithmetic
from accy.operations.jobs.lines import Walk, across
from accy.operations.jobs.rows import Rows
from accy.runtime.devices import parse


class Structure(NamedTuple):
    """The segments as the user gave them. The plain operation gets one segment of one row."""

    offsets: Any = None
    ids: Any = None
    segments: int = 0
    mode: str = "raise"


def name_of(device: DeviceLike) -> str | None:
    """For each worker to look up."""
    if device is None:
        return None
    kind, index = parse(device)
    return kind if index is None else f"{kind}:{index}"


class DaskChunker(Chunker):
    def __init__(self, device: DeviceLike, structure: Structure | None = None) -> None:
        self._device, self._structure = name_of(device), structure
        self._known: dict[int, tuple[Any, da.Array]] = {}  # By the stand-in's address.

    def stand_in(self, value: Any, argument: str) -> Any:
        """For an array, or a tuple of them. A number stands for itself."""
        if type(value) is tuple:
            return tuple(self.stand_in(each, argument) for each in value)
        if value is None or isinstance(value, int | float | complex | np.generic):
            return value
        array = as_dask(argument, value)
        small = np.zeros((1,) * array.ndim, array.dtype.newbyteorder("="))
        self._known[small.ctypes.data] = small, array
        return small

    def real(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self.real, value))
        if isinstance(value, np.ndarray) and (value.ndim or value.ctypes.data in self._known):
            return self._known[value.ctypes.data][1]
        return value

    def scan_lines(
        self,
        name: str,
        call: Call,
        arithmetic: Arithmetic,
        arrays: Sequence[Any],
        axis: int,
        walk: Walk,
        starts: Sequence[Any],
        out: None,
    ) -> list[Any]:
        grid = _Grid(self, Work(name, arithmetic, axis, walk), arrays, starts=starts)
        return grid.with_carries([None] * len(grid.chunks[axis]))

    def scan_rows(
        self,
        name: str,
        call: Call,
        arithmetic: Arithmetic,
        rows: Rows,
        grouping: Any,
        walk: Walk,
        out: None,
    ) -> list[Any]:
        grid = _Grid(self, Work(name, arithmetic, rows.axis, walk, grouping.covers), rows.arrays)
        return grid.with_carries(grid.edges())

    def reduce_rows(
        self,
        name: str,
        call: Call,
        arithmetic: Arithmetic,
        rows: Rows,
        grouping: Any,
        out: None,
        fill: Any,
        scalars: Any,
    ) -> list[Any]:
        work = Work(name, arithmetic, rows.axis, None, False, rows.clips_indices, fill, scalars)
        grid = _Grid(self, work, rows.arrays, rows.indices, rows.weights)
        return grid.with_carries(grid.edges()) if grid.ids is None else grid.with_tables()


class _Grid:
    """The chunks of the rows, to which every operand's are aligned, and the graph that grows."""

    def __init__(
        self,
        chunker: DaskChunker,
        work: Work,
        arrays: Sequence[Any],
        indices: Any = None,
        weights: Any = None,
        starts: Sequence[Any] = (),
    ) -> None:
        self._chunker, self._work, axis = chunker, work, work.axis
        self._structure = structure = chunker._structure or Structure()
        arrays, starts = chunker.real(tuple(arrays)), chunker.real(tuple(starts))
        indices, weights = chunker.real((indices, weights))
        self.chunks = _chunks_of(arrays)
        if indices is not None:  # Any chunk of the rows may read any row of x.
            arrays = [each.rechunk({axis: -1}) for each in arrays]
            self.chunks = _along(self.chunks, axis, indices.chunks[0])
        self._arrays = arrays if indices is not None else [aligned(a, self.chunks) for a in arrays]
        self._indices, shape = indices, tuple(map(sum, self.chunks))
        self._bounds = [0, *itertools.accumulate(self.chunks[axis])]

        features = self.chunks[:axis] + self.chunks[axis + 1 :]
        for each in starts:
            _check_start(each.shape, across(shape, axis))
        self._starts, self._weights = [aligned(each, features) for each in starts], None
        if weights is not None:
            blanks = [np.broadcast_to(0, each) for each in (shape, weights.shape)]
            Rows(work.name, Call(CPU), blanks[:1], axis, None, blanks[1])
            own = (self.chunks[axis], *features, *[(1,)] * weights.ndim)[: weights.ndim]
            self._weights = aligned(weights, own)
        self.ids = structure.ids
        if self.ids is not None and self.ids.shape != (shape[axis],):
            raise ValueError(
                f"segment_ids must be 1-D, with an id for each of the {shape[axis]:,} rows of x, "
                f"not of shape {self.ids.shape}; CSR offsets belong in offsets="
            )
        self.ids = aligned(self.ids, (self.chunks[axis],))
        operands = self._arrays, indices, self._weights, self._starts, structure
        self._graph = Graph(work.name, repr(work), chunker._device, operands)

    def edges(self) -> list[Any]:
        """Offsets that are a Dask array go whole to one task, and from there in parts."""
        offsets, cut = self._structure.offsets, partial(tasks.cut, mode=self._structure.mode)
        if not isinstance(offsets, da.Array):
            return cut(offsets, self._bounds)
        whole = self._graph.block(offsets.rechunk(-1), [0])
        parts = self._graph.add("cut", partial(cut, bounds=self._bounds), whole)
        return [self._graph.add("edges", operator.getitem, parts, k) for k in self._steps]

    def with_carries(self, edges: list[Any]) -> list[Any]:
        work, graph, blocks = self._work, self._graph, {}
        steps = self._steps[:: -1 if work.is_reversed else 1]
        is_single = len(work.arithmetic.outputs) == 1
        for line in self._lines:
            extents = (own[k] for own, k in zip(self.chunks, self._at(line, 0), strict=True))
            starts = [graph.block(each, line) for each in self._starts]
            start = graph.add("start", partial(tasks.start, work, tuple(extents)), starts)
            summaries = [
                graph.add("summary", *self._task(Work.summary, line, k, edges[k])) for k in steps
            ]
            carries = graph.prefixes(partial(tasks.joined, work), start, summaries)
            for turn, k in enumerate(steps):
                method = tasks.only_result if is_single else tasks.results
                task: Any = *self._task(method, line, k, edges[k]), carries[turn], not k
                if work.walk and work.arithmetic.float_sums and k != steps[-1]:
                    task += summaries[turn], carries[turn + 1]
                blocks[self._at(line, k)] = task if is_single else graph.add("fields", *task)

        along = None
        if work.walk:
            first, *others = self.chunks[work.axis]
            along = first + work.walk.include_initial, *others
        elif isinstance(edges[0], np.ndarray):
            along = tuple(each.size - 2 for each in edges)
        return self._results(blocks, along, is_single)

    def with_tables(self) -> list[Any]:
        work, graph, blocks = self._work, self._graph, {}
        table = partial(Work.table, segments=self._structure.segments, mode=self._structure.mode)
        for line in self._lines:
            tables = [graph.add("table", *self._task(table, line, k, None)) for k in self._steps]
            whole = graph.reduced(partial(tasks.merged, work), tables)
            finished = partial(tasks.finished, work, self._chunker._device)
            blocks[self._at(line, 0)] = graph.add("fields", finished, whole)
        return self._results(blocks, (self._structure.segments,), is_single=False)

    def _results(self, blocks: dict[Key, Any], along: Any, is_single: bool) -> list[Any]:
        """`along` has the chunks' sizes along the axis. If those are unknown, they are made one."""
        like = next(each._meta for each in self._arrays if isinstance(each, da.Array))
        like = np.empty(0) if self.ids is not None or along is None else like
        chunks, results = (
            _along(self.chunks, self._work.axis, along or (self._structure.segments,)),
            [],
        )
        for field, dtype in enumerate(self._work.arithmetic.outputs):
            own = (
                blocks
                if is_single
                else {p: (operator.getitem, k, field) for p, k in blocks.items()}
            )
            own = (
                own
                if along
                else {self._at(line, 0): self._joined(own, line) for line in self._lines}
            )
            array = self._graph.array(field, own, chunks, meta_from_array(like, len(chunks), dtype))
            results.append(self._chunker.stand_in(array, "the result"))
        return results

    def _joined(self, blocks: dict[Key, Any], line: Key) -> tuple[Any, ...]:
        parts = [self._graph.add("part", *blocks[self._at(line, k)]) for k in self._steps]
        return partial(tasks.concatenated, self._work.axis), parts

    def _task(self, method: Callable[..., Any], line: Key, k: int, edges: Any) -> tuple[Any, ...]:
        graph, on_chunk = (
            self._graph,
            tasks.OnChunk(method, self._work, self._chunker._device, self._bounds[k]),
        )
        arrays = [graph.block(each, self._at(line, k)) for each in self._arrays]
        weights = self._weights
        if weights is not None:
            weights = graph.block(weights, (k, *line, *[0] * weights.ndim)[: weights.ndim])
        indices, ids = (graph.block(each, [k]) for each in (self._indices, self.ids))
        return on_chunk, arrays, edges, indices, weights, ids

    @property
    def _steps(self) -> range:
        return range(len(self._bounds) - 1)

    @property
    def _lines(self) -> list[Key]:
        """The places of the chunks along the other axes."""
        counts = [len(own) for k, own in enumerate(self.chunks) if k != self._work.axis]
        return [*itertools.product(*map(range, counts))]

    def _at(self, line: Key, k: int) -> Key:
        return *line[: self._work.axis], k, *line[self._work.axis :]


def _chunks_of(arrays: Sequence[Any]) -> Chunks:
    """Along each axis, those of the first array that is not broadcast there."""
    shape = broadcast_shape({f"array {k}": each.shape for k, each in enumerate(arrays)})
    return tuple(
        next(a.chunks[k] for a in arrays if a.ndim >= -k and a.shape[k] == shape[k])
        for k in range(-len(shape), 0)
    )


def _along(chunks: Chunks, axis: int, own: tuple[int, ...]) -> Chunks:
    return *chunks[:axis], own, *chunks[axis + 1 :]


def _check_start(own: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if broadcast_shape({"initial": own, "x less its axis": shape}) != shape:
        raise ValueError(
            f"initial has shape {own}, and must broadcast to that of x less its axis, {shape}; "
            "transpose it, or add or drop axes of extent 1"
        )
