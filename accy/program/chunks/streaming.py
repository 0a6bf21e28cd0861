"""Runs a program on host arrays that a device cannot take at once, a chunk at a time.

Every array stays on the host. Scans, segment reductions, spreads and elementwise work pass
through the device in chunks. Any other work runs whole.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from accy.cpu.probe import CPU
from accy.expressions.casts import castable
from accy.expressions.dtypes import part_of
from accy.model.device import Device, Gpu
from accy.primitives.primitive import MAX_LENGTH
from accy.program import building
from accy.program.chunks.interrupts import run_to_its_end
from accy.program.chunks.loads import (
    Load,
    Region,
    is_a_slice,
    is_a_spread_in_order,
    is_a_view,
    key_of,
    on_host,
)
from accy.program.chunks.orders import FromOrder, is_a_permutation, without_order
from accy.program.chunks.parts import is_gathered_on_device, part_for
from accy.program.chunks.stream import Stream, chunk_elements, cut
from accy.program.chunks.work import is_chunkable
from accy.program.nodes import (
    Field,
    Input,
    Node,
    Pair,
    Permute,
    Reduce,
    Reinterpret,
    Scan,
    Spread,
    Work,
    in_order,
    storage_of,
)
from accy.program.passes import Pass
from accy.program.program import Program
from accy.program.running import Site, Task
from accy.program.steps import Numbers
from accy.runtime.arrays import Array, HostArray, reinterpreted
from accy.runtime.launching import cast_into

_LARGEST_COPY = 2**28  # In bytes, on the CPU.


def is_past_limits(program: Program) -> bool:
    """Whether fixed limits alone say that a GPU needs it in chunks, and it can be had so."""
    device = program.request.device
    if not (isinstance(device, Gpu) and _has_chunkable_work(program)):
        return False
    large = [each for each in program.passes if _is_too_large(each, device)]
    return bool(large) and all(_splits(work) for each in large for work in each.works)


def may_need_a_large_copy(program: Program) -> bool:
    """Whether it is on the CPU, and has an `out` that is worth streaming to if it is indirect."""
    request = program.request
    is_large = sum(map(building.nbytes, program.results)) > _LARGEST_COPY
    on_cpu = not isinstance(request.device, Gpu)
    works = (work for each in program.passes for work in each.works)
    return on_cpu and is_large and len(request.outs) == 1 and any(map(is_chunkable, works))


def needs_a_copy(program: Program, inputs: Sequence[Array]) -> bool:
    """Whether the CPU's kernel could not write straight to `out`."""
    out = np.asarray(inputs[slot := program.request.outs[0].slot])
    others = (a for k, a in enumerate(inputs) if k != slot and isinstance(a, np.ndarray))
    is_direct = out.flags.carray and out.dtype == program.results[0].dtype
    return not is_direct or any(np.may_share_memory(out, each) for each in others)


def _has_chunkable_work(program: Program) -> bool:
    return any(_splits(work) for each in program.passes for work in each.works)


def _splits(work: Work) -> bool:
    return is_chunkable(work) or type(work) is Spread or is_a_permutation(work)


def _is_too_large(made: Pass, gpu: Gpu) -> bool:
    sizes = [*map(building.nbytes, {*made.sources.values(), *made.outputs})]
    lengths = (each.size for each in (*made.sources.values(), *made.outputs))
    if max(made.primitive.size(made.primitive.derive(made.sizes)), *lengths) > MAX_LENGTH:
        return True
    # The other half of the memory is for scratch, as in a sort of the ids, and for the driver.
    return max(sizes) > gpu.limits.buffer_bytes or sum(sizes) > gpu.memory_bytes // 2


