"""The functions that a hand-written kernel calls, made from an operator, a load and a store.

Here named axes become flat indices, and neighbouring accesses become vectors. These steps result:

| op    | operands                                            | detail                    |
|-------|-----------------------------------------------------|---------------------------|
| load  | a flat index; if it may stray, the array's size too | the array; lanes, or 0    |
| lane  | a loaded vector                                     | the array; which lane     |
| prefetch | a flat index                                     | the array; 0              |
| store | whether to, a flat index, and a value for each lane | the array; lanes, or 0    |
"""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from accy.expressions.access import NamedArray, Space, ravel, size, unravel
from accy.expressions.dtypes import INDEX, RECORD, words_in
from accy.expressions.expression import Expression, Step
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, inline, thaw, where

PADDING = 16  # A Vulkan buffer is padded to a multiple of so many elements.


class Parameter(NamedTuple):
    name: str
    dtype: str
    length: int = 0  # If it is an array.

    def values(self) -> list[Value]:
        names = [f"{self.name}[{k}]" for k in range(self.length)] or [self.name]
        return [Value("parameter", self.dtype, detail=name) for name in names]


class Routine(NamedTuple):
    name: str
    inputs: tuple[Parameter, ...]
    output: Parameter | None  # An array is filled, and one value is returned.
    body: Expression

    @property
    def scalars(self) -> list[str]:
        return [*self.body.details("scalar")]

    @property
    def accesses(self) -> list[tuple[NamedArray, bool, int]]:
        """Each array, whether it is written, and the lanes in a vector of it, or 0."""
        steps = (step for step in self.body.steps if step.op in ("load", "prefetch", "store"))
        return [*dict.fromkeys((s.detail[0], s.op == "store", s.detail[1]) for s in steps)]


class Patch(NamedTuple):
    """The cells that a thread moves at once. Several rows are taken only if they are whole."""

    rows: int = 1
    columns: int = 1
    lanes: int = 0  # If the patch always starts at a multiple of its size: the lanes in a vector.
    whole_rows: bool = False  # Whether the width is known to be `columns`.
    overhangs: bool = False  # Whether it may pass the end. A load then gives rubbish there.
    # For a space with no columns: whether the patch's rows differ only along the last axis.
    within_line: bool = False

    @property
    def cells(self) -> int:
        return self.rows * self.columns


_LOOKED_UP_AHEAD = 16
_ROW, _COLUMN, _LANE, _COUNT = (Parameter(n, INDEX) for n in ("row", "column", "lane", "count"))


def operator_routines(monoid: Monoid) -> list[Routine]:
    def routine(name: str, expression: Expression, *names: str) -> Routine:
        inputs = tuple(Parameter(each, RECORD) for each in names)
        fields = [f for each in inputs for f in fields_of(*each.values(), dtypes=monoid.fields)]
        body = freeze([record(inline(expression, *fields))])
        return Routine(name, inputs, Parameter("", RECORD), body)

    return [
        routine("identity", monoid.identity),
        routine("combine", monoid.combine, "a", "b"),
        routine("settle", monoid.settle, "prefix", "local", "total", "end"),
    ]


def word_routines(monoid: Monoid) -> list[Routine]:
    """An accumulator to 32-bit words and back; and with every NaN made the same NaN."""
    whole, result = Parameter("value", RECORD), Parameter("", RECORD)
    fields = fields_of(*whole.values(), dtypes=monoid.fields)
    split = [Value("word", "uint32", f, detail=k) for f in fields for k in range(words_in(f.type))]
    words = Parameter("words", "uint32", len(split))
    given, joined = iter(words.values()), []
    for dtype in monoid.fields:
        low = next(given)
        joined.append(Value("of_words", dtype, low, next(given) if words_in(dtype) > 1 else low))
    canonical = [where(np.isnan(f), np.nan, f) if f.dtype.kind == "f" else f for f in fields]
    return [
        Routine("to_words", (whole,), words, freeze(split)),
        Routine("from_words", (words,), result, freeze([record(joined)])),
        Routine("with_one_nan", (whole,), result, freeze([record(canonical)])),
    ]


