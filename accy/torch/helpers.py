"""Operations that only `Segments` and the stand-ins for torch_scatter need, for recipes to name."""

from collections.abc import Callable

import numpy as np

from accy.expressions.dtypes import extremes
from accy.lazy.array import Lazy
from accy.operations.declaration import traced
from accy.operations.groups import groups_by_offsets, largest_of
from accy.operations.order.keys import Keys
from accy.operations.segments.rows import accept_rows
from accy.program import building
from accy.program.building import INT64, elementwise
from accy.program.derivatives.formulas import working_dtype
from accy.program.derivatives.rows import Rows, or_zero
from accy.program.nodes import Groups, Label, Walk
from accy.program.rewriting import surrogate
from accy.statistics.best_rows import ARGMAX, ARGMIN
from accy.statistics.folds import MAX, SUM


def spread(
    x: Lazy, rows: int, axis: int, offsets: object = None, segment_ids: Lazy | None = None
) -> Lazy:
    """Each row gets its segment's slice of x, or zeros. It checks nothing."""
    if segment_ids is None:
        groups = groups_by_offsets(offsets, rows, "clip")
    else:
        groups = Groups(x.shape[axis], ids=segment_ids._node, covers=False)
    table = building.parts_of(x._node) if x.dtype.kind == "c" else x._node
    (copies,) = Rows(building.resized(table.shape, axis, rows), axis, groups).spread_once(table)
    return x._with(building.reinterpret(building.astype(copies, table.dtype), x.dtype))


def best_number(
    x: Lazy,
    axis: int,
    largest: bool,
    mode: str,
    offsets: Lazy | None = None,
    segment_ids: Lazy | None = None,
    num_segments: int | None = None,
) -> Lazy:
    """As `segment_argmax` or `segment_argmin`, but a NaN is in no segment."""
    rows = accept_rows(x, offsets, segment_ids, num_segments, None, None, axis, mode)
    places = building.iota(building.along(rows.axis, x.shape[rows.axis], x.ndim))
    dtype = np.dtype(np.uint32 if places.size < 2**32 - 1 else np.int64)
    elements = *rows.elements(), building.astype(places, dtype)
    if x.dtype.kind == "f":  # The statistic takes the greatest row to mean none.
        worst = building.literal(extremes(x.dtype)[not largest], x.dtype)
        none, is_nan = building.literal(extremes(dtype)[1], dtype), elementwise(np.isnan, x._node)
        elements = (
            elementwise(np.where, is_nan, worst, x._node),
            elementwise(np.where, is_nan, none, elements[1]),
        )
    return rows.reduced(ARGMAX if largest else ARGMIN, elements)


def log_softmax(x: Lazy, axis: int, mode: str, segment_ids: Lazy, num_segments: int) -> Lazy:
    """It is measured from each segment's greatest row, whose own height has no derivative.

    That row's gradient is then minus the sum of the others', where its own terms would cancel.
    """
    groups = accept_rows(x, None, segment_ids, num_segments, None, None, axis, mode).groups
    rows, wide = Rows(x.shape, axis, groups), building.astype(x._node, working_dtype(x._node))
    row = building.iota(building.along(axis, rows.length, x.ndim))
    (best,) = rows.reduce(ARGMAX, wide, row, dtypes=[INT64])
    is_best = elementwise(np.equal, row, rows.spread(best))
    peak = surrogate(*rows.reduce(MAX, wide), rows.sum(elementwise(or_zero, is_best, wide)))
    height = elementwise(np.subtract, wide, rows.spread(peak))
    height = elementwise(np.where, is_best, surrogate(height), height)
    # That row's 1 stays out of the sum, or it would round the others away.
    others = rows.sum(elementwise(np.where, is_best, height, elementwise(np.exp, height)))
    logs = elementwise(np.subtract, height, rows.spread(elementwise(np.log1p, others)))
    return x._with(building.astype(logs, x.dtype))


def dense_ids(x: Lazy, axis: int) -> Lazy:
    """Ids that group each line as the given ones do, and are less than its length or negative."""
    if x.dtype.kind not in "iu":
        raise TypeError(f"index must hold integers, not {x.dtype}; pass index.long()")
    ids, length = building.astype(x._node, INT64), x.shape[axis]
    if not x.size or largest_of(x._trace, x._node) < length:
        return x._with(ids)
    ordered, order = Keys(ids).sorted_along(axis, "both", "sort")
    places = building.iota(building.along(axis, length, x.ndim), -1)
    earlier = building.gather(
        ordered, elementwise(np.maximum, places, building.iota(())), axis, "clip"
    )
    rises = elementwise(np.not_equal, ordered, earlier)
    (ranks,) = building.scan(Label("cumsum"), SUM, (rises,), (INT64,), axis, Walk())
    (inverse,) = Keys(order).sorted_along(axis, "indices", "argsort")
    is_negative = elementwise(np.less, ids, building.iota(()))
    return x._with(
        elementwise(np.where, is_negative, ids, building.gather(ranks, inverse, axis, "clip"))
    )


_BODIES: list[Callable[..., Lazy]] = [spread, best_number, log_softmax, dense_ids]
HELPERS = {each.__name__: traced(each) for each in _BODIES}
