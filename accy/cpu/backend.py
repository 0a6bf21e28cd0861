"""Runs plans on the processor. Its arrays are NumPy's, and work is done when a method returns."""

import ctypes
import functools
import operator
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple, SupportsInt
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from accy.cpu.compiler import Library, load
from accy.cpu.source import launcher_source, source
from accy.errors import AccyError, DeviceUnavailable
from accy.model.device import Processor
from accy.model.foreign import Foreign
from accy.model.kernel import Kernel
from accy.model.plan import NumPyPlan, Plan, PlannedBuffer

_Array = NDArray[Any]

_KEPT_KERNELS = 1024
_MOST_COMPILERS = 8  # Each takes some 100 MB.
_Launch = ctypes.CFUNCTYPE(ctypes.c_int, *(ctypes.c_void_p, ctypes.c_uint64) * 2)


class _Prepared(NamedTuple):
    """A plan's stages, laid out for threads.cpp.

    `address` points into `words`, which points into `libraries`, so both are kept alive here.
    """

    address: int
    words: NDArray[np.uint64]
    libraries: list[Library]


class Resources(NamedTuple):
    """The allocator and thread limit for kernels. A library that calls accy may set its own."""

    empty: Callable[[int, np.dtype[np.generic]], _Array]
    most_threads: Callable[[], int]


# NumPy's allocator asks for huge pages. Without them, the page faults of a large result take longer
# than computing it.
_DEFAULT_RESOURCES = Resources(np.empty, lambda: 2**32)
RESOURCES = ContextVar("resources", default=_DEFAULT_RESOURCES)


class CpuBackend:
    def __init__(self, device: Processor) -> None:
        self.device = device
        self._library = functools.lru_cache(_KEPT_KERNELS)(self._build)
        self._stages: WeakKeyDictionary[Plan, _Prepared] = WeakKeyDictionary()
        self._loaded: WeakValueDictionary[Kernel, Library] = WeakValueDictionary()
        self._launch: Foreign = None
        self._obstacle: str | None = None
        self._has_warned = False

    def obstacle(self) -> str | None:
        """Why kernels cannot be compiled, or None if they can. The test is to build threads.cpp."""
        if self._launch is None and self._obstacle is None:
            try:
                library = load(self.device.compiler, launcher_source())
                launch: Foreign = _Launch(library.address)
                # The library is unloaded when its last reference goes, so `launch` keeps one.
                launch.library, self._launch = library, launch
            except AccyError as error:
                self._obstacle = str(error)
        return self._obstacle

    def warn_of_obstacle(self) -> None:
        """Once, when a call is first slower for want of a compiler."""
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                "accy: large calls on the CPU run through NumPy, and up to 30 times more slowly, "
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
        """The plan's results.

        A compiled kernel writes straight to `out` if that is contiguous and overlaps no operand. In
        any other case `out` is untouched, and the result is a new array.
        """
        if type(plan) is NumPyPlan:
            return _without_warnings(plan, operands)
        return self._run_kernels(plan, operands, out)[0]

    def run_and_report(
        self, plan: Plan, operands: Sequence[_Array], out: _Array | None
    ) -> tuple[list[_Array], int]:
        """As `run`, but also gives the bits of each `Hazard` that the arithmetic met."""
        if type(plan) is not NumPyPlan:
            return self._run_kernels(plan, operands, out)
        met: list[int] = []
        with np.errstate(all="call", call=lambda _, bits: met.append(bits)):
            results = plan.function(*operands)
        return results, functools.reduce(operator.or_, met, 0)

    def _run_kernels(
        self, plan: Plan, operands: Sequence[_Array], out: _Array | None
    ) -> tuple[list[_Array], int]:
        stages = self._stages.get(plan) or self._prepare(plan)
        arrays = [*map(_dense, operands)]
        if (
            out is not None
            and out.flags.carray
            and not any(np.may_share_memory(out, each) for each in arrays)
        ):
            results = [out]
        else:
            results = [*map(_allocate, plan.results)]
        arrays += results
        arrays += map(_allocate, plan.intermediates)
        pointers = (ctypes.c_void_p * len(arrays))(*[each.ctypes.data for each in arrays])
        threads = RESOURCES.get().most_threads()
        # ctypes releases the GIL.
        return results, self._launch(stages.address, len(plan.stages), pointers, threads)

    def time(self, plan: Plan, operands: Sequence[_Array]) -> float:
        start = time.perf_counter()
        self.run(plan, operands)
        return time.perf_counter() - start

    def _prepare(self, plan: Plan) -> _Prepared:
        """Lays the plan out as an array of threads.cpp's `Stage`, each of six 64-bit words.

        The lists that those point to, of buffer positions and of scalars, follow in the same array.
        """
        if obstacle := self.obstacle():
            raise DeviceUnavailable(obstacle)
        fields = 6 * len(plan.stages)
        words = np.empty(
            fields + sum(len(s.buffers) + len(s.scalars) for s in plan.stages), np.uint64
        )
        start, records, lists = words.ctypes.data, list[int](), list[SupportsInt]()
        self.compile_together([plan])
        libraries = [self._library(stage.kernel) for stage in plan.stages]
        for library, (kernel, grid, buffers, scalars) in zip(libraries, plan.stages, strict=True):
            at, threads = start + 8 * (fields + len(lists)), kernel.launch.threads[0]
            records += library.address, at, len(buffers), at + 8 * len(buffers), grid[0], threads
            lists += *buffers, *scalars
        words[:] = [*records, *map(int, lists)]
        self._stages[plan] = prepared = _Prepared(start, words, libraries)
        return prepared

    def _build(self, kernel: Kernel) -> Library:
        library = self._loaded[kernel] = load(self.device.compiler, source(kernel))
        return library


@np.errstate(all="ignore")  # Kernels do not warn of infinities or NaNs, so NumPy must not.
def _without_warnings(plan: NumPyPlan, operands: Sequence[_Array]) -> list[_Array]:
    return plan.function(*operands)


def _dense(array: _Array) -> _Array:
    return array if array.flags.c_contiguous and array.flags.aligned else np.array(array, order="C")


def _allocate(buffer: PlannedBuffer) -> _Array:
    array = RESOURCES.get().empty(buffer.length, buffer.type)
    if buffer.zeroed:
        array.fill(0)
    return array
