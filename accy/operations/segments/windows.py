"""What looks back along a segment: a shift, and a statistic of a moving window."""

from collections.abc import Sequence
from typing import Literal, SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import check_real, result_dtype
from accy.arguments.placement import DeviceLike, accept_integer
from accy.expressions.dtypes import Dtype, float_for
from accy.expressions.tracing import Value
from accy.lazy.accepting import first_array
from accy.lazy.array import Lazy
from accy.lazy.folding import dtypes_of, elements_of, for_a_reduction, result_of, types_of
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.fields import combining
from accy.operations.filling import accept_fill, value_or_fill
from accy.operations.groups import groups_by_offsets
from accy.operations.operator import Operator
from accy.operations.order.by_segments import bounds_of, in_original_order, in_segment_order
from accy.operations.segments.rows import Rows, axis_of_rows
from accy.operations.segments.statistics import accept_ddof
from accy.operations.skipping import Skipping, all_of, skipping, skipping_together
from accy.primitives.scan.windows import LONGEST_WINDOW
from accy.program import building
from accy.program.building import elementwise
from accy.program.chunks.windows import FlaggedWindows
from accy.program.nodes import Groups, Label, Node
from accy.program.windows import Windows
from accy.runtime.arrays import Array, HostArray
from accy.statistics.float_bits import BY_BITS
from accy.statistics.folds import MAX, MEAN, MIN, SUM, Fold
from accy.statistics.masks import masked
from accy.statistics.statistic import Statistic, accumulated_in, accumulator_of
from accy.statistics.variance import VARIANCE, root

Named = Literal["sum", "mean", "min", "max", "var", "std"]

_FOLDS = {each.name: each for each in (SUM, MEAN, MIN, MAX)}


def _shift_in_numpy(
    x: HostArray,
    offsets: HostArray,
    periods: int = 1,
    fill: object = None,
    axis: int = 0,
    **_: object,
) -> HostArray:
    rows, default = np.moveaxis(x, axis, 0), np.nan if x.dtype.kind in "fc" else 0
    y = np.full_like(rows, default if fill is None else fill)
    for each in answers.rows_of_segments(len(rows), offsets):
        y[each[periods:]] = rows[each[:-periods]]
    return np.moveaxis(y, 0, axis)


def _rolling_in_numpy(
    statistic: str, x: HostArray, window: int, offsets: HostArray, axis: int = 0, **_: object
) -> HostArray:
    rows, reduce = np.moveaxis(x, axis, 0), getattr(np, statistic)
    y = np.zeros(rows.shape, reduce(rows[:1], 0).dtype)
    for each in answers.rows_of_segments(len(rows), offsets):
        for k, row in enumerate(each):
            y[row] = reduce(rows[each[max(k + 1 - window, 0) : k + 1]], 0)
    return np.moveaxis(y, 0, axis)


