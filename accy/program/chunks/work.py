"""What one chunk of rows contributes to a scan or a reduction, and what it then gives.

A chunk has a summary: the total of the rows whose segment goes on into the next chunk. The
summaries before a chunk join into its carry, with which one pass gives its part of the result. A
scan along an axis is one segment. With ids, a chunk has a table instead, with a total for each
segment. Totals are the operator's own fields, and are kept on the host.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from accy.cpu.probe import CPU
from accy.expressions.dtypes import INDEX, Dtype, name_of
from accy.expressions.evaluation import evaluate
from accy.expressions.expression import Expression
from accy.expressions.tracing import Value, cast, constant, freeze, inline, parameters, where
from accy.expressions.translation import Number
from accy.program import building
from accy.program.building import BOOL, INT64
from accy.program.chunks.loads import Leaf, Load, Region, among_rows
from accy.program.chunks.settling import HAS_NEGATIVE, settled, widened, with_last_weights
from accy.program.nodes import Gather, Groups, Label, Node, Reduce, Scan, Walk
from accy.program.running import Site, Task
from accy.runtime.arrays import Array, HostArray, Integers
from accy.statistics.statistic import Accumulator, fixed

Fields = list[HostArray]


class Chunk(NamedTuple):
    region: Region
    arrays: Sequence[Array]  # Its part of each leaf.
    # Among its own rows, the offsets of the segments that end in it, and then of the next one.
    edges: Integers | None = None
    ids: Array | None = None


class Summary(NamedTuple):
    fields: Fields | None = None  # None if it has no rows.
    rows: int = 0
    is_cut_off: bool = False  # Whether a segment has ended, so that nothing earlier counts.
    last_weights: Sequence[HostArray] = ()  # In a scan; see settling.py.


class Surroundings(NamedTuple):
    """What a chunk's result needs to know of the others."""

    carry: Summary = Summary()
    is_first: bool = True
    # The chunk's own summary, and the next chunk's carry. The last chunk needs neither.
    own: Summary = Summary()
    next_carry: Summary = Summary()


def is_chunkable(node: Node) -> bool:
    return type(node) is Scan or (type(node) is Reduce and node.groups is not None)


def edges_of(offsets: Integers, rows: range, segments: range) -> Integers:
    """For a chunk of these rows, in which these segments end."""
    own = offsets[segments.start : segments.stop + 2]
    return among_rows(np.pad(own, (0, len(segments) + 2 - own.size), "edge"), rows)


def decreases(offsets: Integers, rows: int) -> bool:
    """Once they are clipped. It takes little memory, as they may be in a file."""
    most, step = min(rows, np.iinfo(offsets.dtype).max), 2**20
    parts = (offsets[k : k + step + 1].clip(0, most) for k in range(0, offsets.size, step))
    return any((part[1:] < part[:-1]).any() for part in parts)


