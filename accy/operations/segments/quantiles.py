"""Quantiles of each segment, which are read from its sort."""

from typing import SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.placement import DeviceLike
from accy.expressions import tracing
from accy.expressions.dtypes import NAT, Dtype, extremes, float_for, is_time, name_of, part_of
from accy.expressions.tracing import Value, cast
from accy.lazy.accepting import further_array
from accy.lazy.array import Lazy
from accy.lazy.times import is_nan
from accy.lazy.trace import active
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.filling import accept_fill, value_or_fill
from accy.operations.groups import Mode
from accy.operations.order.by_segments import bounds_of, compact_ids, counts_of, in_segment_order
from accy.operations.order.keys import Keys
from accy.operations.segments.rows import Rows, accept_rows
from accy.operations.skipping import all_of, skipping
from accy.primitives.segment.selection import ROWS_PER_COUNTER, Deal, Select
from accy.program import building
from accy.program.building import BOOL, INT64, elementwise
from accy.program.checks import NotNegative
from accy.program.nodes import Groups, Label, Node
from accy.runtime.arrays import Array, HostArray
from accy.runtime.launching import Layout

_MOST_SELECTED = 4  # For more quantiles than this, a sort is quicker.
_FLOAT64 = np.dtype(np.float64)
_BAD_QUANTILE = NotNegative("q must be from 0 to 1; for percentages, pass q / 100")


def _quantile_in_numpy(x: HostArray, q: float = 0.5, **given: object) -> HostArray:
    def of_rows(rows: HostArray, axis: int) -> HostArray:
        ordered, place = np.sort(rows.astype(float_for(rows.dtype)), axis), (len(rows) - 1) * q
        below, above, share = ordered[int(place)], ordered[int(np.ceil(place))], place % 1
        between = below * (1 - share) + above * share if share else below
        return np.where(np.isnan(ordered[-1]), np.nan, between)

    return answers.reducing_segments(of_rows)(x, **given)


