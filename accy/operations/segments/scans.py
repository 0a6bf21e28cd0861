"""Prefix scans within segments."""

import functools
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.call import Call
from accy.arguments.dtypes import result_dtype
from accy.arguments.offsets import Grouping
from accy.arguments.out import Out, dtype_of
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.arguments.segments import group
from accy.expressions.folds import SUM
from accy.expressions.tracing import constant, where
from accy.model.schedule import Schedule
from accy.operations.framework import answers
from accy.operations.framework.arithmetic import Arithmetic, of_fold, of_operator
from accy.operations.framework.declaration import operation
from accy.operations.framework.operator import Operator
from accy.operations.segments.rows import Reading, Rows, is_in_a_segment, structure_of, through
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.scan import SegmentScan


@operation(answers.scanning_segments(answers.scanning(np.add)), rounds=True)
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
        As for `segment_sum`. A row in no segment gives 0, and offsets that decrease give
        unspecified values.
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
    return _scan("segment_cumsum", call, arithmetic, rows, grouping, exclusive, reverse, output)[0]


@operation(answers.segment_scan_with, rounds=True)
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
    results = _scan("segment_scan", call, arithmetic, rows, grouping, exclusive, reverse)
    packed: Array | tuple[Array, ...] = operator._pack(results)
    return packed


def _scan(
    name: str,
    call: Call,
    arithmetic: Arithmetic,
    rows: Rows,
    grouping: Grouping,
    exclusive: bool,
    reverse: bool,
    out: Out | None = None,
) -> list[Array]:
    structure = *structure_of(grouping), grouping.covers
    primitive = _primitive(name, arithmetic, rows.reading, *structure, bool(reverse))
    sizes = rows.sizes(grouping.segments) | {"exclusive": int(bool(exclusive))}
    operands = rows.operands(arithmetic) | {"offsets": grouping.offsets, "order": grouping.order}
    layouts = arithmetic.layouts(rows.shape(rows.count))
    return call.finish(
        primitive, sizes, operands, layouts, arithmetic.samples, out, grouping.checks
    )


@functools.lru_cache(1024)
def _primitive(
    name: str,
    arithmetic: Arithmetic,
    reading: Reading,
    offsets_dtype: str,
    order: str | None,
    covers: bool,
    reverse: bool,
) -> SegmentScan:
    if not reading.before + reading.after:  # An export takes any width, even if it is made for 1.
        reading = reading._replace(after=("width",))
    offsets, results = offsets_array(offsets_dtype), arithmetic.leave(arithmetic.totals())
    if not covers:
        is_kept = is_in_a_segment(offsets_dtype)
        results = [where(is_kept, each, constant(0, each.type)) for each in results]
    return SegmentScan(
        name,
        arithmetic.types,
        reading.space(arithmetic),
        reading.load(arithmetic, order),
        arithmetic.write(results, reading.axes("rows"), **through(order)),
        arithmetic.operator,
        offsets,
        reverse,
    )
