"""How each kind of node splits into chunks.

Elementwise work and gathers are done on each chunk. A gather's array is needed whole along its
axis. A view is taken of the whole array, by the library that holds it, and that is then cut up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeGuard

from accy.expressions.translation import Number as NumberValue
from accy.program import building
from accy.program.nodes import (
    Elementwise,
    Gather,
    Input,
    Iota,
    Node,
    Number,
    Pair,
    Permute,
    Reinterpret,
    Reshape,
    in_order,
)
from accy.program.running import Task
from accy.runtime.arrays import Array
from accy.runtime.launching import Shape

Region = tuple[range, ...]  # A chunk's place along each axis.


class Leaf(NamedTuple):
    """An array of which each chunk reads a part. It is broadcast against the chunked shape."""

    node: Node
    whole_axis: int | None = None  # It counts from the end.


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
        is_gathered_by_chunks: Callable[[Gather], bool] = lambda _: True,
    ) -> tuple["Load", list[Leaf]]:
        leaves: dict[Leaf, Node] = {}

        def leaf(node: Node, whole_axis: int | None = None) -> Node:
            own = Input(node.shape, node.dtype, (), len(leaves), on_host=True)
            return leaves.setdefault(Leaf(node, whole_axis), own)

        def is_redone(node: Node) -> bool:
            if type(node) is Gather:
                return not is_a_view(node) and is_gathered_by_chunks(node)
            return type(node) in (Elementwise, Pair, Number, Iota)

        made: dict[Node, Node] = {}
        pending = [*roots][::-1]
        while pending:
            node = pending[-1]
            operands = node.operands[:1] if type(node) is Gather else node.operands
            if not is_redone(node):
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
        inputs, made = [*map(task.input, arrays)], dict[Node, Node]()
        for node in in_order(self.roots):
            own = region[len(region) - len(node.shape) :]
            shape = tuple(1 if n == 1 else len(r) for n, r in zip(node.shape, own, strict=True))
            if type(node) is Input:
                made[node] = inputs[node.slot]
            elif type(node) is Iota:
                first = sum(r.start for n, r in zip(node.shape, own, strict=True) if n != 1)
                made[node] = building.iota(shape, node.start + first * node.step, node.step)
            else:
                made[node] = _redone(node, [made[each] for each in node.operands], shape)
        return [made[each] for each in self.roots]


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


def is_a_slice(node: Node) -> TypeGuard[Gather]:
    if type(node) is not Gather or type(index := node.operands[0]) is not Iota:
        return False
    return index.size == node.shape[node.axis] and node.treatment == "in range"


def key_of(node: Gather) -> tuple[slice, ...]:
    """For a slice."""
    index = node.operands[0]
    assert type(index) is Iota
    stop = index.start + index.size * index.step
    return *[slice(None)] * node.axis, slice(index.start, None if stop < 0 else stop, index.step)
