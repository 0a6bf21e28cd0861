"""Runs plans on the processor. Its arrays are NumPy's, and work is done when a method returns."""

import functools
import time
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from accy.cpu.calling import Entry, Layouts, NativeCall, entry_of, is_dense
from accy.cpu.compiler import Library, load
from accy.cpu.source import launcher_source, source
from accy.errors import AccyError, DeviceUnavailable
from accy.model.device import Processor
from accy.model.kernel import Kernel
from accy.model.plan import NumPyPlan, Plan

_Array = NDArray[Any]

_KEPT_KERNELS = 1024
_MOST_COMPILERS = 8  # Each takes some 100 MB.

_launchers: list[Library] = []  # They are never unloaded, as a thread may linger in one.


class CpuBackend:
    def __init__(self, device: Processor) -> None:
        self.device = device
        self._library = functools.lru_cache(_KEPT_KERNELS)(self._build)
        self._calls: WeakKeyDictionary[Plan, NativeCall] = WeakKeyDictionary()
        self._loaded: WeakValueDictionary[Kernel, Library] = WeakValueDictionary()
        self._entry: Entry | None = None
        self._obstacle: str | None = None
        self._has_warned = False

    def obstacle(self) -> str | None:
        """Why kernels cannot be compiled, or None if they can. The test is to build launch.cpp."""
        if self._entry is None and self._obstacle is None:
            try:
                _launchers.append(launcher := load(self.device.compiler, launcher_source()))
                self._entry = entry_of(launcher)
            except AccyError as error:
                self._obstacle = str(error)
        return self._obstacle

    def warn_of_obstacle(self) -> None:
        """Once, when a call is first slower for want of a compiler."""
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                "accy: calls on the CPU run through NumPy, and up to 30 times more slowly, "
                f"as {self._obstacle}",
                RuntimeWarning,
                stacklevel=1,
            )

    def compile_together(self, plans: Iterable[Plan]) -> None:
        """Builds their missing kernels on several cores. A failure recurs when its plan runs."""
        missing = {s.kernel for plan in plans for s in plan.stages if s.kernel not in self._loaded}
        if (threads := min(len(missing), self.device.limits.threads, _MOST_COMPILERS)) > 1:
            # The system may refuse a thread, with a RuntimeError.
            with suppress(AccyError, RuntimeError), ThreadPoolExecutor(threads) as pool:
                list(pool.map(self._library, missing))

    def upload(self, array: _Array, *, blocking: bool = False) -> _Array:
        return array

    def download(self, array: _Array) -> _Array:
        return array

    def view(self, flat: _Array, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> _Array:
        return (flat if flat.dtype == dtype else flat.view(dtype)).reshape(shape)

    def run(
        self,
        plan: Plan,
        operands: Sequence[_Array],
        *,
        download: bool = False,
        out: _Array | None = None,
    ) -> list[_Array]:
        """The plan's results. They are new arrays, whatever `out` is."""
        if type(plan) is NumPyPlan:
            with np.errstate(all="ignore"):  # Kernels do not warn of infinities or NaNs.
                return plan.function(*operands)
        if plan not in self._calls:
            self._calls[plan] = self.prepare(plan)
        return self._calls[plan]([*map(dense, operands)])[0]

    def prepare(self, plan: Plan, layouts: Layouts = ()) -> NativeCall:
        """It compiles whatever kernels are missing."""
        if obstacle := self.obstacle():
            raise DeviceUnavailable(obstacle)
        assert self._entry
        self.compile_together([plan])
        kernels = [self._library(stage.kernel) for stage in plan.stages]
        return NativeCall(self._entry, plan, kernels, layouts)

    def time(self, plan: Plan, operands: Sequence[_Array]) -> float:
        start = time.perf_counter()
        self.run(plan, operands)
        return time.perf_counter() - start

    def _build(self, kernel: Kernel) -> Library:
        library = self._loaded[kernel] = load(self.device.compiler, source(kernel))
        return library


def dense(array: _Array) -> _Array:
    return array if is_dense(array) else np.array(array, order="C")
