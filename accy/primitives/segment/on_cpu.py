"""Segment reductions on the CPU, by merge path."""

from functools import partial

from accy.expressions.access import Space, arrays_of
from accy.expressions.operators import Monoid
from accy.model.derivation import Derivation, ceil_div, floor_div, maximum, minimum
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time, width_of
from accy.primitives.primitive import Fused
from accy.primitives.stages import Argument, Stages

_STRIPE = 1024  # The columns in a tile, if there are many.
# The fewest rows plus segment ends in a tile. Each tile writes two rows of partial results, which
# must cost little beside it.
_FEWEST_STEPS = 1024
_REGISTER_BYTES = 512
# lines.cpp gives a whole line to one thread, so longer lines might leave other threads idle.
_LONGEST_LINE = 4096


def add_merge_path(
    stages: Stages, schedule: Schedule, reduction: Fused, operator: Monoid, ordered: bool
) -> None:
    space, sizes = reduction.space, stages.sizes
    width, rows, segments = (
        width_of(stages, space.columns),
        stages.extent(space.rows),
        sizes["segments"],
    )
    stages.results(reduction.results)
    load, store = (
        stages.bind(reduction.load, space),
        stages.bind(reduction.store, reduction.result_space),
    )
    height = maximum(ceil_div(schedule.items, minimum(width, _STRIPE)), _FEWEST_STEPS)
    tiles = ceil_div(rows + segments, height)
    buffers, scalars = {}, {"rows": rows, "segments": segments, "width": width, "height": height}
    if "offsets" in stages.arrays:
        buffers["offsets"] = stages.arrays["offsets"]
    else:
        scalars["period"] = sizes["length"]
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
    between = floor_div(rows + segments, height) * width
    left = {name: stages.accumulators(operator, between) for name in ("first_parts", "carries")}
    most, loading = min(_REGISTER_BYTES // operator.nbytes, 64), load.as_load()
    band, stripe = (
        {
            "BAND": width
            if isinstance(width, int)
            else stages.observe(partial(_power_of_two, most), width)
        },
        _STRIPE,
    )
    if not isinstance(width, int) and _is_broadcast(reduction, space.columns):
        run, runs = stages.observe(partial(_runs, most), sizes[space.columns[-1]], width)
        band, stripe, loading = (
            {"BAND": run * runs, "RUN": run},
            _STRIPE // run * run,
            load.as_run(),
        )
    constants: dict[str, int | str] = {
        "REVERSE": 0,
        "STRIPE": stripe,
        "DECREASES": 0 if ordered else "flag[0]",
    }
    storing = store.as_store(operator.fields, counted=True)
    stages.add(
        f"segment/merge_{'path' if width == 1 else 'columns'}.reduce_tiles",
        buffers | {name: each.written() for name, each in left.items()},
        scalars,
        groups=tiles * maximum(floor_div(width, stripe), 1),
        threads=schedule.threads,
        constants={**constants, **band},
        operator=operator,
        functions=[loading, load.as_prefetch(), storing],
    )
    stages.add(
        "segment/merge_join.join_tiles",
        buffers | left,
        scalars,
        groups=ceil_div(width, stripe),
        threads=schedule.threads,
        constants=constants,
        operator=operator,
        functions=[storing],
    )


def suits_lines(stages: Stages, reduction: Fused, operator: Monoid) -> bool:
    """Whether segments of one length are better reduced by lines.cpp than by merge path.

    They are if the load broadcasts, as merge path would then divide to find each element's indices.
    """
    rows, columns = reduction.space
    if columns or not (operator.commutative and _is_broadcast(reduction, rows)):
        return False
    return stages.observe(_is_a_short_line, stages.sizes[rows[-1]], stages.sizes["length"])


def add_lines(stages: Stages, schedule: Schedule, reduction: Fused, operator: Monoid) -> None:
    rows, sizes = reduction.space.rows, stages.sizes
    for axis in rows[1:]:  # A division by a constant is far quicker.
        sizes[axis] = stages.observe(_if_short, sizes[axis]) or sizes[axis]
    stages.results(reduction.results)
    load, length = stages.bind(reduction.load, Space(rows[:-1], rows[-1:])), sizes[rows[-1]]
    store = stages.bind(reduction.store, reduction.result_space)
    height = ceil_div(schedule.items, length)
    stages.add(
        "segment/lines.reduce_lines",
        {},
        {"segments": sizes["segments"], "length": length, "height": height},
        groups=ceil_div(sizes["segments"], height),
        threads=schedule.threads,
        constants={"LANES": stages.observe(partial(_power_of_two, 16), length)},
        operator=operator,
        functions=[
            load.as_load(),
            load.as_prefetch(),
            store.as_store(operator.fields, counted=True),
        ],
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


def _if_short(extent: int) -> int | None:
    return extent if extent <= 16 else None


def _power_of_two(most: int, columns: int) -> int:
    return 1 << min(columns, most).bit_length() - 1


def _runs(most: int, last_axis: int, width: int) -> tuple[int, int]:
    """The longest run of columns that divides the last axis, and how many fit in a band."""
    run = max(each for each in range(1, most + 1) if last_axis % each == 0)
    return run, _power_of_two(min(most // run, 16), width // run)
