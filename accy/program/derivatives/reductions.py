"""The derivative of a reduction, for each statistic; and that of a softmax.

A row's cotangent is a function of the row, and of a few tables with a slice for each segment. So
nothing the size of the rows is stored. No rule reads a result that may have been rounded.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from accy.expressions.derivatives import times, zero_where
from accy.expressions.tracing import Value, cast, where
from accy.program import building
from accy.program.building import elementwise
from accy.program.derivatives.formulas import FLOAT64, Cotangents, in_dtype, mapped, working_dtype
from accy.program.derivatives.rows import Rows, or_zero, product
from accy.program.derivatives.scans import Scanned, rule_for
from accy.program.nodes import Node, Reduce
from accy.program.rewriting import Merging, surrogate
from accy.statistics import unbounded
from accy.statistics.adjoints import WEIGHTED_MEAN, height, power, tie
from accy.statistics.folds import FMAX, FMIN, MAX, MEAN, MIN, PROD, Fold
from accy.statistics.statistic import Statistic


class Reduced(NamedTuple):
    """A reduction along one axis, with its results' cotangents."""

    rows: Rows
    statistic: Statistic
    x: Sequence[Node]
    options: Sequence[Node]
    results: Sequence[Node]
    g: Sequence[Node]
    is_stored: bool  # Whether the rows' cotangent is an input's, as it is.

    def to_rows(self, table: Node) -> Node:
        rows = self.rows
        return rows.spread_once(table)[0] if self.is_stored else rows.kept(rows.spread(table))

    def term(self, function: Callable[..., Value], x: Node, *tables: Node) -> Node:
        """A function of each row, and of its slices of the tables."""
        return elementwise(function, x, *map(self.rows.spread, tables))


def of_reduction(
    work: Reduce, results: Sequence[Node], g: Sequence[Node], is_stored: bool
) -> Cotangents:
    merging, extents = Merging(len(work.extents), work.axes), work.extents
    x = [merging.merged(each, extents) for each in work.elements]
    mask = x.pop() if work.statistic.unmasked else None
    rows = Rows(x[0].shape, merging.axis, work.groups, mask=mask)
    tables = building.resized(rows.shape, rows.axis, work.groups.segments if work.groups else 1)
    results, g = ([building.reshape(e, tables) for e in each] for each in (results, g))
    found: Cotangents = []
    if isinstance(work.statistic, Fold) and work.options:  # They are what an empty segment gives.
        is_empty = elementwise(np.logical_not, rows.counts())
        fills = (building.reshape(elementwise(or_zero, is_empty, each), work.shape) for each in g)
        found += zip(work.options, fills, strict=True)
    if x[0].size != 0:
        reduced = Reduced(rows, work.statistic, x, work.options, results, g, is_stored)
        of_rows = _RULES.get(work.statistic.name, _as_the_last_prefix)(reduced)
        whole = (merging.parted(building.broadcast(each, rows.shape), extents) for each in of_rows)
        found += zip(work.elements, whole, strict=False)
    return found


def _of_sum(reduced: Reduced) -> list[Node]:
    return [reduced.to_rows(reduced.g[0])]


def _of_mean(reduced: Reduced) -> list[Node]:
    g = building.astype(reduced.g[0], working_dtype(*reduced.g, *reduced.x))
    return [reduced.to_rows(elementwise(_per_row, g, reduced.rows.counts()))]


def _per_row(g: Value, count: Value) -> Value:
    quotient: Value = g / cast(np.maximum(count, 1), g.type)
    return quotient


def _of_extreme(reduced: Reduced) -> list[Node]:
    """Rows that tie share equally."""
    rows, (peak,), dtype = reduced.rows, reduced.results, working_dtype(*reduced.g, *reduced.x)
    x, g = in_dtype(dtype, [*reduced.x, *reduced.g])
    if peak.dtype != reduced.x[0].dtype:  # A rounded one ties no row.
        (peak,) = rows.reduce(_EXTREMES[reduced.statistic.name], x)
    peak = surrogate(building.astype(peak, dtype))
    is_tied = surrogate(reduced.term(tie, x, peak))
    share = rows.spread(elementwise(_per_row, g, rows.sum(is_tied)))
    return [rows.kept(elementwise(or_zero, is_tied, share))]


def _of_end(reduced: Reduced) -> list[Node]:
    rows, row = reduced.rows, reduced.x[1]
    (chosen,) = rows.reduce(MIN if reduced.statistic.name == "first" else MAX, row)
    is_chosen = elementwise(np.equal, row, rows.spread(chosen))
    return [rows.kept(elementwise(or_zero, is_chosen, rows.spread(reduced.g[0])))]