@operation(_shift_in_numpy, exports=False, splits=True)
def segment_shift(
    x: ArrayLike,
    offsets: ArrayLike,
    periods: SupportsIndex = 1,
    *,
    axis: SupportsIndex = 0,
    fill: object = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """For each row, the one so many earlier in its segment, in the shape of `x`.

    It takes no nulls, so make them NaN first.

    Parameters
    ----------
    x, offsets, axis, device, schedule
        As for `segment_cumsum`.
    periods
        How many rows to look back; or ahead, if it is negative.
    fill
        What a row gives if there is no such row, or if it is in no segment. By default NaN, NaT, or
        else 0.

    Examples
    --------
    >>> accy.segment_shift([1.0, 2.0, 3.0, 4.0], [0, 2, 4])
    array([nan,  1., nan,  3.])
    """
    x = first_array(x, device, schedule)
    rows = _accept_rows(Skipping(x), offsets, axis)
    groups, along, length = rows.disjoint_groups(), rows.axis, x.shape[rows.axis]
    lag, filler = accept_integer(periods, "periods"), accept_fill(fill, x.dtype, x.shape)
    source = building.iota((length,), -max(min(lag, length), -length))
    spread = building.spread(
        Label("shift"), bounds_of(groups, length), groups._replace(order=None), 0, length
    )
    is_there = rows.along_axis(elementwise(_is_within, source, *spread))
    values = in_segment_order(x._node, groups, along)
    shifted = value_or_fill(is_there, building.take(values, source, along, "in range"), filler)
    return x._with(in_original_order(shifted, groups, along))


def _is_within(row: Value, is_in_a_segment: Value, begin: Value, end: Value) -> Value:
    is_within: Value = is_in_a_segment & (row >= begin) & (row < end)
    return is_within


@operation(_rolling_in_numpy, rounds=True, exports=False, splits=True)
def rolling(
    statistic: Named | Operator | np.ufunc,
    x: ArrayLike,
    window: SupportsIndex,
    offsets: ArrayLike = None,
    *,
    axis: SupportsIndex = 0,
    ddof: float = 0,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array | tuple[Array, ...]:
    """A statistic of the `window` rows that end at each row, or of fewer at a segment's start.

    Its cost does not grow with the window. It never subtracts, so a huge value or a NaN touches
    only the windows that hold it.

    A row that is in no segment has an empty window.

    Parameters
    ----------
    statistic
        "sum", "mean", "min", "max", "var" or "std"; or an operator, as for `segment_reduce`.
    x, axis, where, skipna, device, schedule
        As for `segment_sum`. A row that is skipped still takes up its place in a window.
    window
        The most rows in a window. It is at least 1.
    offsets
        Offsets or `Segments`. By default, all the rows are one segment.
    ddof
        As for `segment_var`.

    Examples
    --------
    >>> accy.rolling("mean", [1, 3, 5, 8, 2], 2, [0, 3, 5])
    array([1., 2., 4., 8., 5.])
    """
    length = accept_integer(window, "window", least=1)
    if not isinstance(statistic, str):
        return _by_operator(statistic, x, length, offsets, axis, where, skipna, device, schedule)
    if statistic not in (*_FOLDS, "var", "std"):
        raise ValueError(
            "statistic must be 'sum', 'mean', 'min', 'max', 'var', 'std' or an operator, not "
            f"{statistic!r}"
        )
    rows = _accept_rows(skipping(x, where, skipna, device, schedule), offsets, axis)
    if statistic in _FOLDS:
        return _by_fold(_FOLDS[statistic], rows, length)
    check_real(rows.dtype)
    result = float_for(rows.dtype)
    if statistic == "var":
        return rows.x._with(
            *_moving(rows, length, VARIANCE, (rows.x._node,), (result,), accept_ddof(ddof))
        )
    wide = np.dtype(accumulated_in(result.name, rows.x._trace.on_cpu))
    (variance,) = _moving(rows, length, VARIANCE, (rows.x._node,), (wide,), accept_ddof(ddof))
    return rows.x._with(building.astype(elementwise(root, variance), result))


def _by_fold(fold: Fold, rows: Rows, length: int) -> Lazy:
    result = result_dtype(fold, rows.dtype, None, None)
    if result.char in "efd" and rows.x._trace.takes_cpu_shortcuts:
        fold = BY_BITS.get(fold, fold)
    given = for_a_reduction(fold, elements_of(fold, rows.x._node, result), result, rows.is_kept)
    fields = _moving(rows._replace(is_kept=None), length, *given, dtypes_of(fold, result))
    return rows.x._with(result_of(fields, result))


def _by_operator(
    operator: Operator | np.ufunc,
    x: ArrayLike,
    length: int,
    offsets: ArrayLike,
    axis: object,
    where: ArrayLike,
    skipna: bool,
    device: DeviceLike,
    schedule: object,
) -> Array | tuple[Array, ...]:
    """A row is skipped if any of its fields is."""
    fields = operator._unpack(x, "x") if isinstance(operator, Operator) else {"x": x}
    lazies, are_present = skipping_together(fields, skipna, device, schedule, numbers=False)
    own = combining(
        operator,
        operator._pack(lazies) if isinstance(operator, Operator) else lazies[0],
        None,
        None,
    )
    rows = _accept_rows(Skipping(own.fields[0], where=where), offsets, axis)
    is_kept, elements = (
        all_of(rows.is_kept, *are_present),
        own.elements([e._node for e in own.fields]),
    )
    if isinstance(own.statistic, Fold):
        given = for_a_reduction(own.statistic, elements, own.dtypes[0], is_kept)
        return own.results(_moving(rows._replace(is_kept=None), length, *given, own.work_dtypes))
    return own.results(
        _moving(rows._replace(is_kept=is_kept), length, own.statistic, elements, own.work_dtypes)
    )


def _accept_rows(given: Skipping, offsets: ArrayLike, axis: object) -> Rows:
    x, along = given.values, axis_of_rows(given.values, axis)
    if offsets is None:
        groups = Groups(1, building.iota((2,), 0, x.shape[along]))
    else:
        groups = groups_by_offsets(offsets, x.shape[along], "raise")
    return Rows(x, None, along, groups, False, given.is_kept(along))


def _moving(
    rows: Rows,
    length: int,
    statistic: Statistic,
    elements: Sequence[Node],
    dtypes: Sequence[Dtype],
    *options: Node,
) -> list[Node]:
    if rows.is_kept:
        statistic, elements = masked(statistic), (*elements, rows.is_kept)
    groups, axis, trace = rows.disjoint_groups(), rows.axis, rows.x._trace
    shape = building.common_shape([each.shape for each in elements])
    if rows.x.size == 0:
        return [building.broadcast(building.literal(0, each), shape) for each in dtypes]
    sources = tuple(each.dtype for each in elements)
    accumulator = accumulator_of(statistic, sources, dtypes[0], trace.on_cpu)
    label = trace.label(f"{types_of(*sources)}_{accumulator.operator.combine.digest[:12]}", "given")
    length = min(length, shape[axis])
    if trace.takes_cpu_shortcuts and length <= LONGEST_WINDOW:
        given = (*elements,), (*dtypes,), axis, length, groups, options
        return [*building.window(label, statistic, *given)]
    if groups.order:  # Two scans read them.
        whole = (building.broadcast(each, shape) for each in elements)
        elements = [building.in_memory(in_segment_order(each, groups, axis)) for each in whole]
    kind = Windows if trace.holds_whole_arrays else FlaggedWindows
    windows = kind(groups._replace(order=None), *bounds_of(groups, shape[axis]), axis, length)
    # Stored suffixes cannot be retried after an overflow, so they start with the safe accumulator.
    results = windows.reduce(label, accumulator.careful or accumulator, elements, options, dtypes)
    return [in_original_order(each, groups, axis) for each in results]