def load_routine(
    load: Expression, space: Space, patch: Patch | None = None, *, clamps: bool = False
) -> Routine:
    """`load(row, column)`, or `load_patch(row, column, cells)`.

    If it `clamps`, each index that is given is held within its own axis, which must not be empty.
    That is one test for a whole gathered row, where otherwise each read has its own.
    """
    lowering = _Lowering(load, space, patch or Patch(), clamps)
    cells = [record(lowering.run(cell, [])) for cell in range(lowering.patch.cells)]
    output = Parameter("cells", RECORD, patch.cells if patch else 0)
    return Routine("load_patch" if patch else "load", (_ROW, _COLUMN), output, freeze(cells))


def run_routine(load: Expression, space: Space) -> Routine:
    """`load_in_run(row, column, lane)`, for the cell at `column + lane`, with indices clamped.

    The lane must not pass the end of the last axis. So the lanes share the other axes' indices.
    """
    lowering, (lane,) = _Lowering(load, space, Patch(), clamps=True), _LANE.values()
    indices, last = lowering.column_indices[0], space.columns[-1]
    lowering.column, indices[last] = lowering.column + lane, indices[last] + lane
    output = Parameter("", RECORD)
    return Routine(
        "load_in_run", (_ROW, _COLUMN, _LANE), output, freeze([record(lowering.run(0, []))])
    )


def prefetch_routine(load: Expression, space: Space) -> Routine:
    """`prefetch(row, column)`, which has the cache fetch what the load reads there.

    With no columns, that is the arrays that it streams. With columns, it is the rows that it
    streams or gathers; and for a later row, what it looks up through an order, which may say where
    those are.
    """
    later = np.minimum(_ROW.values()[0] + _LOOKED_UP_AHEAD, _product(space.rows) - 1)
    own, ahead = (_Lowering(load, space, Patch(), True, row) for row in (None, later))
    for lowering in (own, ahead):
        lowering.watches = False
        lowering.run(0, [])
    loads = own.fetched + ahead.looked_up * bool(space.columns)
    return _prefetching("prefetch", (_ROW, _COLUMN), loads)


def row_prefetch_routine(load: Expression, space: Space) -> Routine:
    """`prefetch_for_row(row)`, for what the load streams and no column changes, such as indices."""
    lowering = _Lowering(load, space, Patch(), clamps=True)
    lowering.run(0, [])
    return _prefetching("prefetch_for_row", (_ROW,), lowering.by_row)


def _prefetching(name: str, inputs: tuple[Parameter, ...], loads: Sequence[Value]) -> Routine:
    wanted = [Value("prefetch", "uint32", *each.operands, detail=each.detail) for each in loads]
    return Routine(name, inputs, None, freeze(wanted))


def result_prefetch_routine(store: Expression, space: Space) -> Routine:
    """`prefetch_results(row, column)`, which has the cache fetch what the store writes there."""
    lowering = _Lowering(store, space, Patch(), clamps=True)
    own = lowering.row_indices[0] | lowering.column_indices[0]
    writes = (step for step in store.steps if step.op == "write" and not step.detail[1])
    wanted = [
        Value("prefetch", "uint32", lowering.locate(step, own, 0, 0)[0], detail=(step.detail[0], 0))
        for step in writes
    ]
    return Routine("prefetch_results", (_ROW, _COLUMN), None, freeze(wanted))


def store_routine(
    store: Expression,
    fields: Sequence[str],
    space: Space,
    patch: Patch | None = None,
    *,
    counted: bool = False,
    clamps: bool = False,
) -> Routine:
    """`store(row, column, cell)`, or `store_patch` with an array of cells.

    The store's parameters are the fields. If it is `counted`, it and the routine also take the
    number of rows that were combined.
    """
    lowering = _Lowering(store, space, patch or Patch(), clamps)
    cells = Parameter("cells", RECORD, patch.cells) if patch else Parameter("cell", RECORD)
    for cell, value in enumerate(cells.values()):
        lowering.run(cell, [*fields_of(value, dtypes=fields), *_COUNT.values()])
    inputs = _ROW, _COLUMN, cells, *[_COUNT] * counted
    return Routine("store_patch" if patch else "store", inputs, None, freeze(lowering.stores))


def index_routine(name: str, expression: Expression, axis: str) -> Routine:
    """`name(row)`, for an expression that gives an index for each place along one axis."""
    results = _Lowering(expression, Space((axis,)), Patch()).run(0, [])
    return Routine(name, (_ROW,), Parameter("", INDEX), freeze(results))


