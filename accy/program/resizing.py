"""Lowers a program once for all sizes.

Two graphs have one **pattern** if they differ only in their sizes, the same sizes are equal in
both, and each size has its bucket in both. Lowering looks at nothing else, so the passes of one
serve the other, once each size and each node is replaced by its counterpart.
"""

import dataclasses
import functools
import math
from collections.abc import Hashable, Sequence

from accy.program import building
from accy.program.fitting import Fitting
from accy.program.lowering import lower
from accy.program.nodes import (
    Accumulate,
    Groups,
    Iota,
    Launch,
    Narrowed,
    Node,
    SortedIds,
    Window,
    Work,
    in_order,
)
from accy.program.passes import Pass
from accy.runtime.cache import Cache
from accy.tuning.key import bucket

# Only these are replaced. 0, 1 and 2 must match, as they are also flags, and 2 is the number of
# parts in a complex number.
_SIZES = range(3, 2**31)
# The fields of nodes that hold sizes, or that follow from the rest of the pattern.
_NOT_TRAITS = {
    "shape",
    "operands",
    "form",
    "layouts",
    "extents",
    "sizes",
    "start",
    "step",
    "both",
    "length",
}

_lowered = Cache[tuple["_Pattern", list[Pass]]]()


def passes_for(roots: Sequence[Node], fitting: Fitting) -> list[Pass]:
    """What `lower` gives."""
    pattern = _Pattern(roots)
    key = pattern.key, fitting.device, fitting.label, fitting.history
    if known := _lowered.get(key):
        return [*map(_Resizing(known[0], pattern, fitting.on_cpu).pass_for, known[1])]
    passes = lower(roots, fitting)
    if all(each.factors is not None for each in passes):
        _lowered[key] = pattern, passes
    return passes


class _Pattern:
    def __init__(self, roots: Sequence[Node]) -> None:
        self.nodes = {node: position for position, node in enumerate(in_order(roots))}
        self.sizes: dict[int, int] = {}  # With their positions.
        described = *map(self._described, self.nodes), self._trait(tuple(roots))
        self.key = described, tuple(map(bucket, self.sizes))

    def _described(self, node: Node) -> Hashable:
        kind: type = type(node)
        traits = [self._trait(getattr(node, name)) for name in _traits_of(kind)]
        sizes = [*node.shape, node.size]
        if type(node) is Iota:
            sizes += node.start, abs(node.step)
            traits.append(node.step < 0)
        elif isinstance(node, Work):
            sizes += node.extents if isinstance(node, Accumulate) else ()
            sizes += [extent for each in node.layouts for extent in each.shape]
            traits += [(len(each.shape), each.dtype) for each in node.layouts]
        if type(node) is Window:
            sizes.append(node.length)
        if type(node) is Launch:
            sizes += [size for _, size in node.sizes]
            traits += [name for name, _ in node.sizes]
        operands = map(self.nodes.__getitem__, node.operands)
        return kind, len(node.shape), *traits, (*operands,), *map(self._size, sizes)

    def _trait(self, value: object) -> Hashable:
        if type(value) is Groups:
            return (
                self._size(value.segments),
                self._size(value.segments + 1),
                self._trait(value[1:]),
            )
        if type(value) is tuple:
            return tuple(map(self._trait, value))
        return self.nodes[value] if isinstance(value, Node) else value

    def _size(self, size: int) -> Hashable:
        return (self.sizes.setdefault(size, len(self.sizes)),) if size in _SIZES else size


@functools.cache
def _traits_of(kind: type) -> list[str]:
    return [each.name for each in dataclasses.fields(kind) if each.name not in _NOT_TRAITS]


class _Resizing:
    def __init__(self, earlier: _Pattern, pattern: _Pattern, on_cpu: bool) -> None:
        self._nodes = dict(zip(earlier.nodes, pattern.nodes, strict=True))
        self._sizes, self._on_cpu = dict(zip(earlier.sizes, pattern.sizes, strict=True)), on_cpu

    def pass_for(self, made: Pass) -> Pass:
        assert made.factors is not None
        factors = {name: made.factors.get(name, [size]) for name, size in made.sizes.items()}
        if_sorted = made.if_sorted
        return dataclasses.replace(
            made,
            sizes={name: math.prod(map(self._size, each)) for name, each in factors.items()},
            sources={name: self._node(each) for name, each in made.sources.items()},
            outputs=[*map(self._node, made.outputs)],
            works=[each for each in map(self._node, made.works) if isinstance(each, Work)],
            if_sorted=if_sorted and (lambda: self.pass_for(if_sorted())),
        )

    def _size(self, size: int) -> int:
        return self._sizes.get(size, size)

    def _node(self, node: Node) -> Node:
        if node not in self._nodes:
            self._nodes[node] = self._added_by_lowering(node)
        return self._nodes[node]

    def _added_by_lowering(self, node: Node) -> Node:
        """Sorted ids, a narrowed upload, a view, or a result that nothing reads."""
        operands = tuple(map(self._node, node.operands))
        if type(node) is SortedIds:
            groups = node.groups._replace(
                segments=self._size(node.groups.segments), ids=operands[0]
            )
            return building.sorted_by_ids(groups, self._on_cpu).nodes[node.both.index(node)]
        if type(node) is Narrowed:
            return building.narrowed(operands[0], node.narrowing, self._size(node.limit))
        return dataclasses.replace(
            node, shape=tuple(map(self._size, node.shape)), operands=operands
        )
