"""Transposes on the CPU."""

from collections.abc import Sequence

from accy.model.derivation import Derivation, ceil_div, minimum, product
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time, fix_if_small
from accy.primitives.stages import Argument, Stages
from accy.primitives.tiles import itemsize, opaque


def add_blocks(
    stages: Stages, schedule: Schedule, y: Argument, names: Sequence[str], axes: Sequence[int]
) -> None:
    """Adds the CPU's transpose. `names` are the input's extents.

    If there is one more of them than of `axes`, it is a last axis that stays, and moves as one
    cell.
    """
    fix_if_small(stages, names)
    extents, element = [stages.sizes[name] for name in names], opaque(y.dtype)
    depth = product(extents[len(axes) :])
    rows, columns, side = (
        extents[axes[-1]],
        extents[len(axes) - 1],
        64 if itemsize(element) <= 4 else 32,
    )
    long = ceil_div(schedule.items, depth)
    height: Derivation
    stripe: Derivation
    if len(axes) == 1 or isinstance(columns, int):  # One axis is both the rows and the columns.
        shape, height, stripe = "FEW_COLUMNS" if len(axes) > 1 else "COPY", long, at_run_time(4)
    elif isinstance(rows, int):
        shape, height, stripe = "FEW_ROWS", at_run_time(4), long
    else:
        shape, height, stripe = "BLOCKS" if depth == 1 else "CELLS", at_run_time(16 * side), side
        height = height if depth == 1 else at_run_time(side)
    spans = {len(axes) - 1: stripe, axes[-1]: height}
    tiles = product(ceil_div(extents[axis], spans.get(axis, 1)) for axis in axes)
    batch = ceil_div(
        schedule.items * 4, product(minimum(extents[a], span) for a, span in spans.items()) * depth
    )
    stages.add(
        "transpose/transpose.transpose",
        {"x": stages.arrays["x"]._replace(dtype=element), "y": y._replace(dtype=element).written()},
        dict(zip(names, extents, strict=True))
        | {"depth": depth, "height": height, "stripe": stripe, "tiles": tiles, "batch": batch},
        groups=ceil_div(tiles, batch),
        threads=schedule.threads,
        constants={
            shape: columns if isinstance(columns, int) else rows if isinstance(rows, int) else 1,
            "DEPTH": depth if isinstance(depth, int) else 0,
            "SIDE": side,
            "RANK": len(axes),
            "AXES": ", ".join(map(str, axes)),
            "EXTENTS": ", ".join(names[: len(axes)]),
        },
    )
