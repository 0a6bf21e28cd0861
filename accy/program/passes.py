"""Fits some nodes onto one primitive: what they read is its load, and what follows is its store."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from accy.expressions.access import NamedArray, Space, clip, index, size
from accy.expressions.dtypes import INDEX, name_of, part_of, record_bytes
from accy.expressions.expression import Expression
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, inline, parameter, where
from accy.expressions.tracing import parameters as parameters_of
from accy.model.hazards import Hazard
from accy.primitives.map.map import Map
from accy.primitives.primitive import Fused, Primitive, Sizes
from accy.primitives.scan.axis import AxisScan
from accy.primitives.scan.flat import FlatScan
from accy.primitives.scan.windows import MovingWindows
from accy.primitives.segment import spread
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.reduce import SegmentReduce
from accy.primitives.segment.scan import SegmentScan
from accy.primitives.segment.tables import MOST_WARP_TABLE_BYTES, TableReduce, reads_count
from accy.program import places
from accy.program.building import as_uploaded
from accy.program.checks import Ids, Indices, Rule
from accy.program.nodes import (
    Field,
    Groups,
    Label,
    Node,
    Pair,
    Reduce,
    Scan,
    Spread,
    Walk,
    Window,
    Work,
    storage_of,
)
from accy.program.numbers import Passing
from accy.program.places import Axis, Digit, Given, Place
from accy.program.reading import Reader, Use, type_of
from accy.runtime.launching import Retry, Shape
from accy.statistics.narrow_sums import in_narrow_parts
from accy.statistics.siblings import apart, side_by_side
from accy.statistics.statistic import Accumulator
from accy.tuning.key import bucket


@dataclass(eq=False)
class Pass:
    """A primitive, with the stored nodes that it reads and those that it gives."""

    label: Label
    primitive: Primitive
    sizes: Sizes
    sources: dict[str, Node]  # By the names of the primitive's operands.
    outputs: Sequence[Node]
    factors: dict[str, list[int]] | None = None  # Of its sizes, if it can be resized.
    retry: Retry | None = None
    numbers: Passing | None = None
    works: Sequence[Work] = ()
    reasons: Sequence[str] = ()  # Why each output is stored.
    # For a reduction by ids: the same pass for when they turn out to be sorted.
    if_sorted: Callable[[], "Pass"] | None = None

    def watched(self) -> set[tuple[Node, Rule]]:
        """The arrays of ids and indices in which the CPU's kernel is sure to notice any stray.

        For indices, its load must read every one. So no row may be outside the segments.
        """
        primitive, found = self.primitive, set[tuple[Node, Rule]]()
        if type(primitive) is TableReduce:
            found.add((storage_of(self.sources["ids"]), Ids(self.sizes["segments"])))
        groups = (getattr(each, "groups", None) for each in self.works)
        if (
            isinstance(primitive, Fused)
            and not self.if_sorted
            and all(not g or g.covers for g in groups)
        ):
            steps = primitive.load.steps
            for step in filter(lambda each: each.op == "watched", steps):
                extent = self.sizes[steps[step.operands[1]].detail]
                found.add((self.sources[step.detail], Indices(extent)))
        return found


@dataclass
class Fitter:
    """Makes one pass. `fields` are those of its work that the program reads."""

    reader: Reader
    label: Label
    outputs: Sequence[Node]
    on_cpu: bool
    fields: Sequence[Field] = ()
    _written: list[tuple[Node, Place, list[Use]]] = field(default_factory=list)

    def map(self) -> Pass:
        reader, axes = self.reader, _axes(self.outputs[0].shape)
        self._ask_for_outputs(_place_along(axes))
        named = reader.name({"axis": axes})["axis"]
        rows = named[:-1] or named  # With the last axis as columns, a broadcast row moves in runs.
        values = [reader.value(use) for _, _, uses in self._written for use in uses]
        load = freeze(values)
        store = self._store(iter(parameters_of(load.dtypes)))
        return self._pass(
            _primitive(Map, *self.label[:2], Space(rows, named[len(rows) :]), load, store)
        )

    def reduce_along_axes(self, works: Sequence[Reduce]) -> Pass:
        reader, axes, reduced = self.reader, _axes(works[0].extents), works[0].axes
        # The kept axes after the last reduced one are the columns, so loads along them coalesce.
        end = max((k + 1 for k in reduced if axes[k].extent != 1), default=len(axes))
        kept = [k for k in range(len(axes)) if k not in reduced]
        groups = {
            "segments": [axes[k] for k in kept if k < end],
            "length": [axes[k] for k in reduced],
            "width": [axes[k] for k in kept if k >= end],
        }
        uses = self._ask_for_reductions(works, _place_along(axes), _place_along(axes, kept))
        segments, length, columns = reader.name(groups).values()
        space, segments = Space(segments + length, columns), segments or ("segments",)
        return self._reduction(works, uses, segments, SegmentReduce, space, None, True, segments)

    def reduce_in_groups(self, works: Sequence[Reduce], groups: Groups) -> Pass:
        """By offsets; or by ids, into tables."""
        reader, (axis,), axes = self.reader, works[0].axes, _axes(works[0].extents)
        rows, segments = Axis(axes[axis].extent, False), Axis(groups.segments, False)
        loaded = _place_along(axes, at=axis, digit=self._through_order(groups, rows))
        uses = self._ask_for_reductions(works, loaded, _place_along(axes, at=axis, digit=segments))
        columns = self._name_rows(rows, axes, axis, segments)
        space = Space(("rows",), columns)
        if groups.ids is None:
            offsets = self._offsets(groups)
            return self._reduction(
                works, uses, ("segments",), SegmentReduce, space, offsets, groups.rising
            )
        reader.sources["ids"] = groups.ids
        ids = NamedArray("ids", name_of(groups.ids.dtype), ("rows",))
        return self._reduction(works, uses, ("segments",), TableReduce, space, ids)

    def scan_along_axis(self, scan: Scan) -> Pass:
        reader, axes, axis, walk = self.reader, _axes(scan.shape), scan.axis, scan.walk
        line = Axis(scan.shape[axis], False)
        outer, inner = axes[:axis], axes[axis + 1 :]
        if line.extent == 1 and not walk.include_initial:  # Its lines then lie end to end.
            outer, inner = outer + inner, []
        is_one_line = all(each.extent == 1 for each in outer)
        is_flat = is_one_line and all(each.extent == 1 for each in inner) and not any(walk[1:])
        along = "count" if is_flat else "period" if walk.include_initial else "length"
        read: Digit = line
        if walk.include_initial:
            read = Given(line.extent - 1, "length", index(along) - 1)
        place = _place_along(axes, at=axis, digit=line)
        uses = self._ask_for_scan(scan, _place_along(axes, at=axis, digit=read), place)
        named = reader.name({"outer": outer, along: [line], "inner": inner})
        reader.sizes["length"] = scan.extents[axis]
        if is_flat:
            return self._scan(scan, uses, along, FlatScan, Space((along,)))
        # One line with an initial element needs no division to find its place.
        lines = named["outer"] or (() if walk.include_initial else ("outer",))
        space = Space((*lines, along), named["inner"] or ("inner",))
        return self._scan(
            scan, uses, along, AxisScan, space, walk.reverse, int(walk.include_initial)
        )

    def scan_in_groups(self, scan: Scan, groups: Groups) -> Pass:
        axes, axis = _axes(scan.shape), scan.axis
        rows = Axis(scan.shape[axis], False)
        place = _place_along(axes, at=axis, digit=self._through_order(groups, rows))
        uses = self._ask_for_scan(scan, place, place)
        # There is always a width, so that a kernel exported from 1-D input takes several columns.
        columns = self._name_rows(rows, axes, axis, Axis(groups.segments), ("width",))
        offsets, space = self._offsets(groups), Space(("rows",), columns)
        bounds = None if groups.covers else offsets
        return self._scan(
            scan, uses, "rows", SegmentScan, space, offsets, scan.walk.reverse, bounds=bounds
        )

    def windows(self, work: Window, groups: Groups) -> Pass:
        axes, axis, rows = _axes(work.shape), work.axis, Axis(work.shape[work.axis], False)
        place = _place_along(axes, at=axis, digit=self._through_order(groups, rows))
        uses = self._ask_for_reductions([work], place, place)
        space = Space(("rows",), self._name_rows(rows, axes, axis, Axis(groups.segments)))
        self.reader.sizes["window"] = work.length
        return self._reduction([work], uses, ("rows",), MovingWindows, space, self._offsets(groups))

    def spread(self, work: Spread) -> Pass:
        reader, axes, axis, groups = self.reader, _axes(work.shape), work.axis, work.groups
        rows, segment = Axis(work.shape[axis], False), cast(parameter("uint32"), INDEX)
        in_tables = _place_along(axes, at=axis, digit=Given(groups.segments, "segments", segment))
        tables = [reader.ask(each, in_tables) for each in work.tables]
        self._own([work])
        self._ask_for_outputs(_place_along(axes, at=axis, digit=self._through_order(groups, rows)))
        space = Space(("rows",), self._name_rows(rows, axes, axis, Axis(groups.segments)))
        reader.enter(*([("segments", *space.columns)] if groups.segments != 1 else []))
        results = segment < size("segments"), *map(reader.value, tables)
        reader.enter(("rows", *space.columns))
        store = freeze(inline(self._epilogue(), *results))
        offsets = self._offsets(groups)
        return self._pass(spread.Spread(*self.label[:2], space, spread.NO_LOAD, store, offsets))

    def _ask_for_reductions(
        self, works: Sequence[Reduce | Window], loaded: Place, stored: Place
    ) -> tuple[list[Use], list[Use]]:
        elements = [self.reader.ask(each, loaded) for work in works for each in work.elements]
        options = [self.reader.ask(each, stored) for work in works for each in work.options]
        self._own(works)
        self._ask_for_outputs(stored)
        return elements, options

    def _ask_for_scan(
        self, scan: Scan, loaded: Place, stored: Place
    ) -> tuple[list[Use], list[Use]]:
        elements = [self.reader.ask(each, loaded) for each in scan.elements]
        starts = [self.reader.ask(each, stored) for each in scan.starts]
        self._own([scan])
        self._ask_for_outputs(stored)
        return elements, starts

    def _reduction(
        self,
        works: Sequence[Reduce | Window],
        uses: tuple[list[Use], list[Use]],
        segments: tuple[str, ...],
        kind: Callable[..., Primitive],
        space: Space,
        *structure: object,
    ) -> Pass:
        self.reader.enter((*space.rows, *space.columns))
        elements = freeze(map(self.reader.value, uses[0]))
        self.reader.enter((*segments, *space.columns))
        expressions = elements, freeze(map(self.reader.value, uses[1])), self._epilogue()
        forms = tuple((len(w.elements), len(w.options), _types_of(w)) for w in works)

        def primitive(accumulators: tuple[Accumulator, ...]) -> Primitive:
            fused = _fused_reduction(accumulators, forms, *expressions)
            return _primitive(kind, *self.label[:2], space, *fused, *structure)

        accumulators = [work.accumulator(self.on_cpu) for work in works]
        if self.on_cpu and kind is SegmentReduce:
            accumulators = [*map(in_narrow_parts, accumulators)]
        return self._with_retry(primitive, accumulators)

    def _scan(
        self,
        scan: Scan,
        uses: tuple[list[Use], list[Use]],
        along: str,
        kind: Callable[..., Primitive],
        space: Space,
        *structure: object,
        bounds: NamedArray | None = None,
    ) -> Pass:
        spaces = [(*space.rows, *space.columns)]
        if scan.walk.include_initial and scan.extents[scan.axis] != 1:
            spaces.append((*space.rows[:-1], "length", *space.columns))
        self.reader.enter(*spaces)
        self.reader.sizes["exclusive"] = int(scan.walk.exclusive)
        expressions = *(freeze(map(self.reader.value, each)) for each in uses), self._epilogue()
        form = _types_of(scan), along, scan.walk._replace(exclusive=False), bounds

        def primitive(accumulators: tuple[Accumulator, ...]) -> Primitive:
            fused = _fused_scan(*accumulators, *form, *expressions)
            return _primitive(kind, *self.label[:2], space, *fused, *structure)

        return self._with_retry(primitive, [scan.accumulator(self.on_cpu)])

    def _with_retry(
        self, primitive: Callable[[tuple[Accumulator, ...]], Primitive], plain: list[Accumulator]
    ) -> Pass:
        made = self._pass(primitive(tuple(plain)))
        if self.on_cpu and any(each.careful for each in plain):
            hazards = functools.reduce(Hazard.__or__, (each.hazards for each in plain))
            made.retry = Retry(primitive(tuple(each.careful or each for each in plain)), hazards)
        return made

    def _own(self, works: Sequence[Work]) -> None:
        """The epilogue takes the results of each work in turn, as its parameters."""
        counts = itertools.accumulate((len(each.layouts) for each in works), initial=0)
        firsts: dict[Node, int] = dict(zip(works, counts, strict=False))
        for each in self.fields:
            position = firsts[each.operands[0]] + each.position
            self.reader.results[each] = parameter(type_of(each.dtype), position)

    def _ask_for_outputs(self, place: Place) -> None:
        self.reader.writes_at(place)
        for output in self.outputs:
            own = places.reshaped(place, output.shape)
            parts = output.operands if type(output) is Pair else (output,)
            self._written.append((output, place, [self.reader.ask(each, own) for each in parts]))

    def _epilogue(self) -> Expression:
        values = (self.reader.value(use) for _, _, uses in self._written for use in uses)
        return self._store(values)

    def _store(self, values: Iterator[Value]) -> Expression:
        writes = []
        for k, (output, place, uses) in enumerate(self._written):
            is_pair = len(uses) == 2
            dtype = type_of(part_of(output.dtype) if is_pair else output.dtype)
            array, at = self.reader.array(f"y{k or ''}", dtype, place)
            if is_pair:
                array, self.reader.sizes["parts"] = array._replace(axes=(*array.axes, "parts")), 2
                writes += [array.write(next(values), parts=part, **at) for part in range(2)]
            else:
                writes.append(array.write(next(values), **at))
        return freeze(writes)

    def _name_rows(
        self, rows: Axis, axes: list[Axis], axis: int, segments: Axis, default: tuple[str, ...] = ()
    ) -> tuple[str, ...]:
        """Names the axes. It returns the columns' names, or `default` if there are none."""
        groups = {"rows": [rows], "segments": [segments], "width": axes[:axis] + axes[axis + 1 :]}
        return self.reader.name(groups)["width"] or default

    def _through_order(self, groups: Groups, rows: Axis) -> Digit:
        if groups.order is None:
            return rows
        order = self.reader.sources["order"] = as_uploaded(groups.order, self.on_cpu)
        return Given(
            rows.extent, "rows", NamedArray("order", name_of(order.dtype), ("rows",)).read()
        )

    def _offsets(self, groups: Groups) -> NamedArray:
        assert groups.offsets
        offsets = self.reader.sources["offsets"] = as_uploaded(groups.offsets, self.on_cpu)
        return offsets_array(name_of(offsets.dtype))

    def _pass(self, primitive: Primitive) -> Pass:
        sizes, sources, factors = self.reader.sizes, self.reader.sources, self.reader.factors
        return Pass(self.label, primitive, sizes, sources, self.outputs, factors)