def record(fields: Sequence[Value]) -> Value:
    return Value("record", RECORD, *fields)


def fields_of(whole: Value, *, dtypes: Sequence[str]) -> list[Value]:
    return [Value("field", dtype, whole, detail=k) for k, dtype in enumerate(dtypes)]


class _Lowering:
    """Repeats an expression for each cell of a patch. Freezing merges what the cells share."""

    def __init__(
        self,
        expression: Expression,
        space: Space,
        patch: Patch,
        clamps: bool = False,
        row: Value | None = None,
    ) -> None:
        self.row: Value = _ROW.values()[0] if row is None else row
        (self.column,) = _COLUMN.values()
        if patch.within_line:  # That axis stands for the columns, so gathered lines are vectors.
            space = Space(space.rows[:-1], space.rows[-1:])
            patch = Patch(1, patch.rows, patch.lanes, overhangs=patch.overhangs)
            self.column, self.row = unravel(self.row, ("line", *space.columns), size).values()
        self.expression, self.space, self.patch, self.clamps = expression, space, patch, clamps
        self.watches = True
        self.fetched: list[Value] = []  # The loads that are worth a prefetch.
        self.looked_up: list[Value] = []  # Those of single elements, at places that were read.
        self.by_row: list[Value] = []  # Those of single elements, at the row's own place.
        self.width = patch.columns if patch.whole_rows else _product(space.columns)
        if patch.whole_rows or not space.columns:
            self.column = constant(0, INDEX)
        self.row_indices = [*_neighbours(self.row, space.rows, patch.rows)]
        self.column_indices = [*_neighbours(self.column, space.columns, patch.columns)]
        self.stores: list[Value] = []
        self._lanes: dict[Step, list[Value]] = {}  # The lanes of a vector that is to be stored.
        self._by_column: set[int] = set()  # The steps whose values differ along a row.
        for position, step in enumerate(expression.steps):
            axes = (
                step.detail[0].axes if step.op == "read" else [step.detail] * (step.op == "index")
            )
            if step.op == "parameter" or {*axes} & {*space.columns} or self._varies(step.operands):
                self._by_column.add(position)

    def run(self, cell: int, arguments: Sequence[Value]) -> list[Value]:
        down, across = divmod(cell, self.patch.columns)
        own = self.row_indices[down] | self.column_indices[across]

        def apply(step: Step, operands: list[Value]) -> Any:
            match step.op:
                case "parameter":
                    return arguments[step.detail]
                case "index":
                    return own[step.detail]
                case "watched":
                    return self._watched(*operands)
                case "read" | "write":
                    given = dict(zip(step.detail[1], operands, strict=False))
                    if self.clamps and step.op == "read":
                        return self._read_clamped(step, own, given)
                    place = self.locate(step, own | given, down, across)
                    if step.op == "read":
                        return self._read(step.detail[0], *place)
                    return self._write(step, operands[-1], down, across, *place)
            return thaw(step, operands)

        return self.expression.interpret(apply)

    def _varies(self, operands: Sequence[int]) -> bool:
        return not self._by_column.isdisjoint(operands)

    def locate(
        self, step: Step, indices: dict[str, Value], down: int, across: int
    ) -> tuple[Value, int | None, bool]:
        """A flat index; the lane of the vector there, if it is one; and whether it may stray."""
        (array, indexed), patch = step.detail, self.patch
        leading, has_columns = self.space.split(array, indexed)
        is_own = leading == self.space.rows and not indexed
        if is_own and has_columns:
            first = self.row * self.width + self.column
            skip, run = down * patch.columns + across, True
        elif is_own:
            first, skip, run = self.row, down, patch.rows > 1
        else:
            first, skip, run = cast(ravel(leading, indices.__getitem__, size), INDEX), 0, False
            if has_columns and self.space.columns:
                first, skip = first * self.width + self.column, across
                same_row = not (self._varies(step.operands[: len(indexed)]) or patch.rows > 1)
                run = same_row and not {*leading} & {*self.space.columns}
        if not (run and patch.lanes and array.dtype != RECORD):
            return first + skip, None, patch.overhangs or not is_own
        # Without columns, an overhanging vector stays within the buffer's padding.
        strays = not is_own or (patch.overhangs and bool(self.space.columns))
        return first + (skip - skip % patch.lanes), skip % patch.lanes, strays

    def _read(self, array: NamedArray, at: Value, lane: int | None, strays: bool) -> Value:
        limit = [_product(array.axes)] if strays else []
        lanes = 0 if lane is None else self.patch.lanes
        loaded = Value("load", array.dtype, at, *limit, detail=(array, lanes))
        return Value("lane", array.dtype, loaded, detail=(array, lane)) if lanes else loaded

    def _watched(self, index: Value, extent: Value) -> Value:
        """It is clamped here, in its own type, and so not again by a read."""
        extent = cast(extent, index.type)
        seen = Value("watched", index.type, index, extent) if self.watches else index
        return cast(Value("minimum", index.type, seen, extent - 1), INDEX)

    def _read_clamped(self, step: Step, own: dict[str, Value], given: dict[str, Value]) -> Value:
        sources = (self.expression.steps[each].op for each in step.operands)
        held = {
            axis: index if source == "watched" else np.minimum(index, size(axis) - 1)
            for (axis, index), source in zip(given.items(), sources, strict=True)
        }
        array, indices = step.detail[0], own | held
        at = _in_view(array, indices) if array.strides else self.locate(step, indices, 0, 0)[0]
        loaded = self._read(array, at, None, False)
        has_columns = not {*self.space.columns}.isdisjoint(array.axes)
        differs_by_row = given or not {*self.space.rows}.isdisjoint(array.axes)
        if (has_columns and differs_by_row) or not (given or self.space.columns):
            self.fetched.append(loaded)
        elif given:
            self.looked_up.append(loaded)
        elif differs_by_row:
            self.by_row.append(loaded)
        return loaded

    def _write(
        self, step: Step, value: Value, down: int, across: int, at: Value, lane: int | None, _: bool
    ) -> None:
        (array, indexed), patch = step.detail, self.patch
        if value.op == "astype" and (value.type, value.operands[0].type) == ("float16", "float32"):
            value = value.operands[0]  # Storing it rounds it.
        values = self._lanes.setdefault(step, [])
        values.append(value)
        if lane is not None and lane < patch.lanes - 1:
            return
        guards = []
        if indexed or (lane is not None and patch.overhangs and PADDING % patch.cells):
            guards.append(at < _product(array.axes))
        if lane is None and patch.overhangs and patch.rows > 1:
            guards.append(self.row + down < _product(self.space.rows))
        if patch.overhangs and across and not (patch.lanes or patch.whole_rows):
            guards.append(self.column + across < self.width)
        wanted = reduce(operator.and_, guards) if guards else constant(True, "bool")
        detail = array, 0 if lane is None else patch.lanes
        self.stores.append(Value("store", array.dtype, wanted, at, *values, detail=detail))
        values.clear()


