"""Segment reductions on the CPU, by merge path."""

from functools import partial

from accy.expressions.access import arrays_of
from accy.expressions.dtypes import record_bytes
from accy.expressions.operators import Monoid
from accy.model.derivation import Derivation, ceil_div, floor_div, maximum, minimum
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import NARROW, at_run_time, fix_if_small, shared_out
from accy.primitives.primitive import Fused
from accy.primitives.stages import Argument, Stages

_STRIPE = 1024  # The columns in a tile, if there are many.
# The fewest rows plus segment ends in a tile. Each tile writes two rows of partial results, which
# must cost little beside it.
_FEWEST_STEPS = 1024
_JOINED_TILES = 16  # By one group.
_REGISTER_BYTES = 512
_LONG = 256  # As in merge_path.cpp.


def add_merge_path(
    stages: Stages, schedule: Schedule, reduction: Fused, operator: Monoid, ordered: bool
) -> None:
    space, sizes = reduction.space, stages.sizes
    fix_if_small(stages, space.columns)
    for axis in space.columns:  # Each of these extents would get a kernel of its own anyway.
        sizes[axis] = stages.observe(_if_a_band, sizes[axis]) or sizes[axis]
    (rows, width), segments = map(stages.extent, space), sizes["segments"]
    stages.results(reduction.results)
    load = stages.bind(reduction.load, space)
    store = stages.bind(reduction.store, reduction.result_space)
    items, threads = shared_out(stages, schedule, (rows + segments) * width)
    height = maximum(ceil_div(items, minimum(width, _STRIPE)), _FEWEST_STEPS)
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
    boundaries = floor_div(rows + segments, height)
    left = {
        name: stages.accumulators(operator, boundaries * width)
        for name in ("first_parts", "carries")
    }
    if width == 1:
        kernel, shape = "merge_path", _of_one_column(stages, operator)
    else:
        kernel, shape = "merge_columns", _of_columns(stages, reduction, operator, width)
    stripe = _STRIPE // shape.get("SHARING", 1) * shape.get("SHARING", 1)
    loading = load.as_run() if "SHARING" in shape else load.as_load()
    constants: dict[str, int | str] = {
        "REVERSE": 0,
        "STRIPE": stripe,
        "DECREASES": 0 if ordered else "flag[0]",
    }
    fetching = load.as_prefetch(), load.as_row_prefetch(), store.as_result_prefetch()
    storing = store.as_store(operator.fields, counted=True)
    stages.add(
        f"segment/{kernel}.reduce_tiles",
        buffers | {name: each.written() for name, each in left.items()},
        scalars,
        groups=tiles * maximum(floor_div(width, stripe), 1),
        threads=threads,
        constants={**constants, **shape},
        operator=operator,
        functions=[loading, *fetching, storing],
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


def _of_one_column(stages: Stages, operator: Monoid) -> dict[str, int]:
    """The constants for merge_path.cpp."""
    sizes = stages.sizes
    may_be_short = "offsets" in stages.arrays or stages.observe(
        _are_many_and_short, sizes["segments"], sizes["length"]
    )
    is_cheap = operator.commutative and None not in operator.field_ufuncs
    return {"MAY_BE_SHORT": int(may_be_short), "IS_CHEAP": int(is_cheap)}


def _of_columns(
    stages: Stages, reduction: Fused, operator: Monoid, width: Derivation
) -> dict[str, int]:
    """The constants for merge_columns.cpp: the columns in a band, and in a run of a broadcast."""
    columns = reduction.space.columns
    if isinstance(width, int) and width <= NARROW:
        return {"BAND": width}
    most = min(_REGISTER_BYTES // record_bytes(operator.part_fields), 64)
    if not _is_broadcast(reduction, columns):
        return {"BAND": stages.observe(partial(_power_of_two, most), width)}
    run, runs = stages.observe(partial(_runs, most), stages.sizes[columns[-1]], width)
    return {"BAND": run * runs, "SHARING": run}


def _is_broadcast(reduction: Fused, axes: tuple[str, ...]) -> bool:
    """Whether the load reads an array that has some of these axes, but not all."""
    shared = (len({*axes} & {*array.axes}) for array in arrays_of("read", reduction.load))
    return any(0 < count < len(axes) for count in shared)


def _if_a_band(extent: int) -> int | None:
    return extent if extent in (8, 16, 32, 64) else None


def _are_many_and_short(segments: int, length: int) -> bool:
    return segments > 1 and length < _LONG


def _power_of_two(most: int, columns: int) -> int:
    return 1 << min(columns, most).bit_length() - 1


def _runs(most: int, last_axis: int, width: int) -> tuple[int, int]:
    """The longest run of columns that divides the last axis, and how many fit in a band."""
    run = max(each for each in range(1, most + 1) if last_axis % each == 0)
    return run, _power_of_two(min(most // run, 16), width // run)
