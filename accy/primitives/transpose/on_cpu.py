"""Transposes on the CPU."""

from collections.abc import Mapping, Sequence

from accy.model.derivation import Derivation, ceil_div, minimum, product
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time, fix_if_small
from accy.primitives.stages import Argument, Stages
from accy.primitives.tiles import itemsize, opaque

_CELLS = 64  # On each side of a tile, if a cell has several elements.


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
    rows, columns = extents[axes[-1]], extents[len(axes) - 1]
    long = ceil_div(schedule.items, depth)
    shape: Mapping[str, int]
    height: Derivation
    stripe: Derivation
    if len(axes) == 1:  # One axis is both the rows and the columns.
        shape, height, stripe = {"COPY": 1}, long, at_run_time(4)
    elif isinstance(columns, int):
        shape, height, stripe = {"FEW_COLUMNS": columns}, long, at_run_time(4)
    elif isinstance(rows, int):
        shape, height, stripe = {"FEW_ROWS": rows}, at_run_time(4), long
    elif depth == 1:
        side = 256 if itemsize(element) <= 4 else 128  # The tile fits the second-level cache.
        shape, height, stripe = {"BLOCKS": side}, at_run_time(side), at_run_time(side)
    else:
        shape, height, stripe = {}, at_run_time(_CELLS), at_run_time(_CELLS)
    spans = {len(axes) - 1: stripe, axes[-1]: height}
    tiles = product(ceil_div(extents[axis], spans.get(axis, 1)) for axis in axes)
    batch = ceil_div(
        schedule.items, product(minimum(extents[a], span) for a, span in spans.items()) * depth
    )
    stages.add(
        "transpose/transpose.transpose",
        {"x": stages.arrays["x"]._replace(dtype=element), "y": y._replace(dtype=element).written()},
        dict(zip(names, extents, strict=True))
        | {"depth": depth, "height": height, "stripe": stripe, "tiles": tiles, "batch": batch},
        groups=ceil_div(tiles, batch),
        threads=schedule.threads,
        constants={
            **shape,
            "DEPTH": depth if isinstance(depth, int) else 0,
            "RANK": len(axes),
            "AXES": ", ".join(map(str, axes)),
            "EXTENTS": ", ".join(names[: len(axes)]),
        },
    )
