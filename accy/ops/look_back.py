"""The state and constants of look_back.cuh."""

from accy.model.derivation import Derivation, ceil_div
from accy.ops.stages import Argument, Stages

_MOST_LEVELS = 10


def state(stages: Stages, tiles: Derivation, columns: int = 1, bands: Derivation = 1) -> Argument:
    """A ticket, then a tree of totals for each band. A total takes one slot for each 32 bits."""
    nodes = tiles + ceil_div(tiles, 2 ** _fan(columns) - 1)
    slots = nodes * bands * (columns * stages.arithmetic.nbytes // 4)
    return stages.zeros("state", slots + 1, "uint64")


def constants(stages: Stages, threads: int, columns: int = 1) -> dict[str, int]:
    # While one block waits for its prefix, others must be there to load. Products need more
    # registers than that many leave.
    resident = 512 if stages.arithmetic.operator == "prod" else 768
    return {"FAN": _fan(columns), "RESIDENT_BLOCKS": resident // threads}


def shared_bytes(stages: Stages, columns: int = 1) -> int:
    return (_MOST_LEVELS * columns + 1) * 2 * stages.arithmetic.nbytes


def _fan(columns: int) -> int:
    """A node has 2^fan children: as many as a warp reads at once, and at least eight."""
    return max((32 // columns).bit_length() - 1, 3)