@dataclass(frozen=True)
class Work:
    """A scan or a segment reduction, less its arrays."""

    label: Label
    accumulator: Accumulator
    dtypes: tuple[Dtype, ...]
    axis: int
    walk: Walk | None  # For a scan.
    covers: bool
    elements: Load
    extras: Load  # A scan's starts, or a reduction's options.

    @classmethod
    def of(
        cls,
        node: Scan | Reduce,
        elements: Sequence[Node],
        numbers: Sequence[Number],
        is_gathered_by_chunks: Callable[[Gather], bool],
    ) -> tuple["Work", list[Leaf], list[Leaf]]:
        """Also the leaves of its elements, and of its starts.

        It has the CPU's wide accumulator on every device. Chunks pass their totals on, so none can
        start again with a more careful one, and all take that from the start.
        """
        accumulator = node.accumulator(on_cpu=True)
        load, leaves = Load.of(elements, numbers, is_gathered_by_chunks)
        given = node.starts if isinstance(node, Scan) else node.options
        extras, starts = Load.of(given, numbers, lambda _: True)
        axis, walk = (node.axis, node.walk) if isinstance(node, Scan) else (node.axes[0], None)
        dtypes, covers = tuple(e.dtype for e in node.layouts), not node.groups or node.groups.covers
        careful = accumulator.careful or accumulator
        return cls(node.label, careful, dtypes, axis, walk, covers, load, extras), leaves, starts

    @property
    def is_reversed(self) -> bool:
        return bool(self.walk and self.walk.reverse)

    @property
    def float_sums(self) -> tuple[int, ...]:
        """The positions of a scan's results that are sums of floats."""
        sums = self.accumulator.operator.float_sums if self.walk else []
        return tuple(k for k in sums if k < len(self.dtypes))

    def start(self, arrays: Sequence[Array], region: Region) -> Summary:
        """The carry that `initial` stands for, from its leaves' parts."""
        if not (self.walk and self.extras.roots):
            return Summary()
        row = _along(region, self.axis, range(1))
        return self._summary(self.extras, Chunk(row, arrays), Site(CPU))

    def summary(self, site: Site, chunk: Chunk) -> Summary:
        return self._summary(self.elements, chunk, site)

    def joined(self, earlier: Summary, later: Summary) -> Summary:
        if later.is_cut_off or earlier.fields is None:
            return later._replace(is_cut_off=earlier.is_cut_off or later.is_cut_off)
        if later.fields is None:
            return earlier
        fields = self.merged(earlier.fields, later.fields)
        return Summary(fields, earlier.rows + later.rows, earlier.is_cut_off)

    def result(self, chunk: Chunk, around: Surroundings) -> Task:
        """The chunk's prefixes, or the segments that end in it."""
        task, elements = _task_for(self.elements, chunk)
        shape = building.resized(_shape_of(chunk.region), self.axis, 1)
        fields = around.carry.fields or self.accumulator.operator.neutral
        carry = [task.input(np.broadcast_to(each, shape)) for each in fields]
        label = self._label("carried", self.label.is_main)
        if self.walk:
            task.results = self._prefixes(task, label, elements, chunk, around, carry, self.walk)
            return task
        assert chunk.edges is not None
        groups = Groups(chunk.edges.size - 2, task.input(chunk.edges[:-1]), covers=False)
        *totals, count = _totals(label, self.accumulator, elements, self.axis, groups, counts=True)
        segment = building.iota(building.along(self.axis, groups.segments, len(shape)))
        carried = task.number(np.int64(around.carry.rows))
        operands = segment, carried, count, *carry, *totals, *self.extras.on(task, [], chunk.region)
        task.results = _applied(_ending(self.accumulator, _types(operands)), operands, self.dtypes)
        return task

    def table(self, chunk: Chunk, segments: int) -> Task:
        """A row whose id is out of range is left out."""
        assert chunk.ids is not None
        task, elements = _task_for(self.elements, chunk)
        groups = Groups(segments, ids=task.input(chunk.ids), covers=False)
        counts = self.accumulator.reads_count
        label = self._label("counted" if counts else "partial", self.label.is_main)
        task.results = _totals(label, self.accumulator, elements, self.axis, groups, counts)
        return task

    @np.errstate(all="ignore")  # A kernel gives infinities and NaNs in silence too.
    def merged(self, earlier: Fields, later: Fields) -> Fields:
        """Two totals, or two tables. The last of those may be the segments' counts."""
        operator, count = self.accumulator.operator, len(self.accumulator.operator.fields)
        fields = operator.apply(earlier[:count], later[:count])
        whole = [np.broadcast_to(each, earlier[0].shape) for each in fields]
        return [*whole, *map(np.add, earlier[count:], later[count:])]

    def finished(self, table: Fields, block: Region) -> Task:
        """The results, from the table of all the rows in this block of the other axes."""
        task = Task(self.extras.numbers)
        region = _along(block, self.axis, range(table[0].shape[self.axis]))
        count = [] if self.accumulator.reads_count else [building.literal(0, INT64)]
        operands = *map(task.input, table), *count, *self.extras.on(task, [], region)
        task.label = self._label("of_totals")
        task.results = _applied(self.accumulator.leave, operands, self.dtypes)
        return task

    def _summary(self, load: Load, chunk: Chunk, site: Site) -> Summary:
        rows, accumulator = len(chunk.region[self.axis]), self.accumulator
        edges = np.array([0, rows]) if chunk.edges is None else chunk.edges
        passed = edges[:2] if self.is_reversed else edges[-2:]
        count, is_cut_off = int(passed[1] - passed[0]), edges.size > 2
        if not count:
            return Summary(None, 0, is_cut_off)
        task, elements = _task_for(load, chunk)
        if self.is_reversed:
            accumulator = _mirrored(accumulator)
        if sums := self.float_sums:
            ranks = "int32" if rows < 2**31 - 1 else "int64"  # A vector holds twice as many.
            accumulator = with_last_weights(
                accumulator, sums, len(elements), self.is_reversed, ranks
            )
            elements.append(building.iota(building.along(self.axis, rows, len(chunk.region))))
        groups = Groups(1, task.input(passed), covers=False)
        task.results = _totals(self._label("partial"), accumulator, elements, self.axis, groups)
        totals = [*map(np.asarray, task.run(Site(site.device)))]
        fields = len(self.accumulator.operator.fields)
        return Summary(totals[:fields], count, is_cut_off, totals[fields:])

    def _prefixes(
        self,
        task: Task,
        label: Label,
        elements: list[Node],
        chunk: Chunk,
        around: Surroundings,
        carry: list[Node],
        walk: Walk,
    ) -> list[Node]:
        walk = walk._replace(include_initial=walk.include_initial and around.is_first)
        edges, rows = chunk.edges, len(chunk.region[self.axis]) + walk.include_initial
        line = building.along(self.axis, rows, len(chunk.region))

        def is_within(ends: Sequence[int]) -> Node:
            start, stop = (task.number(np.int64(each)) for each in ends)
            return building.elementwise(_is_within, building.iota(line), start, stop)

        # The rows that the carry reaches, those whose total is passed on, and those in a segment.
        groups, is_reached = None, task.number(np.bool_(around.carry.rows))
        is_passed = is_kept = building.literal(True, BOOL)
        if edges is not None:
            groups, ends = Groups(edges.size - 1, task.input(edges)), edges.tolist()
            reached, passed = (ends[:2], ends[-2:])[:: -1 if walk.reverse else 1]
            is_reached = is_within(reached if around.carry.rows else (0, 0))
            is_passed = is_within(passed)
            is_kept = is_kept if self.covers else is_within((ends[0], ends[-1]))
        raw, dtypes = _raw(self.accumulator, counts=False)
        totals = building.scan(label, fixed(raw), (*elements,), dtypes, self.axis, walk, groups)
        lag = walk.exclusive + walk.include_initial  # The last element in a prefix is so far back.
        rank = building.iota(line, -lag, -1 if walk.reverse else 1)
        bounds = map(task.input, self._bounds(around, carry[0].shape))
        operands = is_reached, is_passed, is_kept, rank, *carry, *totals, *bounds
        expression = _continuing(self.accumulator, self.float_sums, _types(operands))
        return _applied(expression, operands, self.dtypes)

    @np.errstate(all="ignore")
    def _bounds(self, around: Surroundings, shape: tuple[int, ...]) -> list[HostArray]:
        """The ceiling and the last weight of each float sum; see settling.py."""
        if not (sums := self.float_sums):
            return []
        fields = around.next_carry.fields or self.accumulator.operator.neutral
        ends = evaluate(self.accumulator.leave, *fields)
        ranks = around.own.last_weights or [np.full(shape, HAS_NEGATIVE)] * len(sums)
        pairs = zip(sums, map(widened, ranks), strict=True)
        return [
            a for k, last in pairs for a in (np.where(last == HAS_NEGATIVE, np.inf, ends[k]), last)
        ]

    def _label(self, role: str, is_main: bool = False) -> Label:
        return Label(self.label.operation, f"{self.label.types}_{role}", "given", is_main)


