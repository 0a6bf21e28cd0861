"""Passes host arrays that a device cannot take at once through it, a chunk at a time."""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from accy.arguments import tensors
from accy.arguments.call import Call, Chunker
from accy.arguments.ids import Ids
from accy.arguments.offsets import Grouping, decreases
from accy.arguments.out import Out
from accy.arguments.placement import named_device
from accy.errors import TooLarge
from accy.expressions.casts import castable
from accy.model.device import Device, Gpu
from accy.operations.chunks.interrupts import run_to_its_end
from accy.operations.chunks.work import Chunk, Summary, Surroundings, Work, edges_of
from accy.operations.framework.arithmetic import Arithmetic
from accy.operations.jobs.lines import Walk, result_shape
from accy.operations.jobs.rows import Rows
from accy.runtime.execution import decide, is_inspected

P = ParamSpec("P")
R = TypeVar("R")

CHUNK_BYTES = 2**25  # Of a chunk's widest array. More would be no faster, and take more memory.

Block = tuple[slice, ...]  # Of the axes other than the one that the rows lie along.
Window = tuple[range, range]  # A chunk's rows, and the segments that end in it.


def streams(function: Callable[P, R]) -> Callable[P, R]:
    """If an operation's arrays are past a fixed limit, it is called again, to work in chunks."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except TooLarge as error:
            refusal = error.with_traceback(None)  # Its frames may hold arrays on the device.
        kwargs["device"] = Streamer(named_device(kwargs.get("device")), refusal)
        return function(*args, **kwargs)

    return call


class Streamer(Chunker):
    def __init__(self, device: Device, refusal: TooLarge) -> None:
        self._device, self._refusal = device, refusal

    def check_on_host(self, gpu: Gpu | None) -> None:
        if gpu is not None:
            raise self._refusal

    def scan_lines(
        self,
        name: str,
        call: Call,
        arithmetic: Arithmetic,
        arrays: Sequence[Any],
        axis: int | None,
        walk: Walk,
        starts: Sequence[Any],
        out: Out | None,
    ) -> list[Any]:
        if axis is None:
            arrays = [each.reshape(-1) for each in arrays]
        arrays = np.broadcast_arrays(*arrays)
        shape = result_shape(arrays[0].shape, axis, walk.include_initial)
        work = Work(name, arithmetic, axis or 0, walk)
        stream = _Stream(self._device, call, work, arrays, shape, out, starts)
        return stream.run(stream.by_rows())

    def scan_rows(
        self,
        name: str,
        call: Call,
        arithmetic: Arithmetic,
        rows: Rows,
        grouping: Grouping,
        walk: Walk,
        out: Out | None,
    ) -> list[Any]:
        work = Work(name, arithmetic, rows.axis, walk, grouping.covers)
        stream = _Stream(self._device, call, work, rows.arrays, rows.shape(rows.count), out)
        return stream.run(stream.by_offsets(grouping, rows))

    def reduce_rows(
        self,
        name: str,
        call: Call,
        arithmetic: Arithmetic,
        rows: Rows,
        grouping: Grouping | Ids,
        out: Out | None,
        fill: Any,
        scalars: Any,
    ) -> list[Any]:
        work = Work(name, arithmetic, rows.axis, None, False, rows.clips_indices, fill, scalars)
        stream = _Stream(self._device, call, work, rows.arrays, rows.shape(grouping.segments), out)
        if isinstance(grouping, Ids):
            return stream.run(stream.by_ids(grouping.array, rows))
        if grouping.order is None:
            return stream.run(stream.by_offsets(grouping, rows))
        ids, counts = np.full(rows.count, -1), np.diff(grouping.offsets.astype(np.int64))
        ids[grouping.order[: counts.sum()]] = np.arange(counts.size).repeat(counts)
        return stream.run(stream.by_ids(ids, rows))


# Where in the results some values go: a block, and places along the axis.
Written = Iterator[tuple[Block, Any, list[Any]]]


class _Stream:
    def __init__(
        self,
        device: Device,
        call: Call,
        work: Work,
        arrays: Sequence[NDArray[Any]],
        shape: tuple[int, ...],  # Of the results.
        out: Out | None,
        starts: Sequence[Any] = (),
    ) -> None:
        self._work, self._arrays, self._shape, self._out = work, arrays, shape, out
        self._call = replace(call, device=device, chunker=None, from_host=True, chunks=1)
        self._axis, self._others = work.axis, list[Any]()
        self._features = shape[: work.axis] + shape[work.axis + 1 :]
        self._starts = [np.broadcast_to(each, self._features) for each in starts]

        arithmetic, most = work.arithmetic, CHUNK_BYTES
        if isinstance(device, Gpu):
            most = min(most, device.limits.buffer_bytes // 4, device.memory_bytes // 64)
        widths = (each.itemsize for each in (*arithmetic.sources, *arithmetic.outputs))
        widest = max(8, arithmetic.operator.nbytes << arithmetic.by_parts, *widths)
        self._elements = max(most // widest, 1)

    def run(self, parts: Written) -> list[Any]:
        """Everything is checked before the first part is made, and so before any is written."""
        decide(lambda: True, assumed=True)  # The call is not one to repeat from its jobs.
        dtypes, out = self._work.arithmetic.outputs, self._out
        if is_inspected():
            next(parts, None)  # The first chunk stands for all.
            return [np.broadcast_to(np.zeros((), each), self._shape) for each in dtypes]
        first = [*itertools.islice(parts, 1)]
        is_direct = out is not None and not self._would_overwrite_input(out.array)
        results = [out.array] if out and is_direct else [np.empty(self._shape, d) for d in dtypes]

        @np.errstate(all="ignore")
        def write() -> None:
            for block, places, values in itertools.chain(first, parts):
                first.clear()
                for result, each in zip(results, values, strict=True):
                    result[self._at(block, places)] = castable(each, result.dtype)
            if out and not is_direct:
                np.copyto(out.array, castable(results[0], out.array.dtype), casting="unsafe")

        if out and tensors.is_tensor(out.given):
            tensors.mark_written(out.given)
        if any(np.may_share_memory(results[0], each) for each in self._arrays):
            run_to_its_end(write)  # Part of the way through, the input would be lost.
        else:
            write()
        return [out.given] if out else results

    def by_rows(self) -> Written:
        length = self._arrays[0].shape[self._axis]
        blocks, height = self._cut(length)
        windows = [(rows, range(0)) for rows in _ranges(length, height)]
        yield from self._with_carries(blocks, windows, None, None)

    def by_offsets(self, grouping: Grouping, rows: Rows) -> Written:
        offsets, self._others = grouping.offsets, [*grouping[:2], rows.indices, rows.weights]
        _run_checks(rows, grouping)
        if not (grouping.ordered or self._work.walk) and decreases(offsets, rows.count):
            raise TooLarge(
                f"x is too large for {self._call.device} at once, and offsets that decrease cannot "
                "be taken in chunks; use device='cpu' with no out="
            )
        blocks, height = self._cut(rows.count + grouping.segments)
        windows = [*_along_the_merge_path(offsets, rows.count, height)]
        yield from self._with_carries(blocks, windows, grouping, rows)

    def by_ids(self, ids: NDArray[Any], rows: Rows) -> Written:
        """A table that is past the limits is made in bands, each from a pass over all the rows."""
        work, segments = self._work, self._shape[self._axis]
        self._others = [ids, rows.indices, rows.weights]
        _run_checks(rows, None)
        blocks, height = self._cut(max(rows.count, segments))
        bands, spans = _ranges(segments, height), _ranges(rows.count, height)
        call = self._for(len(blocks) * len(bands) * len(spans))
        for block, band in itertools.product(blocks, bands):
            chunk_of, table = self._reader(block, rows), None
            for span in spans:
                own = ids[_slice(span)].astype(np.int64) - band.start
                chunk = work.placed(call, chunk_of(span, None)._replace(ids=own))
                part = work.table(call, chunk, len(band), "drop")
                if is_inspected():
                    return
                table = work.merged(table, part) if table else part
            assert table
            yield block, _slice(band), work.finished(call.part(last=True), table)

    def _with_carries(
        self, blocks: list[Block], windows: list[Window], grouping: Any, rows: Rows | None
    ) -> Written:
        work, call = self._work, self._for(len(blocks) * len(windows))
        order, is_longer = (
            grouping and grouping.order,
            bool(work.walk and work.walk.include_initial),
        )
        for block in blocks:
            chunk_of, carry = self._reader(block, rows), Summary()
            if self._starts and not is_inspected():
                shape = self._arrays[0][self._at(block, slice(0))].shape
                carry = work.start([each[block] for each in self._starts], shape)
            for k, (span, ending) in enumerate(windows[:: -1 if work.is_reversed else 1]):
                places = _slice(span) if order is None else order[_slice(span)]
                edges = grouping and edges_of(grouping.offsets, span, ending)
                chunk = work.placed(call, chunk_of(span, places)._replace(edges=edges))
                # The summary comes first, as the result may be written over the chunk.
                summary = work.summary(call, chunk) if k + 1 < len(windows) else Summary()
                if is_inspected():  # It has been planned, and has no values.
                    summary = Summary()
                if is_longer:
                    places = slice(span.start + bool(k), span.stop + 1)
                around = Surroundings(carry, not k, summary, work.joined(carry, summary))
                values = work.result(call, chunk, around)
                yield block, places if work.walk else _slice(ending), values
                carry = around.next_carry

    def _reader(self, block: Block, rows: Rows | None) -> Callable[[range, Any], Chunk]:
        arrays = [each[self._at(block, slice(None))] for each in self._arrays]
        indices, weights = (rows.indices, rows.weights) if rows else (None, None)
        is_gathered_there = indices is not None and arrays[0].size <= self._elements
        if is_gathered_there:
            arrays = [*map(self._call.place, arrays)]

        def chunk_of(span: range, places: Any) -> Chunk:
            places, first = _slice(span) if places is None else places, span.start
            own = None
            if weights is not None:  # An axis of one may be spare, or be all that the rows have.
                cuts = zip(block, weights.shape[1:], strict=False)
                own = weights[places, *(cut if extent > 1 else slice(None) for cut, extent in cuts)]
            if is_gathered_there:
                return Chunk(arrays, first, indices=indices[places], weights=own)  # type: ignore[index]
            if indices is not None:
                places, last = indices[places], arrays[0].shape[self._axis] - 1
                if self._work.clips_indices:
                    places = places.clip(0, min(last, np.iinfo(places.dtype).max))
            at = (*[slice(None)] * self._axis, places)
            return Chunk([each[at] for each in arrays], first, weights=own)

        return chunk_of

    def _cut(self, length: int) -> tuple[list[Block], int]:
        """Blocks of the other axes, and a chunk's extent along the axis. Later axes stay whole."""
        extents, room, steps = [*self._features], self._elements, list[int]()
        extents.insert(self._axis, length)
        for extent in reversed(extents):
            steps.insert(0, max(min(extent, room), 1))
            room //= steps[0]
        height = steps.pop(self._axis)
        cuts = (map(_slice, _ranges(*each)) for each in zip(self._features, steps, strict=True))
        return [*itertools.product(*cuts)] * bool(math.prod(self._features)), height

    def _for(self, chunks: int) -> Call:
        return replace(self._call, chunks=max(chunks, 1))

    def _at(self, block: Block, places: Any) -> tuple[Any, ...]:
        return *block[: self._axis], places, *block[self._axis :]

    def _would_overwrite_input(self, out: NDArray[Any]) -> bool:
        """A scan in place does not, as it has read each chunk before it writes there."""
        same = [a for a in self._arrays if self._work.walk and _place_of(a) == _place_of(out)]
        read = [a for a in (*self._arrays, *self._starts, *self._others) if a is not None]
        return any(np.may_share_memory(out, a) for a in read if not any(a is s for s in same))


def _place_of(array: NDArray[Any]) -> tuple[Any, ...]:
    return array.ctypes.data, array.shape, array.strides, array.itemsize


def _run_checks(rows: Rows, grouping: Grouping | None) -> None:
    operands = {"indices": rows.indices, "offsets": grouping and grouping.offsets}
    for name, check in [*(grouping.checks if grouping else ()), *rows.checks] * (
        not is_inspected()
    ):
        decide(functools.partial(check, operands[name]))


def _along_the_merge_path(offsets: NDArray[Any], rows: int, height: int) -> Iterator[Window]:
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


def _slice(span: range) -> slice:
    return slice(span.start, span.stop)
