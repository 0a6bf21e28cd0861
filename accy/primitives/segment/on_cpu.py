"""Segment reductions on the CPU, by merge path."""

from functools import partial

from accy.expressions.access import Space, arrays_of
from accy.expressions.dtypes import record_bytes
from accy.expressions.operators import Monoid
from accy.model.derivation import Derivation, ceil_div, floor_div, maximum, minimum
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import NARROW, at_run_time, shared_out, width_of
from accy.primitives.primitive import Fused
from accy.primitives.stages import Argument, Stages

_STRIPE = 1024  # The columns in a tile, if there are many.
# The fewest rows plus segment ends in a tile. Each tile writes two rows of partial results, which
# must cost little beside it.
_FEWEST_STEPS = 1024
_JOINED_TILES = 16  # By one group.
_REGISTER_BYTES = 512
_LANES = 16  # As in lanes.h.
_LONGEST_LINE = 128 * _LANES  # A lane holds one Part.


def add_merge_path(
    stages: Stages, schedule: Schedule, reduction: Fused, operator: Monoid, ordered: bool
) -> None:
    space, sizes = reduction.space, stages.sizes
    for axis in space.columns:  # These sizes get bands of their own anyway.
        sizes[axis] = stages.observe(_if_a_band, sizes[axis]) or sizes[axis]
    width, rows, segments = width_of(stages, space.columns), stages.extent(space.rows), sizes["segments"]
    is_narrow = isinstance(width, int)
    width = stages.extent(space.columns)
    stages.results(reduction.results)
    load, store = (
        stages.bind(reduction.load, space),
        stages.bind(reduction.store, reduction.result_space),
    )
    items, threads = shared_out(stages, schedule, (rows + segments) * width)
    height = maximum(ceil_div(items, minimum(width, _STRIPE)), _FEWEST_STEPS)
    tiles = ceil_div(rows + segments, height)
    buffers, scalars = {}, {"rows": rows, "segments": segments, "width": width, "height": height}
    may_be_short = True
    if "offsets" in stages.arrays:
        buffers["offsets"] = stages.arrays["offsets"]
    else:
        scalars["period"] = sizes["length"]
        may_be_short = width == 1 and stages.observe(_are_many_and_short, segments, sizes["length"])
    if not ordered:
        buffers["flag"] = stages.scratch(1, zeroed=True)
        add_flag_decrease(
            stages,
            schedule,
            buffers["offsets"],
            buffers["flag"],
            sizes["edges"],
            rows,
            clipped=True,
        )
    # Each boundary between two tiles has one row of `carries`, and one of `first_parts`.
    boundaries = floor_div(rows + segments, height)
    left = {name: stages.accumulators(operator, boundaries * width) for name in ("first_parts", "carries")}
    most, loading = min(_REGISTER_BYTES // record_bytes(operator.part_fields), 64), load.as_load()
    band, stripe = {"BAND": stages.observe(partial(_band, most), width)}, _STRIPE
    if not is_narrow and _is_broadcast(reduction, space.columns):
        run, runs = stages.observe(partial(_runs, most), sizes[space.columns[-1]], width)
        band, stripe, loading = {"BAND": run * runs, "RUN": run}, _STRIPE // run * run, load.as_run()
    constants: dict[str, int | str] = {
        "REVERSE": 0,
        "STRIPE": stripe,
        "DECREASES": 0 if ordered else "flag[0]",
    }
    ways = {"MAY_BE_SHORT": int(may_be_short), "IS_CHEAP": int(_is_cheap(operator))}
    storing = store.as_store(operator.fields, counted=True)
    stages.add(
        f"segment/merge_{'path' if width == 1 else 'columns'}.reduce_tiles",
        buffers | {name: each.written() for name, each in left.items()},
        scalars,
        groups=tiles * maximum(floor_div(width, stripe), 1),
        threads=threads,
        constants={**constants, **(ways if width == 1 else band)},
        operator=operator,
        functions=[loading, load.as_prefetch(), store.as_result_prefetch(), storing],
    )
    stages.add(
        "segment/merge_join.join_tiles",
        buffers | left,
        scalars,
        groups=ceil_div(boundaries, _JOINED_TILES) * ceil_div(width, stripe),
        threads=threads,
        constants={**constants, "TILES": _JOINED_TILES},
        operator=operator,
        functions=[storing],
    )


def suits_lines(stages: Stages, reduction: Fused, operator: Monoid) -> bool:
    """Whether segments of one length are lines that lines.cpp can reduce.

    Merge path would divide to find each element's indices, if the load broadcasts or reads a view.
    """
    rows, columns = reduction.space
    if columns or len(rows) < 2 or not operator.commutative:
        return False
    return stages.observe(_is_a_short_line, stages.sizes[rows[-1]], stages.sizes["length"])


def add_lines(stages: Stages, schedule: Schedule, reduction: Fused, operator: Monoid) -> None:
    (*outer, last), sizes = reduction.space.rows, stages.sizes
    items, threads = shared_out(stages, schedule, sizes["segments"] * sizes[last])
    for axis in (*outer[1:], last):  # A constant makes loops unroll, and divisions quick.
        sizes[axis] = stages.observe(_if_usual, sizes[axis]) or sizes[axis]
    length, lines = sizes[last], sizes[outer[-1]]
    # Vectors run along a line if it fills one, or half of one.
    width = _LANES if not isinstance(length, int) or length >= _LANES else 8 if length == 8 else 1
    if isinstance(lines, int) and lines <= _LANES and width > 1 and len(outer) > 1:
        space = Space(tuple(outer[:-1]), (outer[-1], last))
    else:
        space, lines = Space(tuple(outer), (last,)), 1
    stages.results(reduction.results)
    load, store = stages.bind(reduction.load, space), stages.bind(reduction.store, reduction.result_space)
    rows, height = stages.extent(space.rows), ceil_div(items, length * lines * _LANES) * _LANES
    stages.add(
        "segment/lines.reduce_lines",
        {},
        {"rows": rows, "length": length, "height": height},
        groups=ceil_div(rows, height),
        threads=threads,
        constants={"WIDTH": width, "LINES": lines},
        operator=operator,
        functions=[load.as_run(), load.as_prefetch(), store.as_store(operator.fields, counted=True)],
    )


def add_flag_decrease(
    stages: Stages,
    schedule: Schedule,
    x: Argument,
    flag: Argument,
    count: Derivation,
    limit: Derivation,
    *,
    clipped: bool,
) -> None:
    stages.add(
        "segment/order.flag_decrease",
        {"x": x, "flag": flag.updated()},
        {"count": count, "limit": limit, "height": at_run_time(4 * schedule.items)},
        groups=ceil_div(count, 4 * schedule.items),
        threads=schedule.threads,
        constants={"CLIPPED": int(clipped)},
    )


def _is_broadcast(reduction: Fused, axes: tuple[str, ...]) -> bool:
    """Whether the load reads an array that has some of these axes, but not all."""
    shared = (len({*axes} & {*array.axes}) for array in arrays_of("read", reduction.load))
    return any(0 < count < len(axes) for count in shared)


def _is_a_short_line(last_axis: int, length: int) -> bool:
    return last_axis == length <= _LONGEST_LINE


def _if_usual(extent: int) -> int | None:
    """There are few of these, so sizes that vary compile few kernels."""
    return extent if extent <= _LANES or extent in (32, 64, 128) else None


def _if_a_band(extent: int) -> int | None:
    return extent if extent in (8, 16, 32, 64) else None


def _band(most: int, width: int) -> int:
    return width if width <= NARROW else _power_of_two(most, width)


def _are_many_and_short(segments: int, length: int) -> bool:
    return segments > 1 and length < 256


def _is_cheap(operator: Monoid) -> bool:
    return operator.commutative and None not in operator.field_ufuncs


def _power_of_two(most: int, columns: int) -> int:
    return 1 << min(columns, most).bit_length() - 1


def _runs(most: int, last_axis: int, width: int) -> tuple[int, int]:
    """The longest run of columns that divides the last axis, and how many fit in a band."""
    run = max(each for each in range(1, most + 1) if last_axis % each == 0)
    return run, _power_of_two(min(most // run, 16), width // run)
