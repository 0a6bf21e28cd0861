"""Chunks of unknown size. A stand-in takes each one's place while a program is built.

So two arrays agree along such an axis if they have as many chunks. The first that a call is given
tells every task the real lengths, and the chunks of the others are checked against those.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, NoReturn

import dask.array as da
import numpy as np

from accy.dask import tasks
from accy.dask.graph import Graph, Lengths, Place, Task, regions_of, with_stand_ins
from accy.program.nodes import Gather, Iota, Node, Reduce, Reshape, Scan, Spread, in_order


class _First(NamedTuple):
    argument: str
    lengths: da.Array  # It has a chunk for each of that array's along the axis.


class Sizes:
    """Those of one call's arrays."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._firsts: dict[int, _First] = {}  # By the number of chunks.
        self._arguments: dict[str, int] = {}  # Each one's extent, in stand-ins.

    @property
    def lengths(self) -> Lengths:
        return {count: each.lengths for count, each in self._firsts.items()}

    def accept(self, argument: str, array: da.Array) -> da.Array:
        """With stand-ins for any sizes that are unknown."""
        axes = [axis for axis, extent in enumerate(array.shape) if math.isnan(extent)]
        if not axes:
            return array
        array, axis = with_stand_ins(array), axes[0]
        count = array.numblocks[axis]
        if argument != "nulls":  # Those belong to another argument.
            self._arguments[argument] = array.shape[axis]
        if len(axes) > 1:
            self._refuse("along more than one axis")
        if (first := self._firsts.get(count)) is None:
            self._firsts[count] = _First(argument, _lengths_of(array, axis))
            return array
        graph = Graph("length", self._name, argument, array, first)
        check = partial(tasks.of_length, self._name, argument, first.argument, axis)
        blocks = {
            place: (
                partial(check, place[axis]),
                graph.block(array, place),
                graph.block(first.lengths, [place[axis]]),
            )
            for place in regions_of(array.chunks)
        }
        return graph.array(0, blocks, array.chunks, array._meta)

    def check_are_not_needed(self, results: Sequence[Node], compares_rows: bool) -> None:
        """Raises if the real sizes are needed. Row numbers that are only compared need none."""
        unknown = {*self._arguments.values()}
        for node in in_order(results) if unknown else ():
            needed = _extents_needed_by(node)
            if type(node) is Iota and not compares_rows:
                needed = node.shape
            if not unknown.isdisjoint(needed):
                self._refuse("and this call needs them")

    @contextmanager
    def hiding_stand_ins(self) -> Iterator[None]:
        """An error about shapes would quote them."""
        try:
            yield
        except (IndexError, ValueError) as error:
            extents = self._arguments.values()
            if any(text in str(error) for n in extents for text in (str(n), f"{n:,}")):
                self._refuse(
                    "so it goes only with arrays that have as many chunks, also of unknown sizes"
                )
            raise

    def _refuse(self, reason: str) -> NoReturn:
        first, *others = self._arguments
        raise ValueError(
            f"the sizes of the chunks of {first} are unknown, {reason}; call "
            f"{first}.compute_chunk_sizes() first"
            + (f", and do the same for {', '.join(others)}" if others else "")
        ) from None


def _lengths_of(array: da.Array, axis: int) -> da.Array:
    graph, count = Graph("lengths", array), array.numblocks[axis]
    places = (place for place in regions_of(array.chunks) if sum(place) == place[axis])
    blocks: dict[Place, Task] = {
        (p[axis],): (partial(tasks.length, axis), graph.block(array, p)) for p in places
    }
    return graph.array(0, blocks, ((1,) * count,), np.empty(0, np.int64))


def _extents_needed_by(node: Node) -> Sequence[int]:
    if type(node) is Gather:
        return [node.operands[1].shape[node.axis]]
    if type(node) is Reshape:
        before, after = ([n for n in each.shape if n != 1] for each in (*node.operands, node))
        return [] if before == after else before
    if not (isinstance(node, Reduce | Scan | Spread) and node.groups and node.groups.offsets):
        return []
    rows = node.extents[node.axes[0]] if isinstance(node, Reduce) else node.shape[node.axis]
    return [rows, node.groups.offsets.size]
