"""Builds Dask's graph of tasks, with trees whose shape alone decides the order of combining."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from accy.arguments import exact
from accy.arguments.libraries import library_of

Key = tuple[Any, ...]
Chunks = tuple[tuple[int, ...], ...]

_FAN_IN = 4


class Graph:
    def __init__(self, name: str, *facts: Any) -> None:
        """The facts must tell it apart from any other graph of that name."""
        # Dask's dashboard groups tasks by the words of their keys, up to the first underscore.
        self._name, self._token = f"accy-{name}".replace("_", "-"), tokenize(*facts)
        self._tasks: dict[Key, Any] = {}
        self._inputs: dict[str, da.Array] = {}

    def add(self, kind: str, function: Callable[..., Any], *arguments: Any) -> Key:
        key = f"{self._name}-{kind}-{self._token}", len(self._tasks)
        self._tasks[key] = function, *arguments
        return key

    def block(self, array: Any, place: Sequence[int]) -> Any:
        """The key of a chunk of an array, which broadcasts. Anything else stands for itself."""
        if not isinstance(array, da.Array):
            return array
        self._inputs[array.name] = array
        pairs = zip(place[len(place) - array.ndim :], array.numblocks, strict=True)
        return array.name, *(k if count > 1 else 0 for k, count in pairs)

    def reduced(self, function: Callable[..., Any], keys: list[Key]) -> Key:
        """The function takes a list of neighbours."""
        while len(keys) > 1:
            starts = range(0, len(keys), _FAN_IN)
            keys = [self.add("merge", function, keys[k : k + _FAN_IN]) for k in starts]
        return keys[0]

    def prefixes(self, function: Callable[..., Any], start: Key, keys: list[Key]) -> list[Key]:
        """The exclusive scan of the keys, from `start`. `function` folds a list from the right.

        All prefixes are summed from the subtrees of one binary tree, as in a Fenwick tree. Two
        neighbours then differ in one leaf and not in their order of adding, so a sum of weights
        never falls.
        """
        totals: dict[int, Key] = {}  # Of the largest subtree that ends before each key.
        found = [start]
        for end in range(1, len(keys)):
            height = (end & -end).bit_length() - 1
            halves = [totals[end - (1 << level)] for level in reversed(range(height))]
            last = keys[end - 1]
            totals[end] = self.add("join", function, [*halves, last]) if halves else last
            ends = (end >> level << level for level in reversed(range(end.bit_length())))
            subtrees = [totals[each] for each in dict.fromkeys(ends)]
            found.append(self.add("join", function, [start, *subtrees]))
        return found

    def array(self, field: int, blocks: dict[Key, Any], chunks: Chunks, meta: Any) -> da.Array:
        """The array whose chunks are these tasks' results."""
        name = f"{self._name}{field or ''}-{self._token}"
        shared = HighLevelGraph.from_collections(
            f"{name}-parts", {**self._tasks}, [*self._inputs.values()]
        )
        own = {(name, *place): task for place, task in blocks.items()}
        layers = {**shared.layers, name: own}
        dependencies = {**shared.dependencies, name: {*shared.layers}}
        return da.Array(HighLevelGraph(layers, dependencies), name, chunks, meta=meta)


def as_dask(argument: str, value: Any) -> da.Array:
    """Any other array is one chunk."""
    if isinstance(value, list | tuple) or library_of(value):  # Dask would round these, or fail.
        value = exact.read(value, argument)
    array = value if isinstance(value, da.Array) else da.from_array(value, chunks=-1)
    if any(map(math.isnan, array.shape)):
        raise ValueError(
            f"the sizes of the chunks of {argument} are unknown; call "
            f"{argument}.compute_chunk_sizes() first"
        )
    return array


def aligned(array: Any, chunks: Chunks) -> Any:
    """An array that broadcasts against these chunks' shape, with its chunks where they are."""
    if not isinstance(array, da.Array) or not array.ndim:
        return array
    pairs = zip(array.shape, chunks[len(chunks) - array.ndim :], strict=True)
    return array.rechunk(tuple(own if sum(own) == extent else (extent,) for extent, own in pairs))
