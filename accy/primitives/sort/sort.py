"""Stable sorts of a flat array."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, HostArrays, Primitive, Sizes
from accy.primitives.sort.radix import BINS, DIGIT_BITS, Digit, Radix, radix_schedules
from accy.primitives.stages import Stages
from accy.primitives.tiles import itemsize


@dataclass(frozen=True)
class Sort(Primitive):
    family = "sort"
    scalars = ("count",)

    dtype: str
    gives_indices: bool
    descending: bool = False

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("x", self.dtype, ("count",)),)

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (sizes["count"],)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return radix_schedules(gpu, self.dtype)

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        count = stages.sizes["count"]
        stages.build.bound(count, MAX_LENGTH)
        result = stages.result("int64" if self.gives_indices else self.dtype, count)
        keys, order = (None, result) if self.gives_indices else (result, None)
        Radix(stages, schedule, self.dtype, count).sort(
            stages.arrays["x"], self._digits(), keys, order
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[Any]]:
        """To descend, it sorts the reversed keys and reverses that, which keeps ties in order."""
        step = -1 if self.descending else 1
        keys = operands["x"].reshape(-1)[::step]
        if self.dtype == "bool":  # NumPy would sort the bytes, of which any but 0 is true.
            keys = keys.view(np.uint8) != 0
        if self.gives_indices:
            order = np.argsort(keys, stable=True).astype(np.int64, copy=False)
            return [keys.size - 1 - order[::-1] if self.descending else order]
        # Only floats have ties that can be told apart, and NumPy's unstable sort is much faster.
        stable = keys.dtype.kind == "f" or keys.itemsize == 1
        return [np.ascontiguousarray(np.sort(keys, stable=stable)[::step])]

    def _digits(self) -> list[Digit]:
        """Flipping the sign bit puts negatives first, and flipping every bit reverses the order."""
        bits = 8 * itemsize(self.dtype)
        flips = 2 ** (bits - 1) if np.dtype(self.dtype).kind in "if" else 0
        if self.descending:
            flips = ~flips
        return [
            Digit(shift, (flips >> shift) % BINS, BINS - 1) for shift in range(0, bits, DIGIT_BITS)
        ]
