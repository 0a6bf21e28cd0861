"""What the primitives' stages for the CPU share."""

from collections.abc import Sequence

from accy.model.derivation import Derivation, ceil_div, maximum, minimum
from accy.model.schedule import Schedule
from accy.primitives.stages import Stages

NARROW = 4  # An extent up to this is compiled in, as a loop over it would cost more than its work.
_ENOUGH_TILES = 128  # To keep many cores evenly busy.


def shared_out(stages: Stages, schedule: Schedule, elements: Derivation) -> tuple[Derivation, int]:
    """The elements in a tile, and the threads, for a kernel whose tile need not fit the cache."""
    if stages.is_at_most(elements, schedule.items):
        return at_run_time(schedule.items), 1
    share = maximum(ceil_div(elements, _ENOUGH_TILES), schedule.items // 4)
    return minimum(share, 4 * schedule.items), schedule.threads


def fix_if_small(stages: Stages, axes: Sequence[str]) -> None:
    """Compiles in the extent of each of these axes, if it is narrow."""
    for axis in axes:
        if (extent := stages.observe(_if_narrow, stages.sizes[axis])) is not None:
            stages.sizes[axis] = extent


def _if_narrow(extent: int) -> int | None:
    return extent if extent <= NARROW else None


def width_of(stages: Stages, columns: Sequence[str]) -> Derivation:
    """The number of columns: a constant if it is at most NARROW, and else a run-time scalar."""
    fix_if_small(stages, columns)
    width = stages.extent(columns)
    return at_run_time(width) if isinstance(width, int) and width > NARROW else width


def at_run_time(number: int) -> Derivation:
    """A number as a run-time scalar.

    A plain integer is compiled in, with a kernel for each value.
    """
    return maximum(number, 0)
