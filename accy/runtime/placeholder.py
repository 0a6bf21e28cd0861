"""An array with no values, to plan a call for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from accy.model.device import Device, Gpu


@dataclass(frozen=True, eq=False)
class Placeholder:
    """It passes for an array that is resident on a GPU, which need not be present."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    device: Gpu

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def placeholder(shape: tuple[int, ...], dtype: np.dtype[Any], device: Device) -> Any:
    """For the CPU, it is a NumPy array that takes no memory."""
    if isinstance(device, Gpu):
        return Placeholder(shape, dtype, device)
    return np.broadcast_to(np.zeros((), dtype), shape)