@operation(_quantile_in_numpy, rounds=True, exports=False)
def segment_quantile(
    x: ArrayLike,
    offsets: ArrayLike = None,
    q: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    fill: object = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """A quantile of each segment, which is linear between its elements, as in `numpy.quantile`.

    Unlike in NumPy, a quantile between a number and an infinity is that infinity.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, axis, mode, where, skipna, device, schedule
        As for `segment_sum`. Integers give float64. A segment with a NaN or a NaT gives that.
    q
        From 0 to 1. The axes of an array come first in the result.
    fill
        What an empty segment gives. By default, NaN or NaT.

    Examples
    --------
    >>> accy.segment_quantile([4, 0, 2, 7], [0, 3, 4], [0.25, 1])
    array([[1., 7.],
           [4., 7.]])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, None, None, axis, mode)
    return _quantiles(rows, _accept_q(q), fill)


@operation(_quantile_in_numpy, rounds=True, exports=False)
def segment_median(
    x: ArrayLike,
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    mode: Mode = "raise",
    fill: object = None,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The median of each segment: its quantile at 0.5.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, axis, mode, fill, where, skipna, device, schedule
        As for `segment_quantile`.

    Examples
    --------
    >>> accy.segment_median([4, 0, 2, 7], segment_ids=[0, 1, 0, 1])
    array([3. , 3.5])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, None, None, axis, mode)
    return _quantiles(rows, building.literal(0.5, _FLOAT64), fill)


def _accept_q(q: ArrayLike) -> Node:
    if q is None:
        raise TypeError("q is needed; pass a number from 0 to 1, or an array of those")
    if isinstance(q, int | float):
        _BAD_QUANTILE.enforce(np.array(0 if 0 <= q <= 1 else -1))
        return active().number(np.float64(q))
    given = further_array(q, "q")
    if given.dtype.kind not in "biuf":
        raise TypeError(f"q must hold real numbers, not {given.dtype}; pass numbers from 0 to 1")
    given._trace.check(elementwise(_negative_if_outside, given._node), _BAD_QUANTILE)
    return building.astype(given._node, _FLOAT64)


def _negative_if_outside(q: Value) -> Value:
    return cast((q >= 0) & (q <= 1), "int32") - 1  # type: ignore[no-any-return]


def _quantiles(rows: Rows, q: Node, fill: object) -> Lazy:
    x, keys = rows.x, Keys.of(rows.x)
    dtype = x.dtype if is_time(x.dtype) else float_for(x.dtype)
    shape = *q.shape, *building.resized(x.shape, rows.axis, rows.groups.segments)
    filler = accept_fill(fill, dtype, shape)
    if x.size == 0 or 0 in shape:
        return x._with(building.reinterpret(building.broadcast(filler, shape), dtype))
    if rows.is_kept:  # What is skipped goes last.
        keys = keys._replace(
            node=elementwise(np.where, rows.is_kept, keys.node, _last_in_a_sort(x.dtype))
        )
    is_few = x.ndim == 1 and x.size < 2**32 and q.size <= _MOST_SELECTED
    selects = x._trace.takes_cpu_shortcuts and is_few and x.dtype.char not in "?g"
    keys, groups = _dealt(rows, keys) if selects else _in_order(rows, keys)
    counts = (
        rows.counts() if rows.is_kept else rows.along_axis(counts_of(groups, x.shape[rows.axis]))
    )
    last = elementwise(np.subtract, counts, building.iota((), 1))
    place = elementwise(np.multiply, last, building.reshape(q, q.shape + (1,) * x.ndim))
    below = building.astype(elementwise(np.floor, place), INT64)
    found = (_selected if selects else _sorted)(rows, keys, groups, below, last)
    between = elementwise(_between_times if is_time(dtype) else _between, *found, place)
    result = building.reinterpret(building.astype(between, part_of(dtype)), dtype)
    return x._with(value_or_fill(building.astype(counts, BOOL), result, filler))


def _in_order(rows: Rows, keys: Keys) -> tuple[Keys, Groups]:
    """The keys in the order of their segments, and the segments of the keys so ordered."""
    groups = rows.disjoint_groups()
    return keys._replace(node=in_segment_order(keys.node, groups, rows.axis)), groups._replace(
        order=None
    )


def _dealt(rows: Rows, keys: Keys) -> tuple[Keys, Groups]:
    """As `_in_order`, but ids move the keys themselves, and no order is made."""
    groups, x = rows.groups, keys.node
    if groups.ids is None or groups.segments * ROWS_PER_COUNTER > x.size:
        return _in_order(rows, keys)
    ids = compact_ids(groups) if rows.prepared is None else groups.ids
    primitive = Deal("deal", name_of(x.dtype), name_of(ids.dtype))
    sizes, layouts = (
        (("rows", x.size), ("segments", groups.segments)),
        (x.layout, Layout((groups.segments + 1,), INT64)),
    )
    dealt, offsets = building.launch(primitive, sizes, (x, ids), layouts, Label("deal"))
    return keys._replace(node=dealt), Groups(groups.segments, offsets, covers=groups.covers)


def _sorted(rows: Rows, keys: Keys, groups: Groups, ranks: Node, last: Node) -> list[Node]:
    """Each segment's elements at the ranks and at the next ranks, and its greatest kept one."""
    (ordered,) = keys.sorted_along(rows.axis, "values", "segment_sort", groups, main=True)
    extra = len(ranks.shape) - rows.x.ndim
    ordered = building.reshape(ordered, (1,) * extra + rows.x.shape)
    begins = rows.along_axis(bounds_of(groups, rows.x.shape[rows.axis])[0])
    following = elementwise(np.minimum, elementwise(np.add, ranks, building.iota((), 1)), last)
    wanted = ranks, following, building.reshape(last, (1,) * extra + last.shape)
    indices = (elementwise(np.add, begins, each) for each in wanted)
    return [building.gather(ordered, each, extra + rows.axis, "clip") for each in indices]


def _selected(rows: Rows, keys: Keys, groups: Groups, ranks: Node, last: Node) -> list[Node]:
    """As `_sorted`, with no sort."""
    x, dtype, offsets = keys.node, name_of(keys.node.dtype), groups.offsets
    assert offsets
    gives = True, False, False  # Values, with no indices, ascending.
    form = "select", dtype, dtype, *gives, keys.times is not None, name_of(offsets.dtype)
    sizes = (
        ("rows", x.size),
        ("segments", groups.segments),
        ("wanted", ranks.size // groups.segments),
    )
    layouts = *[Layout(ranks.shape, x.dtype)] * 2, Layout((groups.segments,), x.dtype)
    label = rows.x._trace.label(dtype, "any")
    *found, greatest = building.launch(Select(*form), sizes, (x, offsets, ranks), layouts, label)
    if rows.is_kept and (is_missing := is_nan(rows.x._node)):  # What is skipped became NaN too.
        kept_nans = rows._replace(is_kept=all_of(rows.is_kept, is_missing)).counts()
        greatest = elementwise(np.where, kept_nans, greatest, found[0])
    return [*found, greatest]


def _last_in_a_sort(dtype: Dtype) -> Node:
    if is_time(dtype):
        return building.literal(NAT, building.INT64)
    return building.literal(np.nan if dtype.kind == "f" else extremes(dtype)[1], dtype)


def _between(below: Value, above: Value, greatest: Value, place: Value) -> Value:
    """Interpolates from the nearer end, as NumPy does, but towards an infinity gives that."""
    wide = np.promote_types(below.dtype, _FLOAT64).name
    below, above, share = cast(below, wide), cast(above, wide), place - np.floor(place)
    gap = above - below
    near = tracing.where(share < 0.5, below + gap * share, above - gap * (1 - share))
    far = tracing.where(share == 0, below, below * (1 - share) + above * share)
    return tracing.where(np.isnan(greatest), np.nan, tracing.where(np.isfinite(gap), near, far))


def _between_times(below: Value, above: Value, greatest: Value, place: Value) -> Value:
    gap, share = cast(cast(above - below, "uint64"), "float64"), place - np.floor(place)
    rise, fall = cast(gap * share, "int64"), cast(gap * (1 - share), "int64")
    between = tracing.where(share < 0.5, below + rise, above - fall)
    return tracing.where(greatest == NAT, NAT, between)