def _task_for(load: Load, chunk: Chunk) -> tuple[Task, list[Node]]:
    task = Task(load.numbers)
    first, *others = load.on(task, chunk.arrays, chunk.region)
    return task, [building.broadcast(first, _shape_of(chunk.region)), *others]


def _shape_of(region: Region) -> tuple[int, ...]:
    return tuple(map(len, region))


def _along(region: Region, axis: int, own: range) -> Region:
    return *region[:axis], own, *region[axis + 1 :]


def _types(nodes: Sequence[Node]) -> tuple[str, ...]:
    return tuple(name_of(each.dtype) for each in nodes)


def _totals(
    label: Label,
    accumulator: Accumulator,
    elements: Sequence[Node],
    axis: int,
    groups: Groups,
    counts: bool = False,
) -> tuple[Node, ...]:
    raw, dtypes = _raw(accumulator, counts)
    return building.reduce(label, fixed(raw), (*elements,), dtypes, (axis,), groups)


@functools.lru_cache(256)
def _raw(accumulator: Accumulator, counts: bool) -> tuple[Accumulator, tuple[Dtype, ...]]:
    """One whose results are its fields, and perhaps the number of rows; and their dtypes."""
    *fields, count = parameters([*accumulator.operator.fields, INDEX])
    leave = freeze([*fields, cast(count, "int64")] if counts else fields)
    raw = Accumulator(accumulator.operator, accumulator.enter, leave)
    return raw, tuple(map(np.dtype, leave.dtypes))


