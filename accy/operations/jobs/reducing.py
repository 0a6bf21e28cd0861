"""The job for a segment reduction, with any arithmetic."""

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal

import numpy as np

from accy.arguments.call import Call
from accy.arguments.ids import Ids, group_by_ids
from accy.arguments.offsets import Grouping
from accy.arguments.out import Out
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.arguments.segments import accept_segments, check_one_way
from accy.expressions.access import NamedArray, Space, index
from accy.expressions.dtypes import INDEX, name_of
from accy.expressions.expression import Expression
from accy.expressions.tracing import Value, cast, freeze, parameter, where
from accy.operations.framework import parts
from accy.operations.framework.arithmetic import CARRIED, Arithmetic
from accy.operations.jobs.dropping import without_stray_indices
from accy.operations.jobs.room import check_room
from accy.operations.jobs.rows import Reading, Rows, structure_of
from accy.primitives.segment.ids_on_cpu import TableReduce
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.reduce import SegmentReduce

Mode = Literal["raise", "clip", "drop"]


def accept_rows(
    name: str,
    /,
    *,
    x: Any,
    offsets: Any,
    segment_ids: Any,
    num_segments: Any,
    axis: Any,
    mode: str,
    device: DeviceLike,
    schedule: object,
    indices: Any = None,
    weights: Any = None,
) -> tuple[Call, Rows, Grouping | Ids]:
    """Takes in the arguments that the named reductions share."""
    check_one_way(offsets, segment_ids, num_segments)
    call, x = Call.on(x, device, schedule)
    indices = None if indices is None else call.accept(indices, "indices")
    rows = Rows(name, call, [x], axis, indices, weights, clipping=mode != "raise")
    grouping = accept_segments(call, rows.count, mode, offsets, segment_ids, num_segments)
    if indices is not None and mode == "drop":
        grouping = without_stray_indices(call, grouping, indices, x.shape[rows.axis])
    return call, rows, grouping


def reduce_rows(
    name: str,
    call: Call,
    arithmetic: Arithmetic,
    rows: Rows,
    grouping: Grouping | Ids,
    out: Out | None = None,
    fill: np.generic | None = None,
    extras: Mapping[str, Any] = {},  # The scalars and operands that the arithmetic itself names.
) -> list[Array]:
    if call.chunker:
        return call.chunker.reduce_rows(name, call, arithmetic, rows, grouping, out, fill, extras)
    operands, checks = {**rows.operands(arithmetic), **extras}, rows.checks
    layouts = arithmetic.layouts(rows.shape(grouping.segments))
    check_room(call, operands | {"segments": grouping[0]}, layouts, out)
    if isinstance(grouping, Ids) and not _suits_tables(call, arithmetic, rows, grouping):
        grouping = group_by_ids(call, grouping)
    form: tuple[Hashable, ...] = rows.reading, fill is not None
    build: Callable[..., SegmentReduce | TableReduce]
    if isinstance(grouping, Ids):
        build, form = _by_tables, (*form, name_of(grouping.array.dtype))
        operands["ids"] = grouping.array
    else:
        build, form = _by_offsets, (*form, *structure_of(grouping), grouping.ordered)
        operands |= {"offsets": grouping.offsets, "order": grouping.order}
        checks = [*grouping.checks, *checks]
    sizes = rows.sizes(grouping.segments) | ({} if fill is None else parts.scalars_of("fill", fill))
    job = build(name, arithmetic, *form), {**sizes, **extras}, operands, layouts
    retry = arithmetic.retry(lambda safe: build(name, safe, *form))
    return call.finish(*job, arithmetic.samples, out, checks, retry)


def _suits_tables(call: Call, arithmetic: Arithmetic, rows: Rows, ids: Ids) -> bool:
    """Whether the CPU can keep tables of the segments, so that nothing is sorted."""
    # A cell adds its rows one by one, and a part has more of them if there are more segments.
    most = 2**17 if arithmetic.results[0] == np.float64 else 2**22
    is_plain = arithmetic.operator.commutative and not rows.reading.space(arithmetic).columns
    is_plain = is_plain and not arithmetic.operator.in_sequence
    return call.on_cpu and is_plain and 0 < ids.segments <= min(most, rows.count)


@functools.lru_cache(1024)
def _by_offsets(
    name: str,
    arithmetic: Arithmetic,
    reading: Reading,
    has_fill: bool,
    offsets: str,
    order: str | None,
    ordered: bool,
) -> SegmentReduce:
    return SegmentReduce(
        *_fused(name, arithmetic, reading, has_fill, order),
        arithmetic.operator,
        offsets_array(offsets),
        ordered,
    )


@functools.lru_cache(1024)
def _by_tables(
    name: str, arithmetic: Arithmetic, reading: Reading, has_fill: bool, ids: str
) -> TableReduce:
    return TableReduce(
        *_fused(name, arithmetic, reading, has_fill, None),
        arithmetic.operator,
        NamedArray("ids", ids, ("rows",)),
    )


def _fused(
    name: str, arithmetic: Arithmetic, reading: Reading, has_fill: bool, order: str | None
) -> tuple[str, str, Space, Expression, Expression]:
    totals = arithmetic.totals()
    return (
        name + "_of_gathered" * bool(reading.indices),  # A gather may want another schedule.
        arithmetic.types,
        reading.space(arithmetic),
        reading.load(arithmetic, order),
        store_for(arithmetic, reading, has_fill, totals, parameter(INDEX, len(totals))),
    )


def store_for(
    arithmetic: Arithmetic, reading: Reading, has_fill: bool, totals: list[Value], count: Value
) -> Expression:
    axes = reading.axes("segments")
    if arithmetic.role in ("partial", "counted"):
        values = [*totals, *[cast(count, "int64")] * (arithmetic.role == "counted")]
        arrays = arithmetic.field_arrays("y", axes, [each.type for each in values])
        return freeze(array.write(value) for array, value in zip(arrays, values, strict=True))
    if arithmetic.role == "carried":
        is_first = index("segments") == 0
        totals = arithmetic.after_carry(totals, reading.before + reading.after, is_first)
        count = cast(count, "int64") + where(is_first, CARRIED, 0)
    results = arithmetic.leave([*totals, count])
    if has_fill:
        fill = parts.number_part("fill", arithmetic.results[0])
        results = [where(count == 0, cast(fill, each.type), each) for each in results]
    return arithmetic.write(results, axes)