def _product(axes: Sequence[str]) -> Value:
    return reduce(operator.mul, map(size, axes)) if axes else constant(1, INDEX)


def _in_view(view: NamedArray, indices: dict[str, Value]) -> Value:
    """How many elements after the view's first one an element lies, which may be negative."""
    at = constant(0, INDEX)
    for axis, strides in zip(view.axes, view.strides, strict=True):
        if not strides:  # Its extent is 1.
            continue
        parts = unravel(indices[axis], [each.extent for each in reversed(strides)], size)
        for extent, distance, sign in strides:
            step = parts[extent] * size(distance) if distance else parts[extent]
            at = at + step if sign > 0 else at - step if sign else at
    return cast(at, "int64")


def _neighbours(first: Value, axes: Sequence[str], count: int) -> Iterator[dict[str, Value]]:
    """The indices of so many places from `first`. Only the first of them costs divisions."""
    indices = unravel(first, axes, size)
    for _ in range(count):
        yield indices
        indices, carry = dict(indices), constant(1, INDEX)
        for axis in reversed(axes[1:]):
            wraps = indices[axis] + carry == size(axis)
            indices[axis], carry = where(wraps, 0, indices[axis] + carry), cast(wraps, INDEX)
        indices |= {axis: indices[axis] + carry for axis in axes[:1]}
