"""The gradients of reductions of gathered rows, which store no rows either; and that of a softmax.

Row r is `x[indices[r]] * weights[r]`, in the segment `ids[r]`. A term is a function of a row,
and of some values of its segment. Each gradient, and each statistic that one needs, is a
reduction of a term: over each segment, over the rows that share a source, or over a row's features.

No term reads the reduction's own result, which may have been rounded or have left the range.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype
from accy.arguments.ids import Ids, group_by_ids
from accy.arguments.offsets import Grouping
from accy.arguments.results import Array
from accy.expressions.access import NamedArray, Space
from accy.expressions.derivatives import times
from accy.expressions.dtypes import name_of
from accy.expressions.folds import SUM, Accumulation, accumulated_in, bounded_exponent
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, inline, parameters, where
from accy.operations.framework.arithmetic import Arithmetic, of_accumulation
from accy.operations.jobs.reducing import reduce_rows
from accy.operations.jobs.rows import Reading, Rows, structure_of, through
from accy.operations.segments.spreading import Membership, is_an_id
from accy.primitives.map.map import Map
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.reduce import SegmentReduce
from accy.primitives.segment.spread import Spread
from accy.runtime.execution import Layout

Over = Literal["segments", "sources", "features"]


def split(x: Value) -> tuple[Value, Value]:
    """A fraction and an exponent, which is held in a float so that no sum of them wraps."""
    return Value("fraction", x.type, x), cast(Value("exponent", "int32", x), x.type)


def joined(fraction: Value, exponent: Value) -> Value:
    return Value("ldexp", fraction.type, fraction, bounded_exponent(exponent))


def tie(row: Value, peak: Value) -> Value:
    return cast((row == peak) | (np.isnan(row) & np.isnan(peak)), row.type)


def _height(row: Value, peak: Value) -> Value:
    """Rows of inf share their segment, and a row of -inf has no share even in a segment of them."""
    return where(np.isfinite(row) | np.isnan(row), row - peak, where(row > 0, 0, row))


def power(row: Value, peak: Value) -> Value:
    return Value("exp", row.type, _height(row, peak))


def _exponential(row: Value, g: Value, peak: Value, total: Value) -> Value:
    root = np.exp(_height(row, peak) / 2)  # The whole power may underflow where its product won't.
    return times(times(g, root / where(total == 0, 1, total)), root)


def _offset(row: Value, origin: Value, count: Value, residue: Value | int = 0) -> Value:
    """(row - origin - residue) / count, even where the difference overflows."""
    gap = row - origin
    return where(np.isfinite(gap), (gap - residue) / count, row / count - origin / count)


def _deviation(row: Value, g: Value, origin: Value, residue: Value, degrees: Value) -> Value:
    """The origin is the rounded mean, and the residue is what that lacks."""
    doubled: Value = 2 * times(g, _offset(row, origin, degrees, residue))
    return doubled


def _factor(row: Value) -> list[Value]:
    """Its fraction and exponent, and whether it is zero or infinite. A NaN counts as both."""
    is_zero, is_infinite = (row == 0) | np.isnan(row), ~np.isfinite(row)
    ordinary = where(is_zero | is_infinite, where(row < 0, -1, constant(1, row.type)), row)
    return [*split(ordinary), cast(is_zero, row.type), cast(is_infinite, row.type)]


def _factors(dtype: str) -> Accumulation:
    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        is_low = abs(fraction := a[0] * b[0]) < 0.5
        scaled = where(is_low, fraction + fraction, fraction), a[1] + b[1] - is_low
        return [*scaled, a[2] + b[2], a[3] + b[3]]

    operator = Monoid.trace("factors", [dtype] * 4, combine, (0.5, 1, 0, 0), commutative=True)
    return Accumulation(
        operator, freeze(_factor(*parameters([dtype]))), freeze(parameters(operator.fields))
    )


def _quotient(row: Value, g: Value, *product: Value) -> Value:
    """g times the product of the other rows."""
    own, (g_fraction, g_exponent) = _factor(row), split(g)
    exponent, zeros, infinities = (product[k] - own[k] for k in (1, 2, 3))
    fraction = g_fraction * (product[0] / own[0])
    fraction = where(zeros > 0, fraction * 0, fraction)
    fraction = where(infinities > 0, fraction * np.inf, fraction)
    return where(g == 0, 0, joined(fraction, exponent + g_exponent))


TERMS: dict[str, Callable[..., Value]] = {
    "linear": lambda row, g: g,
    "extreme": lambda row, share, peak: where(tie(row, peak), share, 0),
    "exponential": _exponential,
    "deviation": _deviation,
    "quotient": _quotient,
    # The statistics. The last is not summed, and gives the four fields of `_factors`.
    "ties": tie,
    "powers": power,
    "offsets": _offset,
    "factors": lambda row: row,
}


def reduce_terms(
    call: Call,
    term: str,
    over: Over,
    arrays: Mapping[str, Any],
    values: Sequence[Array],
    grouping: Grouping | Ids | None,
) -> list[Array]:
    """`grouping` is by the segments, or by the sources. It has been checked, as have `indices`.

    x is [sources, heads, width], weights [rows, heads], and each of the term's values [segments,
    heads, width]. All have one float dtype. Weights may be None, as may an x that is not read.
    """
    given = [each for each in (*values, arrays["x"]) if each is not None]
    rows, dtype, (groups, heads, width) = arrays["ids"].size, given[0].dtype, given[0].shape
    sizes = {"rows": rows, "heads": heads, "width": width, "sources": given[-1].shape[0]}
    sizes |= {"groups": groups, "length": width, "segments": rows * heads}
    shape: tuple[int, ...] = rows, heads
    structure: tuple[str | None, str | None, bool] = None, None, True
    arrays = {**arrays, **{f"value{k}": each for k, each in enumerate(values)}}
    if grouping is not None:
        grouping = group_by_ids(call, grouping) if isinstance(grouping, Ids) else grouping
        arrays = {**arrays, "offsets": grouping.offsets, "order": grouping.order}
        sizes["segments"], shape = grouping.segments, (grouping.segments, heads, width)
        structure = *structure_of(grouping), grouping.ordered
    dtypes = name_of(dtype), *(name_of(arrays[name].dtype) for name in ("indices", "ids"))
    axes = ("heads",) * (heads != 1), ("width",) * (width != 1 or over == "features")
    is_weighted = arrays["weights"] is not None
    form = term, len(values), over, dtypes, *axes, is_weighted, *structure, call.on_cpu
    layouts = [Layout(shape, dtype)] * results_of(term)
    return call.finish(_reducing(*form), sizes, arrays, layouts, "given")


def results_of(term: str) -> int:
    return 4 if term == "factors" else 1


@functools.lru_cache(256)
def _reducing(
    term: str,
    values: int,
    over: Over,
    dtypes: tuple[str, str, str],  # Of the floats, the indices and the ids.
    heads: tuple[str, ...],
    width: tuple[str, ...],
    is_weighted: bool,
    offsets: str | None,
    order: str | None,
    ordered: bool,
    on_cpu: bool,
) -> SegmentReduce:
    dtype, at, features = dtypes[0], through(order), heads + width
    source, id = (
        NamedArray(name, own, ("rows",)).read(**at)
        for name, own in zip(("indices", "ids"), dtypes[1:], strict=True)
    )
    x = NamedArray("x", dtype, ("sources", *features)).read(sources=source)
    arrays = (NamedArray(f"value{k}", dtype, ("groups", *features)) for k in range(values))
    weight = NamedArray("weights", dtype, ("rows", *heads)).read(**at) if is_weighted else None
    value = TERMS[term](x if weight is None else x * weight, *(a.read(groups=id) for a in arrays))
    if over != "segments":
        value = where(is_an_id(id, "groups"), value, 0)
        if (factor := x if over == "features" else weight) is not None:
            value = where(value == 0, 0, value * factor)  # The factor may be infinite.

    is_product = term == "factors"
    operator, enter, leave = (
        _factors(dtype) if is_product else SUM.accumulation(np.dtype(dtype), on_cpu)
    )
    space = Space(("rows", *features)) if over == "features" else Space(("rows",), features)
    store = [
        NamedArray(f"y{k or ''}", dtype, ("segments", *space.columns)).write(each)
        for k, each in enumerate(inline(leave, *parameters(operator.fields)))
    ]
    expressions = freeze(inline(enter, value)), freeze(store)
    edges = offsets_array(offsets) if offsets else None
    return SegmentReduce(
        f"{term}_over_{over}", dtype, space, *expressions, operator, edges, ordered
    )


def softmax_gradient(call: Call, y: Array, g: Array, grouping: Grouping | Ids, axis: int) -> Array:
    """y * (g - sum(y * g)), of resident arrays of one float dtype, in checked segments."""
    rows = Rows("softmax_gradient", call, [y, g], axis)
    membership, structure = Membership.of(grouping)
    arithmetic = _weighted_mean(rows.dtype, call.on_cpu)
    means = reduce_rows("weighted_mean", call.part(main=True), arithmetic, rows, grouping)
    operands = structure | {"shares": y, "g": g, "origins": means[0], "shifts": means[1]}
    primitive = _centring(rows.reading, name_of(rows.dtype), membership)
    sizes, layouts = rows.sizes(grouping.segments), [Layout(y.shape, rows.dtype)]
    return call.part(last=True).finish(primitive, sizes, operands, layouts, "given")[0]


@functools.cache
def _weighted_mean(dtype: Dtype, on_cpu: bool) -> Arithmetic:
    """The mean of g under shares that add up to 1, as one row's g and the distance from that.

    If a row has nearly the whole share, it is the origin. Its own distance from the mean is then
    not lost, as it would be in a rounded mean. Both are halved, so that no distance overflows.
    """

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        is_later = a[0] < b[0]
        origin, other = where(is_later, b[1], a[1]), where(is_later, a[1], b[1])
        lesser, gap = where(is_later, a[0], b[0]), other - origin
        moved = where((lesser == 0) | (gap == 0), 0, lesser * gap)
        return [a[0] + b[0], origin, a[2] + b[2] + moved]

    field = accumulated_in(name_of(dtype), on_cpu)
    share, g = parameters([name_of(dtype)] * 2)
    accumulation = Accumulation(
        Monoid.trace("weighted_mean", [field] * 3, combine, (0, 0, 0), commutative=True),
        enter=freeze([cast(share, field), cast(g / 2, field), constant(0, field)]),
        leave=freeze(parameters([field] * 3)[1:]),
    )
    return of_accumulation(accumulation, (dtype, dtype), dtype, (dtype, dtype), on_cpu)


@functools.lru_cache(256)
def _centring(reading: Reading, dtype: str, membership: Membership) -> Map | Spread:
    at, space = through(membership.order), Space(("rows",), reading.before + reading.after)
    share, g = (
        NamedArray(name, dtype, reading.axes("rows")).read(**at) for name in ("shares", "g")
    )

    def gradient(segment: Value) -> Value:
        arrays = (
            NamedArray(name, dtype, reading.axes("segments")) for name in ("origins", "shifts")
        )
        origin, shift = (array.read(segments=segment) for array in arrays)
        distance = (g / 2 - origin) - shift
        return where((share == 0) | ((g == 0) & (distance == 0)), 0, 2 * share * distance)

    y = NamedArray("y", dtype, reading.axes("rows"))
    return membership.spreading("softmax_gradient", space, y, gradient)
