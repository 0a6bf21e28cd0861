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
        """A launch whose grid and groups both have one axis."""
        return cls((groups, 1, 1), (threads, 1, 1))


def fold_grid(x: int, y: int, z: int, limit: Triple) -> Triple:
    """The grid within the device's limit. An x axis that is too long is folded into x and y.

    Folding rounds up, so the kernel must return early in the excess groups.
    """
    if x > limit[0] and y == 1:
        y = -(-x // limit[0])
        x = -(-x // y)
    if x > limit[0] or y > limit[1] or z > limit[2]:
        raise DeviceLimitExceeded(
            f"a grid of {(x, y, z)} groups is past the device's limit of {limit}; split the input"
        )
    return x, y, z
