"""Builds Dask's graph of tasks, with trees whose shape alone decides the order of combining."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise, product, starmap

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from accy.arguments import exact
from accy.arguments.libraries import library_of
from accy.expressions.dtypes import Dtype
from accy.program.chunks.loads import Leaf, Region
from accy.runtime.arrays import Integers
from accy.runtime.launching import Shape

Key = tuple[str | int, ...]
Place = tuple[int, ...]  # Of a chunk, among those of its array.
Task = tuple[object, ...]  # A function and its arguments, or a key.
Chunks = tuple[tuple[int, ...], ...]
# For each number of chunks of unknown size: an array of their lengths.
Lengths = Mapping[int, da.Array]

_FAN_IN = 4
# For the size of a chunk that is unknown; see sizes.py. No real chunk is so long.
STAND_IN = 2**40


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

    def region(self, region: Region, place: Place, chunks: Chunks, lengths: Lengths) -> object:
        """It stands for itself, unless a task must find a chunk's length."""
        axes = [axis for axis, own in enumerate(region) if len(own) >= STAND_IN]
        keys = [self.block(lengths[len(chunks[axis])], [place[axis]]) for axis in axes]
        return self.add("region", partial(_measured, region, axes), keys) if axes else region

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
    return value if isinstance(value, da.Array) else da.from_array(value, chunks=-1)


def meta_like(array: da.Array | None, ndim: int, dtype: Dtype) -> object:
    """For chunks of the same library as this array's; by default, NumPy."""
    if array is None or isinstance(array._meta, np.ndarray):  # A cast might warn, or fail.
        return np.empty((0,) * ndim, dtype)
    return meta_from_array(array._meta, ndim, dtype)


def with_stand_ins(array: da.Array) -> da.Array:
    chunks = [(STAND_IN,) * len(own) if math.isnan(sum(own)) else own for own in array.chunks]
    return _in_chunks(array, chunks)


def as_unknown(array: da.Array) -> da.Array:
    """The opposite of `with_stand_ins`."""
    chunks = [(math.nan,) * len(own) if own[0] >= STAND_IN else own for own in array.chunks]
    return _in_chunks(array, chunks)


def _in_chunks(array: da.Array, chunks: Sequence[tuple[float, ...]]) -> da.Array:
    is_same = tuple(chunks) == array.chunks
    return array if is_same else da.Array(array.dask, array.name, tuple(chunks), meta=array._meta)


def _measured(region: Region, axes: list[int], lengths: list[Integers]) -> Region:
    """It starts where its stand-in does, so rows keep their order from one chunk to the next."""
    real = [*region]
    for axis, length in zip(axes, lengths, strict=True):
        real[axis] = range(region[axis].start, region[axis].stop - STAND_IN + length.item())
    return tuple(real)


def chunks_of(
    shape: Shape, leaves: Sequence[Leaf], arrays: Sequence[da.Array], given: Chunks
) -> Chunks:
    """`given` has those of each axis of a call's Dask arrays, which go before any others.

    They also serve what is made from no such array, as the rows' numbers or a spread is.
    """

    def along(axis: int) -> tuple[int, ...]:
        pairs = zip(leaves, arrays, strict=True)
        cut = (a.chunks[axis] for leaf, a in pairs if a.ndim >= -axis and leaf.whole_axis != axis)
        own, known = ([e for e in some if sum(e) == shape[axis]] for some in (cut, given))
        choices = *(e for e in known if e in own), *(e for e in own if len(e) > 1), *known
        return (1,) if shape[axis] == 1 and not own else next(iter(choices), (shape[axis],))

    return tuple(map(along, range(-len(shape), 0)))


def regions_of(chunks: Chunks) -> dict[Place, Region]:
    """By each chunk's place."""
    ranges = [[*starmap(range, pairwise(accumulate(own, initial=0)))] for own in chunks]
    return dict(zip(product(*(range(len(own)) for own in chunks)), product(*ranges), strict=True))


def aligned(array: da.Array, chunks: Chunks, whole_axis: int | None = None) -> da.Array:
    """An array that broadcasts against these chunks' shape, with its chunks where they are."""
    wanted = {
        axis: chunks[axis] if sum(chunks[axis]) == extent and axis != whole_axis else (extent,)
        for axis, extent in enumerate(array.shape, -array.ndim)
    }
    return rechunked(array, wanted)


def rechunked(array: da.Array, wanted: Mapping[int, tuple[int, ...]]) -> da.Array:
    """Dask must not see a stand-in, which it might plan to cut."""
    changed = {axis: own for axis, own in wanted.items() if own != array.chunks[axis]}
    if not changed:
        return array
    chunks = [*array.chunks]
    for axis, own in changed.items():
        chunks[axis] = own
    return _in_chunks(as_unknown(array).rechunk(changed), chunks)
