"""The CPU's reductions along the last axis.

Merge path would divide to find each element's indices, if the load broadcasts or reads a view.
"""

from operator import eq

from accy.expressions.access import Space
from accy.expressions.operators import Monoid
from accy.model.derivation import ceil_div
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import shared_out
from accy.primitives.primitive import Fused
from accy.primitives.stages import Stages

_LANES = 16  # As in lanes.h.
_LONGEST_SHORT_LINE = 128 * _LANES  # Each lane holds one Part.
_MOST_ROW_BYTES = 256  # Of a row's accumulators. lines.cpp has 256 times that on the stack.


def suits_lines(stages: Stages, reduction: Fused, operator: Monoid) -> bool:
    """Whether its segments, which have one length, are several lines along the last axis."""
    rows, columns = reduction.space
    if columns or len(rows) < 2 or not operator.commutative:
        return False
    return bool(stages.observe(eq, stages.sizes[rows[-1]], stages.sizes["length"]))


def add_lines(stages: Stages, schedule: Schedule, reduction: Fused, operator: Monoid) -> None:
    is_short = stages.is_at_most(stages.sizes["length"], _LONGEST_SHORT_LINE)
    (_add_short_lines if is_short else _add_long_lines)(stages, schedule, reduction, operator)


def _add_short_lines(
    stages: Stages, schedule: Schedule, reduction: Fused, operator: Monoid
) -> None:
    (*outer, last), sizes = reduction.space.rows, stages.sizes
    items, threads = shared_out(stages, schedule, sizes["segments"] * sizes[last])
    for axis in (*outer[1:], last):  # A constant makes loops unroll, and divisions quick.
        sizes[axis] = stages.observe(_if_usual, sizes[axis]) or sizes[axis]
    length, lines = sizes[last], sizes[outer[-1]]
    # Vectors run along a line if it fills one, or half of one.
    is_long = not isinstance(length, int) or length >= _LANES
    vector = _LANES if is_long else 8 if length == 8 else 1
    are_few = isinstance(lines, int) and lines <= min(_LANES, _MOST_ROW_BYTES // operator.nbytes)
    if are_few and vector > 1 and len(outer) > 1:
        space = Space(tuple(outer[:-1]), (outer[-1], last))
    else:
        space, lines = Space(tuple(outer), (last,)), 1
    stages.results(reduction.results)
    load = stages.bind(reduction.load, space)
    store = stages.bind(reduction.store, reduction.result_space)
    rows, height = stages.extent(space.rows), ceil_div(items, length * lines * _LANES) * _LANES
    stages.add(
        "segment/lines.reduce_lines",
        {},
        {"rows": rows, "length": length, "height": height},
        groups=ceil_div(rows, height),
        threads=threads,
        constants={"VECTOR": vector, "LINES": str(lines)},
        operator=operator,
        functions=[
            load.as_run(),
            load.as_prefetch(),
            load.as_row_prefetch(),
            store.as_store(operator.fields, counted=True),
        ],
    )


def _add_long_lines(stages: Stages, schedule: Schedule, reduction: Fused, operator: Monoid) -> None:
    axes, rows, length = reduction.space.rows, stages.sizes["segments"], stages.sizes["length"]
    items, threads = shared_out(stages, schedule, rows * length)
    pieces, height = ceil_div(length, items), ceil_div(items, length)
    stages.results(reduction.results)
    load = stages.bind(reduction.load, Space(axes[:-1], axes[-1:]))
    store = stages.bind(reduction.store, reduction.result_space)
    storing = store.as_store(operator.fields, counted=True)
    scalars = {"rows": rows, "length": length, "pieces": pieces, "stripe": items, "height": height}
    totals = None if stages.is_at_most(pieces, 1) else stages.accumulators(operator, rows * pieces)
    stages.add(
        "segment/long_lines.reduce_pieces",
        {"totals": totals.written()} if totals else {},
        scalars,
        groups=ceil_div(rows * pieces, height),
        threads=threads,
        constants={},
        operator=operator,
        functions=[load.as_load(), load.as_prefetch(), *([] if totals else [storing])],
    )
    if totals:
        stages.add(
            "segment/long_lines.join_pieces",
            {"totals": totals},
            scalars,
            groups=rows,
            threads=threads,
            constants={},
            operator=operator,
            functions=[storing],
        )


def _if_usual(extent: int) -> int | None:
    """There are few of these, so sizes that vary compile few kernels."""
    return extent if extent <= _LANES or extent in (32, 64, 128) else None
