"""The derivative of a scan, for each statistic.

A scan is h[t] = f(h[t - 1], x[t]). The cotangent of its states is a linear recurrence, which runs
the other way, and is scaled at each step by how h[t] changes with h[t - 1].
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from accy.expressions.derivatives import gradients
from accy.expressions.expression import Expression
from accy.expressions.tracing import Value, constant, inline
from accy.program import building
from accy.program.building import elementwise, in_memory
from accy.program.derivatives.formulas import (
    FLOAT64,
    Cotangents,
    in_dtype,
    mapped,
    widened,
    working_dtype,
)
from accy.program.derivatives.rows import Rows, product
from accy.program.nodes import Label, Node, Scan, Walk
from accy.program.rewriting import surrogate
from accy.statistics import unbounded
from accy.statistics.adjoints import affine, matrix_times, per_share, power, tie
from accy.statistics.folds import MAX, PROD, SUM
from accy.statistics.statistic import Accumulator, Statistic, accumulator_of, fixed


class Scanned(NamedTuple):
    """A scan that does not include its initial state, with its results' cotangents."""

    rows: Rows
    statistic: Statistic
    x: Sequence[Node]
    starts: Sequence[Node]
    results: Sequence[Node]  # Empty if they are not at hand.
    g: Sequence[Node]


# The cotangents of the elements; and for each start, that of the state before each row.
Found = tuple[Sequence[Node], Sequence[Node]]


def of_scan(work: Scan, results: Sequence[Node], g: Sequence[Node]) -> Cotangents:
    rows = Rows(work.extents, work.axis, work.groups, work.walk)
    if work.walk.include_initial:
        rest = building.iota(building.along(work.axis, rows.length, len(rows.shape)), 1)
        results, g = (), [building.gather(each, rest, work.axis, "in range") for each in g]
    if work.statistic.name == SUM.name:
        dtype = working_dtype(*g, *work.elements)
        floats = (k for k, each in enumerate(work.layouts) if each.dtype.kind == "f")
        return [e for k in floats for e in _of_sum(work, k, rows, building.astype(g[k], dtype))]
    scanned = Scanned(
        rows, work.statistic, work.elements, work.starts, results, [*map(rows.kept, g)]
    )
    of_elements, of_states = rule_for(work.statistic)(scanned)
    whole = (building.broadcast(each, rows.shape) for each in of_elements)
    starts = zip(work.starts, map(rows.first, of_states), strict=False)
    return [*zip(work.elements, whole, strict=False), *starts]


def rule_for(statistic: Statistic) -> Callable[[Scanned], Found]:
    if statistic.name not in _RULES:
        raise NotImplementedError(f"the statistic {statistic.name!r} has no derivative")
    return _RULES[statistic.name]


def _of_sum(work: Scan, field: int, rows: Rows, g: Node) -> Cotangents:
    label = Label("cumsum_in_a_gradient", work.label.types)
    walk = Walk(work.walk.exclusive, not work.walk.reverse)
    (of_x,) = building.scan(label, SUM, (g,), (g.dtype,), work.axis, walk, work.groups)
    return [(work.elements[field], of_x), *((each, rows.sum(g)) for each in work.starts)]


def _of_product(scan: Scanned) -> Found:
    """Its values keep their exponents apart. Its derivatives are those of ordinary arithmetic."""
    rows, parts, g = scan.rows, len(scan.x), in_dtype(FLOAT64, scan.g)
    x, starts = (_conjugated(in_dtype(FLOAT64, each)) for each in (scan.x, scan.starts))
    after, of_states = rows.carried_back(_as_matrix(x), g, is_scaled=True)
    before = rows.scan_before(PROD, *x, dtypes=[FLOAT64] * parts, starts=starts)
    ordinary = [*mapped(matrix_times, *_as_matrix(before), *after), *of_states]

    arithmetic = unbounded.PrefixProducts(parts, rows.walk.exclusive)
    steps, starts = mapped(arithmetic.step, *x, *g), starts and mapped(unbounded.scaled, *starts)
    factors, doubles = steps[: parts + 1], [FLOAT64] * len(steps)
    before = rows.scan_before(
        unbounded.product(parts), *factors, dtypes=doubles[: parts + 1], starts=starts
    )
    carried = rows.backwards.scan_before(unbounded.carrying(parts), *steps, dtypes=doubles)
    exact = mapped(arithmetic.cotangents, *x, *g, *before, *carried[parts + 1 :])
    found = [*map(surrogate, exact, ordinary)]
    return found[:parts], found[parts:]


