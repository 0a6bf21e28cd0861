"""A kernel's grid and thread shape, and how they resolve on a device."""

from __future__ import annotations

from dataclasses import dataclass

from accy.errors import DeviceLimitExceeded
from accy.model.derivation import Derivation
from accy.model.device import Triple


@dataclass(frozen=True)
class Launch:
    """Each grid axis is a constant, or is derived from the kernel's own scalars."""

    grid: tuple[Derivation, Derivation, Derivation]
    threads: Triple

    @classmethod
    def derived(cls, groups: Derivation, threads: int) -> Launch:
        """A row of groups, each a row of threads."""
        return cls((groups, 1, 1), (threads, 1, 1))


def fold_grid(x: int, y: int, z: int, limit: Triple) -> Triple:
    """A row of groups that is too long is folded into two axes. The kernel guards the excess."""
    if x > limit[0] and y == 1:
        y = -(-x // limit[0])
        x = -(-x // y)
    if x > limit[0] or y > limit[1] or z > limit[2]:
        raise DeviceLimitExceeded(
            f"a grid of {(x, y, z)} groups is past the device's limit of {limit}; split the input"
        )
    return x, y, z
