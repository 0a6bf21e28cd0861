"""Cuts a program into passes.

Elementwise work, views and gathers are not stored. They become the load of whatever reads them, and
are worked out again for a second reader. Elementwise work after a reduction, a scan or a spread
becomes its store. Reductions over the same segments share a pass.

Sizes are compared only for equality and by their buckets, which resizing.py relies on.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from accy.expressions.translation import Cast
from accy.program import building
from accy.program.fitting import Fitting, accumulator_bytes, can_share_a_pass
from accy.program.nodes import (
    Elementwise,
    Field,
    Gather,
    Input,
    Launch,
    Narrowed,
    Node,
    Pair,
    Permute,
    Reinterpret,
    Reshape,
    SortedIds,
    Work,
    in_order,
    storage_of,
)
from accy.program.passes import Pass
from accy.tuning.key import bucket

_MOST_ACCUMULATOR_BYTES = 128  # Of reductions that share a pass.
_MOST_COPIES = 16  # Of one step in a kernel, when gathers read it at many places.
_CHEAP = frozenset[object](
    [
        *(np.add, np.subtract, np.multiply, np.negative, np.absolute, np.minimum, np.maximum),
        *(np.where, np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
        *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
    ]
)

# The reasons why an array is stored, which `explain` shows.
RESULT = "a result"
_COMPLETE = "a later pass needs it complete"
_IN_MEMORY = "{} needs it in memory"
_READ_OFTEN = "each element is read many times"
_PAST_A_LIMIT = "one kernel would pass a limit on buffers, scalars or steps"


def lower(roots: Sequence[Node], fitting: Fitting) -> list[Pass]:
    """The passes that leave the storage of every root in memory, in the order to run them."""
    return _Scheduler(roots, fitting).passes()


class _Scheduler:
    def __init__(self, roots: Sequence[Node], fitting: Fitting) -> None:
        self._fitting, self._nodes = fitting, in_order(roots)
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        for node in self._nodes:
            for operand in dict.fromkeys(node.operands):
                self._readers[operand].append(node)
        self._results = {*map(storage_of, roots)}
        # The nodes at which the program is cut, with the reasons; and those that have memory.
        self._cuts: dict[Node, str] = dict.fromkeys(self._results, RESULT)
        self._stored = {node for node in self._nodes if type(node) in (Input, SortedIds, Narrowed)}
        self._cut_where_memory_is_needed()
        if fitting.is_fused:  # Only a user's arithmetic can be too slow to repeat.
            self._cut_where_work_would_be_repeated()
        self._pending = dict.fromkeys(filter(self._needs_a_pass, self._nodes))
        self._find_leaves()

    def passes(self) -> list[Pass]:
        passes = []
        while self._pending:
            if made := self._next_pass():
                passes.append(made)
        return passes

    def _needs_a_pass(self, node: Node) -> bool:
        is_computed = node in self._cuts and node not in self._stored and type(node) is not Field
        return is_computed or isinstance(node, Work)

    def _cut(self, node: Node, reason: str) -> None:
        self._cuts.setdefault(storage_of(node), reason)

    def _cut_where_memory_is_needed(self) -> None:
        for node in self._nodes:
            if type(node) is Field or type(node) is Pair:
                self._cut(node, _COMPLETE)
            elif type(node) is Elementwise and node.function is building.kept_apart:
                self._cut(node.operands[0], _READ_OFTEN)
            elif type(node) is Reinterpret or type(node) is SortedIds:
                self._cut(node.operands[0], _COMPLETE)
            elif isinstance(node, Work):
                groups = getattr(node, "groups", None)
                for each in (
                    node.operands if type(node) is Launch else groups.nodes if groups else ()
                ):
                    self._cut(each, _IN_MEMORY.format(node.label.operation))

    def _cut_where_work_would_be_repeated(self) -> None:
        """It pays to store any arithmetic under a gather that expands, and slow arithmetic under a
        broadcast. What is stored is then far smaller than what reads it.
        """
        effort: dict[Node, int] = {}  # 0 for moves and casts, 1 for cheap arithmetic, 2 for slow.
        copies: dict[Node, int] = {}
        for node in self._nodes:
            if node in self._cuts or not node.operands or isinstance(node, Work):
                effort[node], copies[node] = 0, 0
                continue
            effort[node] = max(_effort_of(node), *map(effort.__getitem__, node.operands))
            views = sum(type(each) in (Gather, Permute) for each in self._readers[node])
            copies[node] = max(1, *map(copies.__getitem__, node.operands)) * max(views, 1)
            is_read_often = any(_repeats(each, node, effort[node]) for each in self._readers[node])
            if is_read_often or copies[node] > _MOST_COPIES:
                self._cut(node, _READ_OFTEN)
                effort[node], copies[node] = 0, 0

    def _find_leaves(self) -> None:
        """The cuts that each node reads, and those that it reads at other indices than its own."""
        self._leaves: dict[Node, frozenset[Node]] = {}
        self._moved: dict[Node, frozenset[Node]] = {}
        for node in self._nodes:
            leaves, moved = set[Node](), set[Node]()
            for operand in node.operands:
                is_cut = operand in self._cuts
                leaves |= (own := {operand} if is_cut else self._leaves[operand])
                if not _reads_in_place(node, operand):
                    moved |= own
                elif not is_cut:
                    moved |= self._moved[operand]
            self._leaves[node], self._moved[node] = frozenset(leaves), frozenset(moved)

    def _next_pass(self) -> Pass | None:
        """None, if the next one was past a limit, and a cut has been made for that."""
        ready = [node for node in self._pending if self._leaves[node] <= self._stored]
        # Small reductions go first, so that a large one can use their results as it stores.
        first = min(ready, key=lambda node: bucket(node.size) if _has_a_store(node) else -1)
        members = self._with_followers(self._siblings(first, ready))
        while True:
            made = self._fit(members)
            if self._fitting.can_run(made):
                break
            if len(members) > 1:
                members = members[: len(members) // 2]
            elif culprit := self._split_point(first):
                self._add_cut(culprit, _PAST_A_LIMIT)
                return None
            else:
                break
        self._stored.update(made.outputs)
        for each in members:
            del self._pending[each]
        return made

    def _siblings(self, first: Node, ready: Sequence[Node]) -> list[Node]:
        if not isinstance(first, Work):
            maps = [each for each in ready if not (isinstance(each, Work) or _moves_alone(each))]
            return [first] if _moves_alone(first) else [e for e in maps if e.shape == first.shape]
        works, on_cpu = [first], self._fitting.on_cpu
        for each in ready:
            if (
                each is not first
                and isinstance(each, Work)
                and can_share_a_pass(first, each, on_cpu)
                and accumulator_bytes([*works, each], on_cpu) <= _MOST_ACCUMULATOR_BYTES
            ):
                works.append(each)
        return [*works]

    def _with_followers(self, members: list[Node]) -> list[Node]:
        """Adds the elementwise nodes that need only the members' own elements, and stored ones."""
        if isinstance(members[0], Work):
            if not _has_a_store(members[0]):
                return members
            for work in members:
                self._store_end_of_chain(work)
        own = {*self._fields_of(members), *members}
        for node in self._pending:
            if type(node) in (Elementwise, Pair) and node not in own and self._follows(node, own):
                members.append(node)
                own.add(node)
        return members

    def _follows(self, node: Node, own: set[Node]) -> bool:
        missing = self._leaves[node] - self._stored
        return bool(missing) and missing <= own and missing.isdisjoint(self._moved[node])

    def _store_end_of_chain(self, work: Node) -> None:
        """If a work's results feed only one elementwise chain, that chain's last node is stored."""
        own, last = self._fields_of([work]), None
        nodes: Sequence[Node] = own
        while self._results.isdisjoint(nodes):
            readers = {reader for each in nodes for reader in self._readers[each]}
            if len(readers) != 1 or type(node := readers.pop()) is not Elementwise:
                break
            is_wider = node.dtype.itemsize > sum(each.dtype.itemsize for each in own)
            if is_wider or not self._follows(node, {*own}):
                break
            last, nodes = node, [node]
        if last and last not in self._cuts:
            self._add_cut(last, _COMPLETE)

    def _add_cut(self, node: Node, reason: str) -> None:
        self._cuts[node] = reason
        self._pending = {
            each: None for each in self._nodes if each in self._pending or each is node
        }
        self._find_leaves()

    def _fields_of(self, members: Iterable[Node]) -> list[Field]:
        readers = (
            each for work in members if isinstance(work, Work) for each in self._readers[work]
        )
        return [each for each in readers if isinstance(each, Field)]

    def _fit(self, members: Sequence[Node]) -> Pass:
        works = [each for each in members if isinstance(each, Work)]
        fields = self._fields_of(members)
        outputs: list[Node] = [*fields, *members[len(works) :]]
        if works and type(works[0]) is Launch:
            known = {each.position: each for each in fields}
            outputs = [known.get(k) or Node(*each, ()) for k, each in enumerate(works[0].layouts)]
        elif len(outputs) > 1:
            others = [self._leaves[each] for each in self._pending if each not in members]
            needed = self._results.union(*others)
            outputs = [each for each in outputs if each in needed]
        made = self._fitting.fit(works, fields, outputs, self._stored)
        made.reasons = [self._cuts.get(each, "the kernel gives it") for each in outputs]
        return made

    def _split_point(self, top: Node) -> Node | None:
        """The node to store, so that the pass for `top` is split roughly in half."""
        cones: dict[Node, int] = {}  # A bit for each node that leads to it.
        for bit, node in enumerate(in_order([top], lambda n: n is not top and n in self._cuts)):
            cones[node] = 1 << bit
            for operand in () if node is not top and node in self._cuts else node.operands:
                cones[node] |= cones[operand]
        half = cones[top].bit_count() // 2
        kinds = Elementwise, Gather
        inner = (each for each in cones if type(each) in kinds and each not in self._cuts)
        return min(
            (each for each in inner if each.operands),
            key=lambda each: abs(cones[each].bit_count() - half),
            default=None,
        )


def _has_a_store(node: Node) -> bool:
    return isinstance(node, Work) and type(node) is not Launch


def _moves_alone(node: Node) -> bool:
    """A transpose has kernels of its own, and some dtypes are safe only when moved as bits."""
    is_plain = type(node) is not Permute and node.dtype.char in "?bhilqBHILQfd"
    return building.only_rearranges(node) and not is_plain


def _reads_in_place(node: Node, operand: Node) -> bool:
    return type(node) in (Elementwise, Pair, Reshape) and node.size == operand.size


def _effort_of(node: Node) -> int:
    if type(node) is not Elementwise or building.only_rearranges(node):
        return 0
    if isinstance(node.function, Cast):
        return 0
    return 1 if node.function in _CHEAP else 2


def _repeats(reader: Node, node: Node, effort: int) -> bool:
    """Whether the reader would work out each element so often that it is better stored."""
    if type(reader) is Gather and node is reader.operands[1]:
        return effort > 0 and bucket(reader.size) > bucket(node.size) and node.size > 0
    is_broadcast = type(reader) is Elementwise and bucket(reader.size) >= 4 * bucket(node.size) > 4
    return is_broadcast and effort > 1
