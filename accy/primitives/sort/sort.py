"""Stable sorts of a flat array."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, HostArrays, Primitive, Sizes
from accy.primitives.sort.on_cpu import add_radix_sort
from accy.primitives.sort.radix import BINS, Digits, Radix, radix_schedules
from accy.primitives.stages import Stages
from accy.primitives.tiles import itemsize, opaque


@dataclass(frozen=True)
class Sort(Primitive):
    family = "sort"
    cpu_algorithm = "radix"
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
        return radix_schedules(gpu, self.dtype, sizes["count"])

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        count = stages.sizes["count"]
        stages.build.bound(count, MAX_LENGTH)
        result = stages.result("int64" if self.gives_indices else self.dtype, count)
        keys, order = (None, result) if self.gives_indices else (result, None)
        radix = Radix(stages, schedule, self.dtype, count, self._digits())
        radix.sort(stages.arrays["x"], keys, order)

    @property
    def is_faster_in_numpy(self) -> bool:
        return not self.gives_indices  # Its sort of values alone uses the processor's vectors.

    def suits_cpu_kernels(self, sizes: Sizes) -> bool:
        return super().suits_cpu_kernels(sizes) and sizes["count"] < 2**32

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        count, dtype, bits = stages.sizes["count"], np.dtype(self.dtype), opaque(self.dtype)
        constants = {"KEY_BYTES": max(dtype.itemsize, 4), "DESCENDING": int(self.descending)}
        if dtype.kind == "f":
            constants["FRACTION_BITS"] = np.finfo(dtype).nmant
        constants["BOOL_KEYS" if dtype.kind == "b" else "IS_SIGNED"] = int(dtype.kind != "u")
        result = stages.result("int64" if self.gives_indices else self.dtype, count)
        results = {"order": result} if self.gives_indices else {"y": result._replace(dtype=bits)}
        add_radix_sort(
            stages,
            schedule,
            stages.arrays["x"]._replace(dtype=bits),
            count,
            constants,
            0,
            **results,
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
        # NumPy's unstable sort is much faster. Only zeros and NaNs have ties that can be told
        # apart, and it may even change their bits, so those are put back as they came.
        y = np.sort(keys, stable=keys.itemsize <= 2)
        if keys.dtype.kind == "f" and y.size:
            first, last = y.searchsorted(y.dtype.type(0)), y.searchsorted(y.dtype.type(0), "right")
            if last > first:
                y[first:last] = keys[keys == 0]
            if y[-1] != y[-1]:
                nans = keys[keys != keys]
                y[y.size - nans.size :] = nans
        return [np.ascontiguousarray(y[::step])]

    def _digits(self) -> Digits:
        """Flipping the sign bit puts negatives first, and flipping every bit reverses the order."""
        flip, sign = (BINS - 1) * self.descending, BINS // 2 * (np.dtype(self.dtype).kind in "if")
        return Digits(8 * itemsize(self.dtype), flip, flip ^ sign)