def suits_tables(works: Sequence[Reduce], groups: Groups) -> bool:
    """Whether the CPU can keep a table of the segments, so that no ids are sorted."""
    extents, operators = works[0].extents, [each.accumulator(True).operator for each in works]
    rows = extents[works[0].axes[0]]
    # A table's entry adds its rows one by one, and a larger table takes more rows, so too many
    # segments would cost accuracy.
    most = 2**17 if any(each.dtype == np.float64 for each in works) else 2**22
    is_plain = all(each.commutative and not each.in_sequence for each in operators)
    is_one_column = math.prod(extents) == rows > 0 and groups.segments > 0
    return is_plain and is_one_column and bucket(groups.segments) <= min(most, bucket(rows))


def suits_warp_tables(works: Sequence[Reduce], groups: Groups) -> bool:
    """Whether each warp on CUDA can keep such a table, even if the works share a pass."""
    accumulators = [each.accumulator(False) for each in works]
    fields = [field for each in accumulators for field in each.operator.fields]
    fields += ["uint32"] * any(reads_count(each.leave) for each in accumulators)
    commutes = all(each.operator.commutative for each in accumulators)
    if not (commutes and all(suits_tables([each], groups) for each in works)):
        return False
    return bucket(groups.segments) * record_bytes(tuple(fields)) <= MOST_WARP_TABLE_BYTES


