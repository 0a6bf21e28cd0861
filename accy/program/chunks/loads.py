"""How each kind of node splits into chunks.

Elementwise work, gathers and spreads are done on each chunk. A gather's array is needed whole along
its axis, and a spread takes only the segments that reach into the chunk. A view is taken of the
whole array, by the library that holds it, and that is then cut up.
"""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeGuard

import numpy as np

from accy.expressions.translation import Number as NumberValue
from accy.program import building
from accy.program.nodes import (
    Elementwise,
    Field,
    Gather,
    Groups,
    Input,
    Iota,
    Node,
    Number,
    Pair,
    Permute,
    Reinterpret,
    Reshape,
    Spread,
    in_order,
    storage_of,
)
from accy.program.running import Task
from accy.program.steps import download
from accy.runtime.arrays import Array, HostArray, Integers
from accy.runtime.devices import gpu_of
from accy.runtime.launching import Shape

Region = tuple[range, ...]  # A chunk's place along each axis.


class Leaf(NamedTuple):
    """An array of which each chunk reads a part. It is broadcast against the chunked shape."""

    node: Node
    whole_axis: int | None = None  # It counts from the end.
    is_spread: bool = False  # If so, a chunk uploads only its own segments' part.


@dataclass(frozen=True)
class Load:
    """A graph with inputs in place of its leaves, which is built again for each chunk."""

    roots: tuple[Node, ...]
    numbers: tuple[NumberValue, ...]

    @classmethod
    def of(
        cls,
        roots: Sequence[Node],
        numbers: Sequence[NumberValue],
        is_gathered_by_chunks: Callable[[Gather], bool],
    ) -> tuple["Load", list[Leaf]]:
        leaves: dict[Leaf, Node] = {}

        def leaf(node: Node, whole_axis: int | None = None, is_spread: bool = False) -> Node:
            own = Input(node.shape, node.dtype, (), len(leaves), on_host=True)
            return leaves.setdefault(Leaf(node, whole_axis, is_spread), own)

        def spread(work: Spread) -> Sequence[Node]:
            assert work.groups.offsets
            tables = tuple(leaf(each, work.axis - len(work.shape), True) for each in work.tables)
            groups = work.groups._replace(offsets=leaf(work.groups.offsets, -1, True))
            return building.spread(work.label, tables, groups, work.axis, work.shape[work.axis])

        def is_redone(node: Node) -> bool:
            if type(node) is Gather:
                return not is_a_view(node) and is_gathered_by_chunks(node)
            return type(node) in (Elementwise, Pair, Number, Iota)

        made: dict[Node, Node] = {}
        pending = [*roots][::-1]
        while pending:
            node = pending[-1]
            operands = node.operands[:1] if type(node) is Gather else node.operands
            if type(node) is Field and is_a_spread_in_order(work := operands[0]):
                made[pending.pop()] = spread(work)[node.position]
            elif not is_redone(node):
                made[pending.pop()] = leaf(node)
            elif missing := [each for each in operands if each not in made]:
                pending += reversed(missing)
            else:
                own = [made[each] for each in operands]
                if type(node) is Gather:
                    own.append(leaf(node.operands[1], node.axis - len(node.shape)))
                made[pending.pop()] = _redone(node, own, node.shape)
        return cls(tuple(made[each] for each in roots), tuple(numbers)), [*leaves]

    def on(self, task: Task, arrays: Sequence[Array], region: Region) -> list[Node]:
        """The roots in one region, from the leaves' parts. The task must start with its numbers."""
        made, spreads = dict[Node, Node](), dict[Node, Sequence[Node]]()
        for node in in_order(self.roots, lambda each: type(each) is Field):
            own = region[len(region) - len(node.shape) :]
            shape = tuple(1 if n == 1 else len(r) for n, r in zip(node.shape, own, strict=True))
            if type(node) is Input:
                made[node] = task.input(arrays[node.slot])
            elif type(node) is Field:
                (work,) = node.operands
                assert type(work) is Spread
                if work not in spreads:
                    rows = range(1) if node.shape[work.axis] == 1 else own[work.axis]
                    spreads[work] = _spread_over(rows, work, task, arrays)
                made[node] = spreads[work][node.position]
            elif type(node) is Iota:
                first = sum(r.start for n, r in zip(node.shape, own, strict=True) if n != 1)
                made[node] = building.iota(shape, node.start + first * node.step, node.step)
            else:
                made[node] = _redone(node, [made[each] for each in node.operands], shape)
        return [made[each] for each in self.roots]


