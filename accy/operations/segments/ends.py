"""The first and the last row of each segment."""

from typing import SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.placement import DeviceLike
from accy.lazy.folding import (
    beside_parts,
    carried,
    dtypes_of,
    label_for,
    result_of,
)
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.filling import accept_fill, gathered_or_fill
from accy.operations.groups import Mode
from accy.operations.order.by_segments import bounds_of
from accy.operations.segments.rows import Rows, accept_rows
from accy.operations.skipping import skipping
from accy.program import building
from accy.program.rewriting import id_or_none
from accy.runtime.arrays import Array
from accy.statistics.ends import FIRST, LAST
from accy.statistics.folds import Fold, with_fill


@operation(answers.reducing_segments(lambda rows, _: rows[0]), splits=True)
def segment_first(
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
    """The first row of each segment. With `where` or `skipna`, each column's first that is kept.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, axis, mode, where, skipna, device, schedule
        As for `segment_sum`.
    fill
        What an empty segment gives. By default NaN, NaT, or else 0.

    Examples
    --------
    >>> accy.segment_first([np.nan, 2, 3], [0, 2, 2, 3], skipna=True)
    array([ 2., nan,  3.])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, None, None, axis, mode)
    return _end(rows, FIRST, fill)


@operation(answers.reducing_segments(lambda rows, _: rows[-1]), splits=True)
def segment_last(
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
    """The last row of each segment. With `where` or `skipna`, each column's last that is kept.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, axis, mode, fill, where, skipna, device, schedule
        As for `segment_first`.

    Examples
    --------
    >>> accy.segment_last([1, 2, 3], segment_ids=[1, 0, 1])
    array([2, 3])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, None, None, axis, mode)
    return _end(rows, LAST, fill)


def _end(rows: Rows, end: Fold, fill: object) -> Array:
    x, groups, trace = rows.x, rows.groups, rows.x._trace
    # A GPU reduces all the same, since a reduction can be streamed and a gather cannot.
    if rows.is_kept is None and groups.offsets and trace.takes_cpu_shortcuts:
        begins, ends = bounds_of(groups, x.shape[rows.axis])
        row = (
            begins
            if end is FIRST
            else building.elementwise(np.subtract, ends, building.iota((), 1))
        )
        if groups.order and groups.order.size:
            row = building.take(groups.order, row, 0, "clip")
        row = building.elementwise(id_or_none, building.elementwise(np.less, begins, ends), row)
        return x._with(gathered_or_fill(x._node, rows.along_axis(row), rows.axis, fill))
    shape = building.resized(x.shape, rows.axis, groups.segments)
    options = carried(accept_fill(fill, x.dtype, shape), x.dtype)
    elements = *carried(x._node, x.dtype), beside_parts(rows.row_numbers(), x.dtype)
    label = label_for(trace, end, x.dtype, x.dtype, trace.operation)
    rows = rows._replace(is_kept=rows.is_kept and beside_parts(rows.is_kept, x.dtype))
    fields, _ = rows.reduce(label, with_fill(end), elements, dtypes_of(end, x.dtype), options)
    return x._with(result_of(fields, x.dtype))