@functools.lru_cache(1024)
def _primitive(kind: Callable[..., Primitive], *fields: object) -> Primitive:
    """Other sizes get the same object, which has worked out its operands and scalars already."""
    return kind(*fields)


def _axes(shape: Shape) -> list[Axis]:
    return [*map(Axis, shape)]


def _place_along(
    axes: Sequence[Axis],
    kept: Sequence[int] | None = None,
    at: int = -1,
    digit: Digit | None = None,
) -> Place:
    """The pass's current element. Only the axes `kept` count, and `digit` replaces axis `at`."""
    positions = range(len(axes)) if kept is None else kept
    return tuple([(digit if k == at and digit else axes[k],) for k in positions])


def _types_of(work: Work) -> tuple[str, ...]:
    return tuple([name_of(each.dtype) for each in work.layouts])


@functools.lru_cache(1024)
def _fused_reduction(
    accumulators: tuple[Accumulator, ...],
    forms: tuple[tuple[int, int, tuple[str, ...]], ...],  # Elements, options and results' dtypes.
    elements: Expression,
    options: Expression,
    epilogue: Expression,
) -> tuple[Expression, Expression, Monoid]:
    """The load, the store and the operator."""
    operators = tuple(each.operator for each in accumulators)
    operator = side_by_side(operators)
    *totals, count = parameters_of([*operator.fields, INDEX])
    operands, given = iter(inline(elements)), iter(inline(options))
    fields, results = list[Value](), list[Value]()
    for each, own, (width, extras, dtypes) in zip(
        accumulators, apart(totals, operators), forms, strict=True
    ):
        fields += each.entered([*itertools.islice(operands, width)])
        results += map(
            cast, inline(each.leave, *own, count, *itertools.islice(given, extras)), dtypes
        )
    return freeze(fields), freeze(inline(epilogue, *results)), operator


