"""Segment reductions on the CPU, by merge path."""

from accy.expressions.access import Space
from accy.expressions.operators import Monoid
from accy.model.derivation import Derivation, ceil_div, floor_div, maximum, minimum
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time, width_of
from accy.primitives.primitive import Fused
from accy.primitives.stages import Argument, Stages

_STRIPE = 1024  # The columns in a tile, if there are many.
_FEWEST_STEPS = 1024  # In a tile, so that the two rows that it leaves are small beside it.
_REGISTER_BYTES = 512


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
        stages.bind(reduction.store, Space(("segments",), space.columns)),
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
    # There is one of each between a tile and the next.
    between = floor_div(rows + segments, height) * width
    left = {name: stages.accumulators(operator, between) for name in ("first_parts", "carries")}
    constants: dict[str, int | str] = {
        "REVERSE": 0,
        "STRIPE": _STRIPE,
        "DECREASES": 0 if ordered else "flag[0]",
    }
    storing = store.as_store(operator.fields, counted=True)
    stages.add(
        f"segment/merge_{'path' if width == 1 else 'columns'}.reduce_tiles",
        buffers | {name: each.written() for name, each in left.items()},
        scalars,
        groups=tiles * maximum(floor_div(width, _STRIPE), 1),
        threads=schedule.threads,
        constants=constants | {"BAND": _band(stages, operator, width)},
        operator=operator,
        functions=[load.as_load(), load.as_prefetch(), storing],
    )
    stages.add(
        "segment/merge_join.join_tiles",
        buffers | left,
        scalars,
        groups=ceil_div(width, _STRIPE),
        threads=schedule.threads,
        constants=constants,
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


def _band(stages: Stages, operator: Monoid, width: Derivation) -> int:
    """The most columns that fit in the registers, and in the width."""
    most = min(_REGISTER_BYTES // operator.nbytes, 64)
    if isinstance(width, int):
        return width
    return stages.observe(lambda columns: 1 << min(columns, most).bit_length() - 1, width)
