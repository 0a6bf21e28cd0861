"""Stable sorts of a flat array."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, HostArrays, Primitive, Sizes
from accy.primitives.sort.on_cpu import add_line_sort, add_radix_sort
from accy.primitives.sort.radix import BINS, Digits, Radix, radix_schedules
from accy.primitives.stages import Argument, Stages
from accy.primitives.tiles import itemsize, opaque

_WORTH_THREADS = 2**18  # With fewer keys than this, threads do not pay, and NumPy's sort is faster.
_ONE_THREADS_WORK = 2**15  # So few keys are sorted as one line, in one stage.
_ENOUGH_THREADS = 4  # On two threads of an Intel Xeon, the radix sort has 0.6 of NumPy's speed.


@dataclass(frozen=True)
class Sort(Primitive):
    family = "sort"
    cpu_algorithm = "radix"

    dtype: str
    gives_values: bool
    gives_indices: bool  # The indices follow the values among the results.
    descending: bool = False
    has_nat: bool = False  # Whether the keys are times. NaT is the least int64, but sorts last.

    @property
    def scalars(self) -> tuple[str, ...]:
        return ("count",)

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (NamedArray("x", self.dtype, ("count",)),)

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (sizes["count"],)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return radix_schedules(gpu, self.dtype, sizes["count"])

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        count, results = stages.sizes["count"], self._results(stages)
        stages.build.bound(count, MAX_LENGTH)
        radix = Radix(stages, schedule, self.dtype, count, self._digits(), has_nat=self.has_nat)
        radix.sort(stages.arrays["x"], results.get("y"), results.get("order"))

    def is_faster_in_numpy(self, sizes: Sizes, threads: int) -> bool:
        """Whether NumPy is faster. Its sort of values uses SIMD, but only one thread."""
        return not self.gives_indices and (
            sizes["count"] < _WORTH_THREADS or threads < _ENOUGH_THREADS
        )

    def suits_cpu_kernels(self, sizes: Sizes) -> bool:
        return super().suits_cpu_kernels(sizes) and sizes["count"] < 2**32

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        x, count = stages.arrays["x"]._replace(dtype=opaque(self.dtype)), stages.sizes["count"]
        if stages.is_at_most(count, _ONE_THREADS_WORK):
            stages.sizes["rows"] = count
            add_line_sort(stages, schedule, x, None, self._constants(), self._results(stages))
        else:
            add_radix_sort(
                stages, schedule, x, count, self._constants(), 0, **self._results(stages)
            )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        x, step = operands["x"].reshape(-1), -1 if self.descending else 1
        if self.gives_indices:
            order = self._order(self._keys(x))
            return [x[order], order] if self.gives_values else [order]
        keys = self._keys(x)[::step]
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
        return [np.ascontiguousarray(y[::step] + 1 if self.has_nat else y[::step])]

    def _keys(self, x: NDArray[np.generic]) -> NDArray[np.generic]:
        if self.dtype == "bool":  # NumPy would sort the bytes, of which any but 0 is true.
            return np.asarray(x.view(np.uint8) != 0)
        return x - 1 if self.has_nat else x

    def _order(self, keys: NDArray[np.generic]) -> NDArray[np.int64]:
        """The stable argsort along the last axis.

        To descend, it sorts the reversed keys and reverses the result, which keeps ties in order.
        """
        step = -1 if self.descending else 1
        order = np.argsort(keys[..., ::step], stable=True).astype(np.int64, copy=False)
        return keys.shape[-1] - 1 - order[..., ::-1] if self.descending else order

    def _results(self, stages: Stages) -> dict[str, Argument]:
        count, results = stages.sizes["count"], {}
        if self.gives_values:
            results["y"] = stages.result(self.dtype, count)._replace(dtype=opaque(self.dtype))
        if self.gives_indices:
            results["order"] = stages.result("int64", count)
        return results

    def _constants(self) -> dict[str, int]:
        """The macros that describe the keys to the CPU's kernels."""
        dtype = np.dtype(self.dtype)
        constants = {"KEY_BYTES": max(dtype.itemsize, 4), "DESCENDING": int(self.descending)}
        if dtype.kind == "f":
            constants["FRACTION_BITS"] = np.finfo(dtype).nmant
        constants["BOOL_KEYS" if dtype.kind == "b" else "IS_SIGNED"] = int(dtype.kind != "u")
        return constants | {"HAS_NAT": int(self.has_nat)}

    def _digits(self) -> Digits:
        """Flipping the sign bit puts negatives first, and flipping every bit reverses the order."""
        flip = BINS - 1 if self.descending else 0
        sign = BINS // 2 if np.dtype(self.dtype).kind in "if" else 0
        return Digits(8 * itemsize(self.dtype), flip, flip ^ sign)
