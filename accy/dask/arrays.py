"""Gives a Dask array for each node of a program."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from accy.dask import tasks
from accy.dask.graph import Chunks, Graph, aligned, as_dask, chunks_of, regions_of
from accy.dask.grid import Grid
from accy.expressions.dtypes import Dtype
from accy.expressions.translation import Number
from accy.program.checks import Check, Offsets
from accy.program.chunks.loads import Load, is_a_slice, is_a_view, key_of
from accy.program.nodes import Field, Input, Node, Permute, Reduce, Scan, storage_of
from accy.runtime.arrays import Array


class DaskArrays:
    def __init__(
        self,
        name: str,
        inputs: Sequence[Array],
        numbers: Sequence[Number],
        checks: Sequence[Check],
        device: str | None,
    ) -> None:
        self._name, self._numbers, self._device = name, numbers, device
        self._inputs: list[Array | da.Array] = [*inputs]
        self._known: dict[Node, da.Array] = {}
        self._results: dict[Node, list[da.Array]] = {}
        for check in checks:
            self._check(check)

    def array_of(self, node: Node) -> da.Array:
        if node not in self._known:
            self._known[node] = self._evaluated(node)
        return self._known[node]

    def _check(self, check: Check) -> None:
        """An array in memory is checked at once, and a Dask array as each chunk is computed."""
        given = storage_of(check.node)
        assert type(given) is Input
        if not isinstance(array := self._inputs[given.slot], da.Array):
            check.enforce(array)
            return
        array = array.rechunk(-1) if isinstance(check.rule, Offsets) else array
        checking = partial(tasks.checked, self._name, check.rule)
        self._inputs[given.slot] = _by_blocks(
            checking, array, array.chunks, array.dtype, check.rule
        )

    def _evaluated(self, node: Node) -> da.Array:
        if type(node) is Input:
            return as_dask("x", self._inputs[node.slot])
        if type(node) is Field:
            (work,) = node.operands
            assert isinstance(work, Scan | Reduce)
            if work not in self._results:
                offsets = work.groups and work.groups.offsets
                edges = self._inputs[offsets.slot] if type(offsets) is Input else None
                grid = Grid(self._name, work, self._numbers, self._device, self.array_of)
                self._results[work] = grid.results(edges)
            return self._results[work][node.position]
        if not is_a_view(node):
            return self._elementwise(node)
        whole = self.array_of(node.operands[-1])
        if type(node) is Permute:
            return whole.transpose(node.axes)
        return whole[key_of(node)] if is_a_slice(node) else _viewed(whole, node)

    def _elementwise(self, node: Node) -> da.Array:
        load, leaves = Load.of([node], self._numbers)
        given = [self.array_of(each.node) for each in leaves]
        chunks = chunks_of(node.shape, leaves, given)
        arrays = [
            aligned(a, chunks, leaf.whole_axis) for leaf, a in zip(leaves, given, strict=True)
        ]
        graph = Graph(self._name, repr(load), self._device, arrays)
        task = partial(tasks.applied, self._name, load, self._device)
        blocks = {
            place: (partial(task, region), [graph.block(each, place) for each in arrays])
            for place, region in regions_of(chunks).items()
        }
        like = arrays[0]._meta if arrays else np.empty(0)
        return graph.array(0, blocks, chunks, meta_from_array(like, len(chunks), node.dtype))


def _viewed(array: da.Array, node: Node) -> da.Array:
    """Each chunk is viewed where it lies, if the node only adds or drops axes that are not cut."""
    if node.dtype.itemsize != array.dtype.itemsize:
        is_split = node.dtype.itemsize < array.dtype.itemsize
        array = array if is_split else array.rechunk({-1: -1})
        chunks = (*array.chunks, (2,)) if is_split else array.chunks[:-1]
        return _by_blocks(partial(tasks.viewed, node.dtype), array, chunks, node.dtype)
    if [n for n in array.shape if n != 1] != [n for n in node.shape if n != 1]:
        return array.reshape(node.shape)
    array = array.rechunk({axis: -1 for axis, extent in enumerate(array.shape) if extent == 1})
    own = (each for each in array.chunks if each != (1,))
    chunks = tuple((1,) if extent == 1 else next(own) for extent in node.shape)
    return _by_blocks(partial(tasks.viewed, node.dtype), array, chunks, node.dtype)


def _by_blocks(
    function: Callable[..., Array], array: da.Array, chunks: Chunks, dtype: Dtype, *facts: object
) -> da.Array:
    """An array with as many chunks, each of which is `function(region, chunk)`."""
    graph = Graph("view", array, chunks, dtype, *map(repr, facts))
    sources = itertools.product(*map(range, array.numblocks))
    blocks = {
        place: (partial(function, region), graph.block(array, source))
        for (place, region), source in zip(regions_of(chunks).items(), sources, strict=True)
    }
    return graph.array(0, blocks, chunks, meta_from_array(array._meta, len(chunks), dtype))
