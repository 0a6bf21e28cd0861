"""The gradients of reductions of gathered rows, which store no rows either.

Row r is `x[indices[r]] * weights[r]`, in the segment `ids[r]`. A term is a function of a row,
and of two values `a` and `b` of its segment. Each gradient, and each statistic that one needs, is a
reduction of a term: over each segment, over the rows that share a source, or over a row's features.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from accy.arguments.call import Call
from accy.arguments.ids import Ids, group_by_ids
from accy.arguments.offsets import Grouping
from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import name_of
from accy.expressions.folds import PROD, SUM
from accy.expressions.tracing import cast, freeze, inline, parameters, where
from accy.operations.jobs.rows import structure_of, through
from accy.operations.segments.spreading import is_an_id
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.reduce import SegmentReduce
from accy.runtime.execution import Layout

Over = Literal["segments", "sources", "features"]


def are_tied(xp: Any, a: Any, b: Any) -> Any:
    return (a == b) | (xp.isnan(a) & xp.isnan(b))


# `xp` is NumPy, for traced values, or another library with the same names.
TERMS: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "linear": lambda xp, row, a, b: a,
    "extreme": lambda xp, row, a, b: xp.where(are_tied(xp, row, b), a, 0),
    "exponential": lambda xp, row, a, b: a * xp.exp(row - b),
    "deviation": lambda xp, row, a, b: a * (row - b),
    "quotient": lambda xp, row, a, b: xp.where(row == 0, b, a / xp.where(row == 0, 1, row)),
    # The statistics. The last is multiplied, and not summed.
    "ties": lambda xp, row, a, b: are_tied(xp, row, b),
    "zeros": lambda xp, row, a, b: row == 0,
    "factors": lambda xp, row, a, b: xp.where(row == 0, 1, row),
}


def reduce_terms(
    call: Call, term: str, over: Over, arrays: Mapping[str, Any], grouping: Grouping | Ids | None
) -> Any:
    """`grouping` is by the segments, or by the sources. It has been checked, as have `indices`.

    x is [sources, heads, width], weights [rows, heads], and a and b [segments, heads, width]. All
    have one float dtype. Weights may be None, as may any of the rest that the term does not read.
    """
    given = [arrays[name] for name in ("a", "b", "x") if arrays[name] is not None]
    rows, dtype, (groups, heads, width) = arrays["ids"].size, given[0].dtype, given[0].shape
    sizes = {"rows": rows, "heads": heads, "width": width, "sources": given[-1].shape[0]}
    sizes |= {"groups": groups, "length": width, "segments": rows * heads}
    shape: tuple[int, ...] = rows, heads
    structure: tuple[str | None, str | None, bool] = None, None, True
    if grouping is not None:
        grouping = group_by_ids(call, grouping) if isinstance(grouping, Ids) else grouping
        arrays = {**arrays, "offsets": grouping.offsets, "order": grouping.order}
        sizes["segments"], shape = grouping.segments, (grouping.segments, heads, width)
        structure = *structure_of(grouping), grouping.ordered
    dtypes = name_of(dtype), *(name_of(arrays[name].dtype) for name in ("indices", "ids"))
    axes = ("heads",) * (heads != 1), ("width",) * (width != 1 or over == "features")
    is_weighted = arrays["weights"] is not None
    primitive = _reducing(term, over, dtypes, *axes, is_weighted, *structure, call.on_cpu)
    return call.finish(primitive, sizes, arrays, [Layout(shape, dtype)], "given")[0]


@functools.lru_cache(256)
def _reducing(
    term: str,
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
    a, b = (NamedArray(name, dtype, ("groups", *features)).read(groups=id) for name in "ab")
    weight = NamedArray("weights", dtype, ("rows", *heads)).read(**at) if is_weighted else None
    value = cast(TERMS[term](np, x if weight is None else x * weight, a, b), dtype)
    if over != "segments":
        factor = x if over == "features" else weight
        value = where(is_an_id(id, "groups"), value if factor is None else value * factor, 0)

    fold = PROD if term == "factors" else SUM
    operator, enter, leave = fold.accumulation(np.dtype(dtype), on_cpu)
    space = Space(("rows", *features)) if over == "features" else Space(("rows",), features)
    y = NamedArray("y", dtype, ("segments", *space.columns))
    load, store = inline(enter, value), [y.write(*inline(leave, *parameters(operator.fields)))]
    expressions, edges = (freeze(load), freeze(store)), offsets_array(offsets) if offsets else None
    return SegmentReduce(
        f"{term}_over_{over}", dtype, space, *expressions, operator, edges, ordered
    )