def _conjugated(parts: Sequence[Node]) -> list[Node]:
    return [*parts[:1], *(elementwise(np.negative, each) for each in parts[1:])]


def _as_matrix(parts: Sequence[Node]) -> list[Node]:
    """The matrix that multiplies by a real or a complex number."""
    return [*parts] if len(parts) == 1 else [*_conjugated(parts), *parts[::-1]]


def _of_extreme(ufunc: np.ufunc, scan: Scanned) -> Found:
    dtype = working_dtype(*scan.g, *scan.x, *scan.results)
    x, starts = ([*map(surrogate, in_dtype(dtype, each))] for each in (scan.x, scan.starts))
    return _of_shared_states(scan._replace(x=x, starts=starts), ufunc, tie)


def _of_logsumexp(scan: Scanned) -> Found:
    """The running maximum is exact, where the result has rounded away what tells the shares."""
    x, starts = in_dtype(FLOAT64, scan.x), in_dtype(FLOAT64, scan.starts)
    return _of_shared_states(scan._replace(statistic=MAX, x=x, starts=starts), np.maximum, power)


def _of_shared_states(
    scan: Scanned, ufunc: np.ufunc, weigh: Callable[[Value, Value], Value]
) -> Found:
    """The elements so far share a state's cotangent, by their weights beside its peak."""
    rows, (x,), starts = scan.rows, scan.x, scan.starts
    earlier = surrogate(*rows.scan_before(scan.statistic, x, starts=starts))
    peak = surrogate(elementwise(ufunc, earlier, x))
    slope, share = (in_memory(elementwise(weigh, each, peak)) for each in (earlier, x))
    first_shares = [elementwise(weigh, each, surrogate(each)) for each in starts]
    (total,) = rows.scan_before(affine(1), slope, share, starts=first_shares * 2)
    if not rows.walk.exclusive:
        total = elementwise(np.add, product(slope, total), share)
    own = in_memory(elementwise(per_share, building.astype(scan.g[0], x.dtype), total))
    (after,), (before,) = rows.carried_back([slope], [own])
    return [product(after, share)], [product(before, each) for each in first_shares]


def _of_recurrence(scan: Scanned) -> Found:
    rows, parts, dtype = scan.rows, len(scan.g), working_dtype(*scan.g, *scan.x)
    x, starts, g = (in_dtype(dtype, each) for each in (scan.x, scan.starts, scan.g))
    after, of_states = rows.carried_back(_as_matrix(_conjugated(x[:parts])), g, is_scaled=True)
    if scan.results and scan.results[0].dtype == dtype and not rows.groups:
        firsts = starts[parts:] or [building.literal(0, dtype)] * parts
        before = [_shifted(rows, *each) for each in zip(scan.results, firsts, strict=True)]
    else:  # Half precision has lost the states' digits and range.
        before = rows.scan_before(scan.statistic, *x, dtypes=[dtype] * parts, starts=starts)
    of_factor = mapped(matrix_times, *_as_matrix(_conjugated(before)), *after)
    return [*of_factor, *after], [building.literal(0, dtype)] * parts + of_states


def _shifted(rows: Rows, states: Node, start: Node) -> Node:
    """The state before each row, from that after it."""
    if rows.walk.exclusive:
        return states
    shape = building.along(rows.axis, rows.length, len(rows.shape))
    place = building.iota(shape, 1 if rows.walk.reverse else -1)
    earlier = building.gather(states, place, rows.axis, "in range")
    before = elementwise(np.where, building.is_below(place, rows.length), earlier, start)
    # A scan of one column would work out each place by a division.
    return in_memory(before) if rows.axis == len(shape) - 1 else before