def _spread_over(rows: range, work: Spread, task: Task, arrays: Sequence[Array]) -> Sequence[Node]:
    *tables, offsets = (on_host(arrays[each.slot]) for each in work.operands if type(each) is Input)
    segments, axis = _segments_in(rows, offsets), work.axis - len(work.shape)

    def part(table: HostArray) -> Node:
        key = *[slice(None)] * (table.ndim + axis), slice(segments.start, segments.stop)
        return task.input(table if table.shape[axis] == 1 else table[key])

    edges = among_rows(offsets[segments.start : segments.stop + 1], rows)
    groups = Groups(len(segments), task.input(edges), None, None, *work.groups[4:])
    return building.spread(work.label, (*map(part, tables),), groups, work.axis, len(rows))


def _segments_in(rows: range, offsets: Integers) -> range:
    """Those that may hold any of the rows. There is at least one, unless there are none at all."""
    count = offsets.size - 1
    first = max(bisect.bisect_right(offsets, rows.start, hi=count, key=int) - 1, 0)
    return range(
        first, bisect.bisect_left(offsets, rows.stop, min(first + 1, count), count, key=int)
    )


def among_rows(offsets: Integers, rows: range) -> Integers:
    """As int64, clipped to the rows, and counted from the first of them."""
    own = offsets.clip(0, min(rows.stop, np.iinfo(offsets.dtype).max)).astype(np.int64)
    return np.maximum(own - rows.start, 0)


def on_host(array: Array) -> HostArray:
    return np.asarray(download(gpu, array) if (gpu := gpu_of(array)) else array)


def _redone(node: Node, operands: Sequence[Node], shape: Shape) -> Node:
    """The same step, on other operands."""
    if type(node) is Gather:
        return building.gather(operands[1], operands[0], node.axis, node.treatment)
    if type(node) is Pair:
        return building.pair(operands[0], operands[1], node.dtype)
    if type(node) is not Elementwise:
        return node
    if building.only_rearranges(node):
        return building.copy(operands[0], shape)
    return building.elementwise(node.function, *operands)


def is_a_view(node: Node) -> bool:
    return type(node) in (Reshape, Permute, Reinterpret) or is_a_slice(node)


def is_a_spread_in_order(work: Node) -> TypeGuard[Spread]:
    return type(work) is Spread and work.groups.order is None


def takes_slices(node: Gather) -> bool:
    """Whether its index varies only along its axis, as that of `numpy.take` does."""
    along = building.along(node.axis, node.shape[node.axis], len(node.shape))
    return node.operands[0].shape == along


def counted_by(node: Gather) -> range | None:
    """The slices that it takes, if an `Iota` gives them. A shift's start or end out of range."""
    index = storage_of(node.operands[0])
    if not (type(index) is Iota and index.step and takes_slices(node)):
        return None
    taken = range(index.start, index.start + index.size * index.step, index.step)
    return taken if node.treatment == "in range" else None


def is_a_slice(node: Node) -> TypeGuard[Gather]:
    if type(node) is not Gather or (taken := counted_by(node)) is None:
        return False
    return all(0 <= k < node.operands[1].shape[node.axis] for k in (*taken[:1], *taken[-1:]))


def key_of(node: Gather) -> tuple[slice, ...]:
    """For a slice."""
    taken = counted_by(node) or range(0)
    stop = None if taken.stop < 0 else taken.stop
    return *[slice(None)] * node.axis, slice(taken.start, stop, taken.step)