def _of_logsumexp(reduced: Reduced) -> list[Node]:
    rows, dtype = reduced.rows, working_dtype(*reduced.g, *reduced.x)
    x, g = in_dtype(dtype, [*reduced.x, *reduced.g])
    peak = surrogate(*rows.reduce(MAX, x))
    total = rows.sum(reduced.term(power, x, peak))
    return [rows.kept(reduced.term(_exponential, x, g, peak, total))]


def _exponential(x: Value, g: Value, peak: Value, total: Value) -> Value:
    root = np.exp(height(x, peak) / 2)  # The whole power may underflow where its product does not.
    return times(times(g, root / where(total == 0, 1, total)), root)


def _of_variance(reduced: Reduced) -> list[Node]:
    rows, given = reduced.rows, [reduced.x[0], *reduced.g, reduced.rows.counts(), *reduced.options]
    x, g, counts, ddof = in_dtype(FLOAT64, given)
    origin = surrogate(*rows.reduce(MEAN, x))
    residue = rows.sum(reduced.term(_offset, x, origin, counts))
    return [
        rows.kept(elementwise(_deviation, x, *map(rows.spread, (g, origin, residue, counts)), ddof))
    ]


def _offset(x: Value, origin: Value, count: Value, residue: Value | int = 0) -> Value:
    """(x - origin - residue) / count, even where the difference overflows."""
    gap = x - origin
    return where(np.isfinite(gap), (gap - residue) / count, x / count - origin / count)


def _deviation(
    x: Value, g: Value, origin: Value, residue: Value, count: Value, ddof: Value
) -> Value:
    """The origin is the rounded mean, and the residue is what that lacks."""
    doubled: Value = 2 * times(g, _offset(x, origin, np.maximum(count - ddof, 0), residue))
    return doubled


def _of_product(reduced: Reduced) -> list[Node]:
    """Its values divide by each row. Its derivatives do not, as they would be wrong at a zero."""
    if len(reduced.x) == 2:
        return _as_the_last_prefix(reduced._replace(statistic=PROD))
    rows, (x, g) = reduced.rows, in_dtype(FLOAT64, [*reduced.x, *reduced.g])
    whole = rows.reduce(unbounded.FACTORS, *mapped(unbounded.factor, x), dtypes=[FLOAT64] * 4)
    others = product(*rows.scan_before(PROD, x), *rows.backwards.scan_before(PROD, x))
    exact = reduced.term(unbounded.times_the_others, x, g, *whole)
    return [rows.kept(surrogate(exact, product(rows.spread(g), others)))]


def _as_the_last_prefix(reduced: Reduced) -> list[Node]:
    rows, rule = reduced.rows, rule_for(reduced.statistic)
    g = [rows.kept(elementwise(or_zero, rows.are_last(), rows.spread(each))) for each in reduced.g]
    return [*rule(Scanned(rows, reduced.statistic, reduced.x, (), (), g))[0]]


def of_softmax(rows: Rows, shares: Node, g: Node) -> Node:
    """shares * (g - sum(shares * g)). It halves g, so that no distance from the mean overflows."""
    shares, g = in_dtype(working_dtype(shares, g), [shares, g])
    half = elementwise(_halved, g)
    origin, shift = rows.reduce(WEIGHTED_MEAN, shares, half, dtypes=[g.dtype] * 2)
    # As the shares add up to 1, the result is the same from any origin.
    offset = elementwise(np.subtract, half, rows.spread(origin := surrogate(origin)))
    shift = surrogate(shift, rows.sum(product(shares, offset)))
    return elementwise(_times_the_distance, shares, half, *rows.spread_once(origin, shift))


def _halved(g: Value) -> Value:
    half: Value = g / 2
    return half


def _times_the_distance(share: Value, half: Value, origin: Value, shift: Value) -> Value:
    """A share of NaN gives NaN, unless its segment's results are unused."""
    distance = (half - origin) - shift
    is_unused = abs(half) + abs(distance) == 0
    return zero_where(share == 0, zero_where(is_unused, 2 * share * distance))


_EXTREMES = {each.name: each for each in (MIN, MAX, FMIN, FMAX)}
# By the statistic's name, which stays the same when it is given a fill.
_RULES: dict[str, Callable[[Reduced], list[Node]]] = {
    "sum": _of_sum,
    "mean": _of_mean,
    "prod": _of_product,
    "logsumexp": _of_logsumexp,
    "var": _of_variance,
    "first": _of_end,
    "last": _of_end,
    **dict.fromkeys(_EXTREMES, _of_extreme),
}
