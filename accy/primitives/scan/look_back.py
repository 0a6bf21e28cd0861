"""The tile status and the constants of look_back.cuh."""

from accy.expressions.operators import Monoid
from accy.model.derivation import Derivation, ceil_div
from accy.primitives.stages import Argument, Stages
from accy.primitives.tiles import segmented_bytes

_MOST_LEVELS = 10


def tree_slots(operator: Monoid, tiles: Derivation, columns: int = 1) -> Derivation:
    """The size of one tree of aggregates. An aggregate takes a slot for each 32 bits."""
    nodes = tiles + ceil_div(tiles, 2 ** _fan(columns) - 1)
    return nodes * (columns * operator.nbytes // 4)


def tile_status(stages: Stages, slots: Derivation) -> Argument:
    """The tile status: the counter that hands out tiles, and then the trees of aggregates."""
    return stages.scratch(slots + 1, "uint64", zeroed=True).updated()


def constants(operator: Monoid, threads: int, columns: int = 1) -> dict[str, int]:
    # Several blocks must share a multiprocessor, so that some load while one waits for its prefix.
    # An operator with several fields needs more registers, so it gets fewer resident threads.
    resident = 768 if len(operator.fields) == 1 else 512 if operator.nbytes <= 16 else 256
    return {"FAN": _fan(columns), "RESIDENT_BLOCKS": max(resident // threads, 1)}


def shared_bytes(operator: Monoid, columns: int = 1) -> int:
    return (_MOST_LEVELS * columns + 1) * segmented_bytes(operator.nbytes)


def _fan(columns: int) -> int:
    """A node has 2^fan children: as many as a warp reads at once, and at least eight."""
    return max((32 // columns).bit_length() - 1, 3)
