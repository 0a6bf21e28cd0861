"""The tile status and the constants of look_back.cuh."""

from dataclasses import replace

import numpy as np

from accy.expressions.operators import Monoid
from accy.model.derivation import Derivation, ceil_div
from accy.model.device import Target
from accy.model.schedule import Schedule
from accy.primitives.stages import Argument, Stages
from accy.primitives.tiles import launch_bounds, segmented_bytes, with_resident

_MOST_LEVELS = 10
_RESIDENT_THREADS = 768  # A bound of more makes some scans spill.
_DELAYS = (1140, 688)  # CUB's, for a sum of float32 on sm_90.
_OTHER_DELAYS = [(450, 350), (0, 20)]  # CUB's where it has no tuning, and next to none.


def tree_slots(operator: Monoid, tiles: Derivation, columns: int = 1) -> Derivation:
    """The size of one tree of aggregates. An aggregate takes a slot for each 32 bits."""
    nodes = tiles + ceil_div(tiles, 2 ** _fan(columns) - 1)
    return nodes * (columns * operator.nbytes // 4)


def tile_status(stages: Stages, slots: Derivation) -> Argument:
    """The tile status: the counter that hands out tiles, and then the trees of aggregates."""
    return stages.scratch(slots + 1, "uint64", zeroed=True).updated()


def with_variants(schedules: list[Schedule], gpu: Target, nbytes: int) -> list[Schedule]:
    """The schedules, and the first again with the other launch bounds, and with other delays."""
    delayed = [replace(schedules[0], delays=each) for each in _OTHER_DELAYS]
    threads = _RESIDENT_THREADS if nbytes == 4 else schedules[0].threads
    return with_resident(schedules, gpu, threads) + delayed


def constants(operator: Monoid, schedule: Schedule, columns: int = 1) -> dict[str, int]:
    # Several blocks must share a multiprocessor, so that some load while one waits for its prefix.
    # As in CUB, one word needs no bound for that. Past four words, a bound would cause spills.
    # A 64-bit product needs more registers than the tighter bound leaves, as several fields do.
    is_light = len(operator.fields) == 1 and operator.ufunc is not np.multiply
    threads = _RESIDENT_THREADS if is_light else 512
    first, later = schedule.delays or _DELAYS
    bounds = launch_bounds(schedule, threads if 4 < operator.nbytes <= 16 else 0)
    return {"FAN": _fan(columns), "FIRST_DELAY": first, "LATER_DELAY": later} | bounds


def shared_bytes(operator: Monoid, columns: int = 1) -> int:
    return (_MOST_LEVELS * columns + 1) * segmented_bytes(operator.nbytes)


def _fan(columns: int) -> int:
    """A node has 2^fan children: as many as a warp reads at once, and at least eight."""
    return max((32 // columns).bit_length() - 1, 3)