class Streamed:
    """One run of a program."""

    def __init__(self, program: Program, inputs: Sequence[Array], numbers: Numbers) -> None:
        self._program, self._inputs, self._numbers = program, inputs, numbers.values
        self._site = Site(program.request.device, True, program.request.schedule)
        self._known: dict[Node, HostArray] = {}

    def run(self) -> list[Array]:
        """Everything is checked before anything is written."""
        request = self._program.request
        for check in request.checks:
            check.enforce(self.array_of(check.node))
        outs = [np.asarray(self._inputs[each.slot]) for each in request.outs]
        if len(outs) == 1 and self._streamed_into(outs[0], self._program.results[0]):
            return [*outs]
        results = [*map(self.array_of, self._program.results)]
        return [*map(cast_into, outs, results)] if outs else [*results]

    def first_task(self) -> tuple[Task, Site, int]:
        """That of the first chunk of the first work that is cut up, and how many chunks it has.

        If no scan or reduction is cut up, it is that of the first result's own arithmetic.
        """
        # The device may only be planned for, so the CPU works out what that chunk reads.
        site, self._site = self._site, Site(CPU)
        (result, *_) = results = self._program.results
        streams = (self._stream(each, site) for each in in_order(results) if is_chunkable(each))
        if stream := next((each for each in streams if each.chunks > 1), None):
            return stream.first_task(), site, stream.chunks
        chunks, blocks = self._blocks_of(building.copy(result, result.shape), site.device)
        return next(blocks)[1], site, chunks

    def array_of(self, node: Node) -> HostArray:
        if node not in self._known:
            self._known[node] = self._evaluated(node)
        return self._known[node]

    def _evaluated(self, node: Node) -> HostArray:
        if type(node) is Input:
            return on_host(self._inputs[node.slot])
        if type(node) is FromOrder:
            return node.function(*map(self.array_of, node.operands))
        if is_a_view(node):
            whole = self.array_of(node.operands[-1])
            if type(node) is Permute:
                return whole.transpose(node.axes)
            if is_a_slice(node):
                return whole[key_of(node)]
            return np.asarray(reinterpreted(whole, *node.layout))
        if type(node) is not Field or is_a_spread_in_order(node.operands[0]):
            return self._by_blocks(node)
        (work,) = node.operands
        assert isinstance(work, Work)
        if not is_chunkable(work) and (rewritten := without_order(work)):
            return self.array_of(rewritten[node.position])
        fields = [each for each in in_order(self._roots) if each.operands == (work,)]
        results = self._in_chunks(work) if is_chunkable(work) else self._whole(work)
        self._known |= {each: results[each.position] for each in fields if type(each) is Field}
        return results[node.position]

    @property
    def _roots(self) -> list[Node]:
        return [*self._program.results, *(each.node for each in self._program.request.checks)]

    def _by_blocks(self, node: Node) -> HostArray:
        result = np.empty(*node.layout)
        for region, task in self._blocks_of(node, self._site.device)[1]:
            key = tuple(slice(each.start, each.stop) for each in region)
            result[key] = np.asarray(task.run(self._site)[0])
        return result

    def _blocks_of(self, node: Node, device: Device) -> tuple[int, Iterator[tuple[Region, Task]]]:
        """How many there are, and each with the task that gives it."""
        fits = partial(is_gathered_on_device, chunk_elements(device, node.dtype.itemsize))
        load, leaves = Load.of([node], self._numbers, fits)
        widest = max(each.dtype.itemsize for each in (node, *(leaf.node for leaf in leaves)))
        regions = [*itertools.product(*cut(node.shape, chunk_elements(device, widest)))]

        def task_for(region: Region) -> Task:
            task = Task(self._numbers)
            parts = [part_for(each, region, self.array_of) for each in leaves]
            task.results = load.on(task, parts, region)
            return task

        return len(regions), ((each, task_for(each)) for each in regions)

    def _in_chunks(self, work: Node) -> list[HostArray]:
        assert isinstance(work, Work)
        results = [np.empty(*each) for each in work.layouts]
        self._write(self._stream(work, self._site), results)
        return results

    def _whole(self, work: Work) -> list[HostArray]:
        """With the results of any earlier work as its inputs."""
        task, made = Task(self._numbers), dict[Node, Node]()

        def remade(value: object) -> object:
            if isinstance(value, Node):
                return made[value]
            if not isinstance(value, tuple) or not any(isinstance(v, Node | tuple) for v in value):
                return value
            items = map(remade, value)
            return getattr(type(value), "_make", tuple)(items)

        for node in in_order([work], lambda each: type(each) is Field):
            if type(node) is Field or type(node) is Input:
                made[node] = task.input(self.array_of(node))
            else:
                names = (each.name for each in dataclasses.fields(node) if each.init)
                kind: Callable[..., Node] = type(node)
                made[node] = kind(*(remade(getattr(node, name)) for name in names))
        task.results = [Field(*each, (made[work],), k) for k, each in enumerate(work.layouts)]
        return [*map(np.asarray, task.run(self._site))]

    def _stream(self, work: Node, site: Site) -> Stream:
        assert isinstance(work, Scan | Reduce)
        return Stream(work, self._numbers, site, self.array_of)

    def _streamed_into(self, out: HostArray, result: Node) -> bool:
        """Writes each chunk of a scan's or a reduction's result as it comes, if it safely can."""
        fields, targets = [result], [out]
        if type(result) is Reinterpret and out.dtype == result.dtype:
            fields, targets = [*result.operands], [out[..., None].view(part_of(out.dtype))]
        elif type(result) is Pair and out.dtype.kind == "c":
            fields, targets = [*result.operands], [out.real, out.imag]
        works = {each.operands[0] if type(each) is Field else storage_of(each) for each in fields}
        work = works.pop()
        if works or not (is_chunkable(work) and isinstance(work, Work)):
            return False
        if [getattr(each, "position", None) for each in fields] != [*range(len(work.layouts))]:
            return False
        stream = self._stream(work, self._site)
        # A scan in place has read each chunk before it writes there.
        places = {*map(_place_of, targets)} if type(work) is Scan else set()
        shared = [a for a in stream.arrays if np.may_share_memory(out, a)]
        if any(_place_of(a) not in places or not stream.reads_in_place(a) for a in shared):
            return False
        if shared:  # Part of the way through, the input would be lost.
            run_to_its_end(lambda: self._write(stream, targets))
        else:
            self._write(stream, targets)
        return True

    @np.errstate(all="ignore")
    def _write(self, stream: Stream, targets: Sequence[HostArray]) -> None:
        for key, values in stream.parts() if math.prod(targets[0].shape) else ():
            for target, each in zip(targets, values, strict=True):
                target[key] = castable(np.asarray(each), target.dtype)


def _place_of(array: HostArray) -> tuple[object, ...]:
    return array.ctypes.data, array.shape, array.strides, array.itemsize