@functools.lru_cache(256)
def _mirrored(accumulator: Accumulator) -> Accumulator:
    return accumulator._replace(operator=accumulator.operator.mirrored())


@dataclass(frozen=True)
class _Result:
    """One result of an expression, as a function for an elementwise node."""

    expression: Expression
    position: int
    dtype: str

    def __call__(self, *operands: Value) -> Value:
        return cast(inline(self.expression, *operands)[self.position], self.dtype)


def _applied(
    expression: Expression, operands: Sequence[Node], dtypes: Sequence[Dtype]
) -> list[Node]:
    functions = (_Result(expression, k, name_of(each)) for k, each in enumerate(dtypes))
    return [building.elementwise(each, *operands) for each in functions]


def _is_within(row: Value, start: Value, stop: Value) -> Value:
    is_within: Value = (row >= start) & (row < stop)
    return is_within


def _after_carry(
    accumulator: Accumulator, is_reached: Value, given: list[Value]
) -> tuple[list[Value], list[Value]]:
    """`given` starts with the carry and the totals. It gives those joined, and the rest."""
    count = len(accumulator.operator.fields)
    joined = inline(accumulator.operator.combine, *given[: 2 * count])
    pairs = zip(joined, given[count : 2 * count], strict=True)
    return [where(is_reached, *pair) for pair in pairs], given[2 * count :]


@functools.lru_cache(256)
def _ending(accumulator: Accumulator, dtypes: tuple[str, ...]) -> Expression:
    """The results of the segments that end in a chunk. The carry belongs to the first."""
    segment, carried, count, *given = parameters(dtypes)
    totals, options = _after_carry(accumulator, (segment == 0) & (carried != 0), given)
    count = count + where(segment == 0, carried, 0)
    return freeze(inline(accumulator.leave, *totals, count, *options))


@functools.lru_cache(256)
def _continuing(
    accumulator: Accumulator, sums: tuple[int, ...], dtypes: tuple[str, ...]
) -> Expression:
    """A chunk's prefixes, settled against the total from which the next chunk starts."""
    is_reached, is_passed, is_kept, rank, *given = parameters(dtypes)
    totals, bounds = _after_carry(accumulator, is_reached, given)
    results = inline(accumulator.leave, *totals)
    for k, ceiling, last_weight in zip(sums, bounds[::2], bounds[1::2], strict=True):
        results[k] = where(is_passed, settled(results[k], rank, ceiling, last_weight), results[k])
    return freeze(where(is_kept, each, constant(0, each.type)) for each in results)
