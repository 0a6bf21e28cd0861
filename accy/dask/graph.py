"""Builds Dask's graph of tasks, with trees whose shape alone decides the order of combining."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise, product, starmap

import dask.array as da
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from accy.arguments import exact
from accy.arguments.libraries import library_of
from accy.program.chunks.loads import Leaf, Region
from accy.runtime.launching import Shape

Key = tuple[str | int, ...]
Place = tuple[int, ...]  # Of a chunk, among those of its array.
Task = tuple[object, ...]  # A function and its arguments, or a key.
Chunks = tuple[tuple[int, ...], ...]

_FAN_IN = 4


class Graph:
    def __init__(self, name: str, *facts: object) -> None:
        """The facts must tell it apart from any other graph of that name."""
        # Dask's dashboard groups tasks by the words of their keys, up to the first underscore.
        self._name, self._token = f"accy-{name}".replace("_", "-"), tokenize(*facts)
        self._tasks: dict[Key, Task] = {}
        self._inputs: dict[str, da.Array] = {}

    def add(self, kind: str, *task: object) -> Key:
        key = f"{self._name}-{kind}-{self._token}", len(self._tasks)
        self._tasks[key] = task
        return key

    def block(self, array: object, place: Sequence[int]) -> object:
        """The key of a chunk of an array, which broadcasts. Anything else stands for itself."""
        if not isinstance(array, da.Array):
            return array
        self._inputs[array.name] = array
        pairs = zip(place[len(place) - array.ndim :], array.numblocks, strict=True)
        return array.name, *(k if count > 1 else 0 for k, count in pairs)

    def reduced(self, function: Callable[..., object], keys: list[Key]) -> Key:
        """The function takes a list of neighbours."""
        while len(keys) > 1:
            starts = range(0, len(keys), _FAN_IN)
            keys = [self.add("merge", function, keys[k : k + _FAN_IN]) for k in starts]
        return keys[0]

    def prefixes(self, function: Callable[..., object], start: Key, keys: list[Key]) -> list[Key]:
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

    def array(
        self, field: int, blocks: Mapping[Place, Task], chunks: Chunks, meta: object
    ) -> da.Array:
        """The array whose chunks are these tasks' results."""
        name = f"{self._name}{field or ''}-{self._token}"
        shared = HighLevelGraph.from_collections(
            f"{name}-parts", {**self._tasks}, [*self._inputs.values()]
        )
        own = {(name, *place): task for place, task in blocks.items()}
        layers = {**shared.layers, name: own}
        dependencies = {**shared.dependencies, name: {*shared.layers}}
        return da.Array(HighLevelGraph(layers, dependencies), name, chunks, meta=meta)


def as_dask(argument: str, value: object) -> da.Array:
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


def chunks_of(shape: Shape, leaves: Sequence[Leaf], arrays: Sequence[da.Array]) -> Chunks:
    """Along each axis, those of the first array that is neither broadcast nor needed whole."""

    def along(axis: int) -> tuple[int, ...]:
        pairs = zip(leaves, arrays, strict=True)
        cut = (a for leaf, a in pairs if a.ndim >= -axis and leaf.whole_axis != axis)
        return next((a.chunks[axis] for a in cut if a.shape[axis] == shape[axis]), (shape[axis],))

    return tuple(map(along, range(-len(shape), 0)))


def regions_of(chunks: Chunks) -> dict[Place, Region]:
    """By each chunk's place."""
    ranges = [[*starmap(range, pairwise(accumulate(own, initial=0)))] for own in chunks]
    return dict(zip(product(*(range(len(own)) for own in chunks)), product(*ranges), strict=True))


def aligned(array: da.Array, chunks: Chunks, whole_axis: int | None = None) -> da.Array:
    """An array that broadcasts against these chunks' shape, with its chunks where they are."""
    own = [
        chunks[axis] if sum(chunks[axis]) == array.shape[axis] and axis != whole_axis else -1
        for axis in range(-array.ndim, 0)
    ]
    return array.rechunk(tuple(own)) if own else array