def _of_affine(is_scaled: bool, scan: Scanned) -> Found:
    """Such a scan is always exclusive, so its results are the states before its steps."""
    size, g = len(scan.g), in_dtype(working_dtype(*scan.g, *scan.x), scan.g)
    cells = [(row, column) for row in range(size) for column in range(size)]
    transposed = in_dtype(g[0].dtype, [scan.x[column * size + row] for row, column in cells])
    after, of_states = scan.rows.carried_back(transposed, g, is_scaled=is_scaled)
    of_matrix = [product(after[row], scan.results[column]) for row, column in cells]
    return [*of_matrix, *after], [building.literal(0, g[0].dtype)] * len(cells) + of_states


def _of_own_operator(scan: Scanned) -> Found:
    """In double precision, a state keeps the digits and the range that its slopes depend on."""
    rows, dtypes = scan.rows, tuple(each.dtype for each in scan.x)
    if any(each.kind == "c" for each in dtypes):
        raise NotImplementedError(
            "an operator on complex numbers has no gradient; make their real and imaginary parts "
            "two fields"
        )
    own = _in_double(accumulator_of(scan.statistic, dtypes, dtypes[0], False))
    x, starts = mapped(own.enter, *scan.x), scan.starts and mapped(own.enter, *scan.starts)
    dtypes = tuple(each.dtype for each in x)
    words = [
        np.dtype(np.uint32) if each.kind == "b" else each for each in dtypes
    ]  # They vectorise.
    stored = rows.scan_before(own.statistic, *x, dtypes=words, starts=starts)
    before = [*map(building.astype, stored, dtypes)]
    floats = [k for k, each in enumerate(dtypes) if each.kind == "f"]
    g = in_dtype(FLOAT64, [scan.g[k] for k in floats])
    after, of_states = rows.carried_back(mapped(own.slopes, *before, *x), g)

    def by_field(found: Sequence[Node]) -> list[Node]:
        zero = building.literal(0, FLOAT64)
        return [found[floats.index(k)] if k in floats else zero for k in range(len(x))]

    return by_field(mapped(own.of_element, *before, *x, *after)), by_field(of_states)


@dataclass(frozen=True, eq=False)
class _OwnOperator:
    """An operator in double precision, whose statistic takes and gives all of its fields."""

    given: Accumulator
    combine: Expression
    statistic: Statistic

    def enter(self, *element: Value) -> list[Value]:
        fields = zip(self.given.entered(element), self.combine.dtypes, strict=True)
        return [each.astype(dtype) for each, dtype in fields]

    def slopes(self, *both: Value) -> list[Value]:
        """A matrix, with a row for each float field of the earlier element."""
        earlier, results = _floats(both[: len(both) // 2]), _floats(inline(self.combine, *both))
        columns = [gradients([each], [constant(1, each.type)], earlier) for each in results]
        return [column[k] for k in range(len(earlier)) for column in columns]

    def of_element(self, *both_and_g: Value) -> list[Value]:
        """The cotangents of the later element's float fields."""
        fields = len(self.combine.results)
        both, g = both_and_g[: 2 * fields], both_and_g[2 * fields :]
        return gradients(_floats(inline(self.combine, *both)), g, _floats(both[fields:]))


@functools.lru_cache(256)
def _in_double(given: Accumulator) -> _OwnOperator:
    combine, identity = (
        widened(each, "float64") for each in (given.operator.combine, given.operator.identity)
    )
    operator = replace(given.operator, combine=combine, identity=identity)
    statistic = fixed(Accumulator.by_casting(operator, operator.fields))
    return _OwnOperator(given, combine, replace(statistic, name="own"))


def _floats(values: Sequence[Value]) -> list[Value]:
    return [each for each in values if each.dtype.kind == "f"]


# By the statistic's name, which stays the same when it is given a fill.
_RULES: dict[str, Callable[[Scanned], Found]] = {
    "prod": _of_product,
    "min": functools.partial(_of_extreme, np.minimum),
    "max": functools.partial(_of_extreme, np.maximum),
    "fmin": functools.partial(_of_extreme, np.fmin),
    "fmax": functools.partial(_of_extreme, np.fmax),
    "logsumexp": _of_logsumexp,
    "recurrence": _of_recurrence,
    "affine": functools.partial(_of_affine, False),
    "scaled_affine": functools.partial(_of_affine, True),
    "own": _of_own_operator,
}