@functools.lru_cache(1024)
def _fused_scan(
    accumulator: Accumulator,
    dtypes: tuple[str, ...],
    along: str,
    walk: Walk,
    bounds: NamedArray | None,
    elements: Expression,
    starts: Expression,
    epilogue: Expression,
) -> tuple[Expression, Expression, Monoid]:
    """The load, the store and the operator. With offsets as `bounds`, rows outside give 0."""
    operator, row = accumulator.operator.for_scans(), index(along)
    fields, totals = accumulator.entered(inline(elements)), parameters_of(operator.fields)
    if walk.include_initial:
        fields = _where(row == 0, inline(operator.identity), fields)
    if starts.results:  # The start joins the first element, or the prefixes alone might overflow.
        start = accumulator.entered(inline(starts))
        is_first = row == (size(along) - 1 if walk.reverse else 0)
        fields = _where(is_first, inline(operator.combine, *start, *fields), fields)
        totals = _where(is_first & (size("exclusive") == 1), start, totals)
    results = inline(accumulator.leave, *totals)
    if bounds:
        begin, end = (clip(bounds.read(edges=at), size("rows")) for at in (0, size("segments")))
        zeros = [constant(0, each.type) for each in results]
        results = _where((row >= begin) & (row < end), results, zeros)
    return freeze(fields), freeze(inline(epilogue, *map(cast, results, dtypes))), operator


def _where(condition: Value, chosen: Sequence[Value], others: Sequence[Value]) -> list[Value]:
    return [where(condition, *pair) for pair in zip(chosen, others, strict=True)]
