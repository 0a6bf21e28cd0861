"""The job for a scan within segments, with any arithmetic."""

import functools
from collections.abc import Mapping
from typing import Any

from accy.arguments.call import Call
from accy.arguments.offsets import Grouping
from accy.arguments.out import Out
from accy.arguments.results import Array
from accy.expressions.access import index, size
from accy.expressions.tracing import constant, where
from accy.operations.framework.arithmetic import Arithmetic
from accy.operations.jobs.lines import Walk
from accy.operations.jobs.room import check_room
from accy.operations.jobs.rows import Reading, Rows, is_in_a_segment, structure_of, through
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.scan import SegmentScan


def scan_rows(
    name: str,
    call: Call,
    arithmetic: Arithmetic,
    rows: Rows,
    grouping: Grouping,
    walk: Walk,
    out: Out | None = None,
    extras: Mapping[str, Any] = {},  # The scalars and operands that the arithmetic itself names.
) -> list[Array]:
    if call.chunker:
        return call.chunker.scan_rows(name, call, arithmetic, rows, grouping, walk, out)
    form = rows.reading, *structure_of(grouping), grouping.covers, bool(walk.reverse)
    primitive = _primitive(name, arithmetic, *form)
    retry = arithmetic.retry(lambda safe: _primitive(name, safe, *form))
    sizes = rows.sizes(grouping.segments) | {"exclusive": int(bool(walk.exclusive)), **extras}
    operands = rows.operands(arithmetic) | {"offsets": grouping.offsets, "order": grouping.order}
    layouts = arithmetic.layouts(rows.shape(rows.count))
    check_room(call, operands, layouts, out)
    job = primitive, sizes, {**operands, **extras}, layouts
    return call.finish(*job, arithmetic.samples, out, grouping.checks, retry)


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
    totals, row = arithmetic.totals(), index("rows")
    offsets, features = offsets_array(offsets_dtype), reading.before + reading.after
    if arithmetic.role == "carried":
        is_reached, is_passed = (
            (row >= size(f"{each}_start")) & (row < size(f"{each}_stop"))
            for each in ("reached", "passed")
        )
        results = arithmetic.leave(arithmetic.after_carry(totals, features, is_reached))
        settled = arithmetic.before_next_chunk(results, features, row, reverse)
        results = [where(is_passed, *pair) for pair in zip(settled, results, strict=True)]
    else:
        results = arithmetic.leave(totals)
    if not covers:
        is_kept = is_in_a_segment(offsets_dtype)
        results = [where(is_kept, each, constant(0, each.type)) for each in results]
    return SegmentScan(
        name,
        arithmetic.types,
        reading.space(arithmetic),
        reading.load(arithmetic, order),
        arithmetic.write(results, reading.axes("rows"), **through(order)),
        arithmetic.operator.for_scans(),
        offsets,
        reverse,
    )
