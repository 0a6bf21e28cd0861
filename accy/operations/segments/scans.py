"""Prefix scans within segments."""

from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.call import Call
from accy.arguments.dtypes import result_dtype
from accy.arguments.out import dtype_of
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.arguments.segments import group
from accy.expressions.folds import SUM
from accy.model.schedule import Schedule
from accy.operations.chunks.streaming import streams
from accy.operations.framework import answers
from accy.operations.framework.arithmetic import of_fold, of_operator
from accy.operations.framework.declaration import operation
from accy.operations.framework.operator import Operator
from accy.operations.jobs.lines import Walk
from accy.operations.jobs.rows import Rows
from accy.operations.jobs.segment_scan import scan_rows


@operation(answers.scanning_segments(answers.scanning(np.add)), rounds=True)
@streams
def segment_cumsum(
    x: Any,
    offsets: Any,
    *,
    axis: SupportsIndex = 0,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix sums within each segment of the rows of `x`, in the shape of `x`.

    Parameters
    ----------
    x, offsets, axis, mode
        As for `segment_sum`. A row in no segment gives 0.
    exclusive, reverse, dtype, out, device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.segment_cumsum([1, 2, 3, 4], [0, 2, 4])
    array([1, 3, 3, 7])
    """
    call, x = Call.on(x, device, schedule)
    rows = Rows("segment_cumsum", call, [x], axis)
    grouping = group(call, rows.count, mode, offsets)
    output = call.accept_out(out, x.shape)
    arithmetic = of_fold(
        call, SUM, x.dtype, result_dtype(SUM, x.dtype, dtype, dtype_of(output)), output
    )
    walk = Walk(exclusive, reverse)
    return scan_rows("segment_cumsum", call, arithmetic, rows, grouping, walk, output)[0]


@operation(answers.segment_scan_with, rounds=True)
@streams
def segment_scan(
    operator: Operator,
    x: Any,
    offsets: Any,
    *,
    axis: SupportsIndex = 0,
    exclusive: bool = False,
    reverse: bool = False,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array | tuple[Array, ...]:
    """The prefixes under your own operator, within each segment of the rows of `x`.

    Parameters
    ----------
    operator, x
        As for `scan`.
    offsets, axis, exclusive, reverse, mode, device, schedule
        As for `segment_cumsum`.

    Examples
    --------
    >>> accy.segment_scan(accy.Operator(np.maximum, identity=0), [2, 1, 1, 3], [0, 2, 4])
    array([2, 2, 1, 3])
    """
    call, arrays, arithmetic = of_operator(operator, x, device, schedule)
    rows = Rows("segment_scan", call, arrays, axis)
    grouping = group(call, rows.count, mode, offsets)
    results = scan_rows("segment_scan", call, arithmetic, rows, grouping, Walk(exclusive, reverse))
    packed: Array | tuple[Array, ...] = operator._pack(results)
    return packed
