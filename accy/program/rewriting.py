"""Makes one graph from another: with some nodes replaced, or with some axes merged into one."""

import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from accy.expressions.tracing import Value, cast, where
from accy.program import building
from accy.program.nodes import Groups, Node, in_order
from accy.runtime.launching import Shape


@dataclass(eq=False, slots=True)
class Surrogate(Node):
    """It has the values of its first operand, and the derivatives of its second, if it has one.

    No pass runs it, so `without_surrogates` goes before lowering.
    """


@functools.lru_cache(512)
def surrogate(value: Node, *differentiated: Node) -> Node:
    return Surrogate(value.shape, value.dtype, (value, *differentiated))


def without_surrogates(roots: Sequence[Node]) -> list[Node]:
    return rewritten(roots, lambda _, node: node.operands[0] if type(node) is Surrogate else node)


def rewritten(roots: Sequence[Node], change: Callable[[Node, Node], Node]) -> list[Node]:
    """`change` takes each node as it was, and on its changed operands, and gives its successor."""
    made: dict[Node, Node] = {}
    for node in in_order(roots):
        operands = tuple(made[each] for each in node.operands)
        made[node] = change(node, node if operands == node.operands else _on(node, operands))
    return [made[each] for each in roots]


@functools.lru_cache(2**12)
def _on(node: Node, operands: tuple[Node, ...]) -> Node:
    """The same step, on other operands of the same shapes and dtypes."""
    successors = dict(zip(node.operands, operands, strict=True))

    def swapped(value: object) -> object:
        if type(value) is Groups:
            return Groups._make(map(swapped, value))
        if type(value) is tuple:
            return tuple(map(swapped, value))
        return successors[value] if isinstance(value, Node) else value

    names = (each.name for each in dataclasses.fields(node) if each.init)
    kind: Callable[..., Node] = type(node)
    return kind(*(swapped(getattr(node, name)) for name in names))


class Merging:
    """Makes some axes one, which stands where the first of them did."""

    def __init__(self, ndim: int, axes: Collection[int]) -> None:
        self.axis, self._axes = min(axes, default=0), sorted(axes)
        others = [k for k in range(ndim) if k not in axes]
        self._order = (*others[: self.axis], *self._axes, *others[self.axis :])

    @classmethod
    def of_ids(cls, ids: Node, axis: int) -> "Merging":
        """For ids of the rows along an axis, which may vary along other axes too."""
        return cls(len(ids.shape), {axis, *(k for k, n in enumerate(ids.shape) if n != 1)})

    def groups(self, ids: Node, axis: int, segments: int, *, covers: bool) -> Groups:
        """Along the merged axis. Each line of the ids has segments of its own."""
        extents, flat = building.resized(ids.shape, axis, segments), ids
        if len(self._axes) > 1:
            flat = building.iota((), 0)
            for k in self._axes:
                place = (
                    ids if k == axis else building.iota(building.along(k, extents[k], len(extents)))
                )
                flat = building.elementwise(_next_digit, flat, building.iota((), extents[k]), place)
            flat = building.elementwise(id_or_none, building.is_below(ids, segments), flat)
        return Groups(math.prod(extents), ids=building.reshape(flat, (ids.size,)), covers=covers)

    def merged(self, node: Node, shape: Shape) -> Node:
        """The node is broadcast to the shape first."""
        moved = _permuted(building.broadcast(node, shape), self._order)
        start, end = self.axis, self.axis + len(self._axes)
        extents = *moved.shape[:start], math.prod(moved.shape[start:end]), *moved.shape[end:]
        return building.reshape(moved, extents)

    def parted(self, node: Node, shape: Shape) -> Node:
        """The opposite of `merged`."""
        moved = building.reshape(node, tuple(shape[k] for k in self._order))
        return _permuted(moved, tuple(np.argsort(self._order).tolist()))


def id_or_none(is_kept: Value, id: Value) -> Value:
    return where(is_kept, cast(id, "int64"), -1)


def _next_digit(number: Value, radix: Value, digit: Value) -> Value:
    longer: Value = number * radix + cast(digit, "int64")
    return longer


def _permuted(node: Node, axes: tuple[int, ...]) -> Node:
    return node if list(axes) == sorted(axes) else building.permute(node, axes)
