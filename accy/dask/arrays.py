"""Gives a Dask array for each node of a program."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import dask.array as da
import numpy as np

from accy.dask import tasks
from accy.dask.call import Call
from accy.dask.graph import (
    Chunks,
    Graph,
    aligned,
    as_dask,
    as_unknown,
    chunks_of,
    meta_like,
    rechunked,
    regions_of,
    with_stand_ins,
)
from accy.dask.grid import Grid
from accy.expressions.dtypes import Dtype
from accy.program.checks import Check, Offsets, Rule
from accy.program.chunks.loads import (
    Load,
    counted_by,
    is_a_slice,
    is_a_spread_in_order,
    is_a_view,
    key_of,
    on_host,
    takes_slices,
)
from accy.program.chunks.orders import FromOrder, without_order
from accy.program.nodes import Field, Gather, Input, Node, Permute, Reduce, Scan, storage_of
from accy.runtime.arrays import Array, HostArray


class DaskArrays:
    def __init__(self, call: Call, inputs: Sequence[Array], checks: Sequence[Check]) -> None:
        self._call = call
        self._inputs: list[Array | da.Array] = [*inputs]
        self._known: dict[Node, da.Array] = {}
        self._results: dict[Node, list[da.Array]] = {}
        later = []
        for check in checks:
            if type(given := storage_of(check.node)) is Input:
                self._check_input(given.slot, check)
            else:
                later.append(check)
        self._checked = [self._checking(self._array_of(each.node), each.rule) for each in later]

    def result(self, node: Node) -> da.Array:
        """No result reads a check on computed values, so each chunk is made to wait for those."""
        array = self._array_of(node)
        if not self._checked:
            return array
        graph = Graph("checked", array, self._checked)
        keys = [
            graph.add("check", len, [graph.block(each, place)])
            for each in self._checked
            for place in regions_of(each.chunks)
        ]
        passed = graph.reduced(len, keys)
        blocks = {
            place: (tasks.once_checked, passed, graph.block(array, place))
            for place in regions_of(array.chunks)
        }
        return graph.array(0, blocks, array.chunks, array._meta)

    def _check_input(self, slot: int, check: Check) -> None:
        """An array in memory is checked at once, and a Dask array as each chunk is computed."""
        if isinstance(array := self._inputs[slot], da.Array):
            array = array.rechunk(-1) if isinstance(check.rule, Offsets) else array
            self._inputs[slot] = self._checking(array, check.rule)
        else:
            check.enforce(array)

    def _checking(self, array: da.Array, rule: Rule) -> da.Array:
        checking = partial(tasks.checked, self._call.name, rule)
        return self._by_blocks(checking, array, array.chunks, array.dtype, rule)

    def _array_of(self, node: Node) -> da.Array:
        if node not in self._known:
            self._known[node] = self._evaluated(node)
        return self._known[node]

    def _evaluated(self, node: Node) -> da.Array:
        if type(node) is Input and isinstance(given := self._inputs[node.slot], da.Array):
            return given
        if type(node) is Input or type(node) is FromOrder:
            return as_dask("x", self._in_memory(node))
        if type(node) is Field and not is_a_spread_in_order(node.operands[0]):
            return self._results_of(node.operands[0])[node.position]
        if is_a_view(node):
            whole = self._array_of(node.operands[-1])
            if type(node) is Permute:
                return whole.transpose(node.axes)
            return whole[key_of(node)] if is_a_slice(node) else self._viewed(whole, node)
        if type(node) is Gather and not self._is_gathered_by_chunks(node):
            return self._rearranged(node)
        return self._elementwise(node)

    def _in_memory(self, node: Node) -> HostArray:
        if type(node) is FromOrder:
            return node.function(*map(self._in_memory, node.operands))
        assert type(node) is Input
        return on_host(self._inputs[node.slot])

    def _results_of(self, work: Node) -> list[da.Array]:
        if work in self._results:
            return self._results[work]
        if rewritten := without_order(work):
            return [*map(self._array_of, rewritten)]
        if not isinstance(work, Scan | Reduce):
            raise NotImplementedError(
                "this call needs a sort or a search, which cannot be done in chunks; compute the "
                "arrays, and call the function of this name in accy itself"
            )
        offsets, edges = work.groups and work.groups.offsets, None
        if offsets:
            edges = (
                self._inputs[offsets.slot] if type(offsets) is Input else self._array_of(offsets)
            )
        grid = Grid(self._call, work, self._array_of, self._is_gathered_by_chunks)
        return self._results.setdefault(work, grid.results(edges))

    def _is_gathered_by_chunks(self, node: Gather) -> bool:
        """If so, each chunk is given the whole array. Dask itself shifts and reorders rows."""
        index, array = storage_of(node.operands[0]), node.operands[1]
        if node.treatment != "in range" or not takes_slices(node) or node.shape != array.shape:
            return True
        is_an_order = type(index) is FromOrder or (
            type(index) is Input and not isinstance(self._inputs[index.slot], da.Array)
        )
        is_a_shift = (taken := counted_by(node)) is not None and taken.step == 1
        return not (is_an_order or is_a_shift) or self._array_of(array).numblocks[node.axis] == 1

    def _rearranged(self, node: Gather) -> da.Array:
        """An index that is out of range may read any row, so a shift can be a rotation."""
        index, array = node.operands[0], self._array_of(node.operands[1])
        if taken := counted_by(node):
            moved = np.roll(as_unknown(array), -taken.start, node.axis)
        else:
            places = self._in_memory(storage_of(index)).astype(np.int64).clip(0, index.size - 1)
            moved = as_unknown(array)[*[slice(None)] * node.axis, places]
        return aligned(with_stand_ins(moved), array.chunks)

    def _elementwise(self, node: Node) -> da.Array:
        call = self._call
        load, leaves = Load.of([node], call.numbers, self._is_gathered_by_chunks)
        given = [self._array_of(each.node) for each in leaves]
        chunks = chunks_of(node.shape, leaves, given, call.chunks)
        arrays = [
            aligned(a, chunks, leaf.whole_axis) for leaf, a in zip(leaves, given, strict=True)
        ]
        graph = Graph(call.name, repr(load), call.device, arrays, chunks, call.lengths)
        task = partial(tasks.applied, call.name, load, call.device)
        blocks = {
            place: (
                task,
                graph.region(region, place, chunks, call.lengths),
                [graph.block(each, place) for each in arrays],
            )
            for place, region in regions_of(chunks).items()
        }
        like = arrays[0] if arrays else None
        return graph.array(0, blocks, chunks, meta_like(like, len(chunks), node.dtype))

    def _viewed(self, array: da.Array, node: Node) -> da.Array:
        """Each chunk is viewed where it lies, if the node only adds or drops uncut axes."""
        viewing = partial(tasks.viewed, node.dtype)
        if node.dtype.itemsize != array.dtype.itemsize:
            is_split = node.dtype.itemsize < array.dtype.itemsize
            array = array if is_split else rechunked(array, {-1: array.shape[-1:]})
            chunks = (*array.chunks, (2,)) if is_split else array.chunks[:-1]
            return self._by_blocks(viewing, array, chunks, node.dtype)
        if [n for n in array.shape if n != 1] != [n for n in node.shape if n != 1]:
            return array.reshape(node.shape)
        array = rechunked(array, {axis: (1,) for axis, n in enumerate(array.shape) if n == 1})
        own = (each for each in array.chunks if each != (1,))
        chunks = tuple((1,) if extent == 1 else next(own) for extent in node.shape)
        return self._by_blocks(viewing, array, chunks, node.dtype)

    def _by_blocks(
        self,
        function: Callable[..., Array],
        array: da.Array,
        chunks: Chunks,
        dtype: Dtype,
        *facts: object,
    ) -> da.Array:
        """An array with as many chunks, each of which is `function(region, chunk)`."""
        lengths = self._call.lengths
        graph = Graph("view", array, chunks, dtype, lengths, *map(repr, facts))
        sources = itertools.product(*map(range, array.numblocks))
        blocks = {
            place: (
                function,
                graph.region(region, place, chunks, lengths),
                graph.block(array, source),
            )
            for (place, region), source in zip(regions_of(chunks).items(), sources, strict=True)
        }
        return graph.array(0, blocks, chunks, meta_like(array, len(chunks), dtype))
