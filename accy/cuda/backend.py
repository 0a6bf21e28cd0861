"""Runs plans on one CUDA device, on its current stream."""

from __future__ import annotations

import functools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from accy.cuda.borrowed import Borrowed, is_borrowed
from accy.cuda.probe import INSTALL
from accy.cuda.scratch import Layout, allocate, lay_out
from accy.cuda.source import OPTIONS, function_name, source
from accy.errors import DeviceLimitExceeded, DeviceUnavailable, InvalidArtifact
from accy.model.device import Gpu, Triple
from accy.model.kernel import Kernel
from accy.model.plan import Plan, PlannedBuffer

if TYPE_CHECKING:
    from cupy import RawKernel, ndarray

_KEPT_FUNCTIONS = 1024  # CuPy keeps their modules loaded, so a captured graph outlasts this cache.
# cupy.asarray pins a copy of the whole array, rounded up to a power of two, and keeps it in a pool.
_MOST_PINNED_BYTES = 2**25

# A kernel, its grid and threads, the positions of its buffers, and its scalars.
_Launch = tuple["RawKernel", Triple, Triple, tuple[int, ...], tuple[np.generic, ...]]
_Prepared = tuple[list[_Launch], Layout]  # A plan's launches, and its scratch.


def is_cupy_array(kind: type) -> bool:
    cupy = sys.modules.get("cupy")  # No one holds a CuPy array without having imported CuPy.
    return issubclass(kind, getattr(cupy, "ndarray", ()))


def _overlap(a: ndarray, b: ndarray) -> bool:
    """Whether two contiguous arrays overlap.

    cupy.may_share_memory misses the overlap of two DLPack views of one tensor.
    """
    return bool(a.data.ptr < b.data.ptr + b.nbytes and b.data.ptr < a.data.ptr + a.nbytes)


def _can_fill(out: ndarray, plan: Plan, operands: Sequence[ndarray]) -> bool:
    """Whether the plan can write straight to `out`.

    It can if each operand that `out` overlaps is exactly `out`, and may be overwritten in place.
    """
    overlapped = {k for k, each in enumerate(operands) if _overlap(out, each)}
    if not overlapped or len(plan.stages) != 1:
        return not overlapped
    ((kernel, _, positions, _),) = plan.stages
    names = dict(zip(positions, (each.name for each in kernel.buffers), strict=True))
    return all(
        names.get(k) in kernel.in_place
        and (operands[k].data.ptr, operands[k].nbytes) == (out.data.ptr, out.nbytes)
        for k in overlapped
    )


def _is_dense(array: ndarray) -> bool:
    """Whether the array is contiguous and aligned. A view as a wider dtype may be misaligned."""
    return bool(array.flags.c_contiguous) and not array.data.ptr % array.itemsize


def _movable(array: ndarray) -> ndarray:
    """The array, or its bytes if it is misaligned: CuPy's own kernels would fault on it too."""
    is_aligned = not any(each % array.itemsize for each in (array.data.ptr, *array.strides))
    return array if is_aligned else _bytes_of(array)


def _bytes_of(array: ndarray) -> ndarray:
    return array[..., None].view(np.uint8)


def _dense(array: ndarray) -> ndarray:
    if _is_dense(array):
        return array
    return _movable(array).copy().view(array.dtype).reshape(array.shape)


class CudaBackend:
    def __init__(self, device: Gpu) -> None:
        import cupy

        self.device = device
        self._cupy = cupy
        self._borrowed = Borrowed()
        self._function = functools.lru_cache(_KEPT_FUNCTIONS)(self._build)
        self._prepared: WeakKeyDictionary[Plan, _Prepared] = WeakKeyDictionary()

    def upload(self, array: NDArray[np.generic], *, blocking: bool = False) -> ndarray:
        with self._current():
            if array.nbytes > _MOST_PINNED_BYTES:
                return self._upload_unpinned(array)
            if array.ndim:
                # CuPy first copies an ordinary array, but the device reads a pinned one where it
                # lies, and the caller could refill that too soon.
                is_pinned = self._cupy.cuda.pinned_memory.is_memory_pinned
                address = array.ctypes.data
                blocking = blocking or (array.size > 0 and is_pinned(address))
                resident = self._cupy.asarray(array, blocking=blocking)
                # With CUPY_ENABLE_UMP set, CuPy makes no copy, and gives a view of the array.
                return self._upload_unpinned(array) if resident.data.ptr == address else resident
            # A 0-d array is set byte by byte with memset. A transfer would wait for the device, and
            # could not be captured in a CUDA graph. CuPy's own fill loses the sign of a zero.
            number = self._cupy.empty(1, array.dtype)
            for position, byte in enumerate(array.tobytes()):
                (number.data + position).memset_async(byte, 1)
            return number.reshape(())

    def download(self, array: ndarray) -> NDArray[np.generic]:
        with self._current():
            # Where the CPU shares the GPU's memory, CuPy gives a view and does not wait.
            array = _dense(array)
            self._cupy.cuda.get_current_stream().synchronize()
            return np.asarray(self._cupy.asnumpy(array))

    def view(self, flat: ndarray, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> ndarray:
        return (flat if flat.dtype == dtype else flat.view(dtype)).reshape(shape)

    def run(
        self,
        plan: Plan,
        operands: Sequence[ndarray],
        *,
        download: bool = False,
        out: ndarray | None = None,
    ) -> list[ndarray]:
        cupy = self._cupy
        try:  # This inlines `_current`, whose overhead a small call would notice.
            with cupy.cuda.Device(self.device.index):
                launches, layout = self._prepared.get(plan) or self._prepare(plan)
                arrays = [*map(_dense, operands)]
                # Scratch is new on every call: kept between calls, two streams would race on it.
                scratch = allocate(cupy, layout) if layout.offsets else []
                if layout.holds_results:
                    results, scratch = scratch, []
                elif out is None:
                    results = [*map(self._allocate, plan.results)]
                elif _is_dense(out) and _can_fill(out, plan, arrays):
                    results = [out]
                else:
                    results = [cupy.empty(out.shape, out.dtype)]
                if out is not None and plan.results[0].zeroed:
                    results[0].data.memset_async(0, out.nbytes)
                arrays += results
                arrays += scratch
                for function, grid, threads, buffers, scalars in launches:
                    function(grid, threads, (*map(arrays.__getitem__, buffers), *scalars))
                if out is not None and results[0] is not out:
                    target = _movable(out)
                    cupy.copyto(target, results[0] if target is out else _bytes_of(results[0]))
                    results = [out]
                if self._borrowed.in_use or any(map(is_borrowed, operands)):
                    self._borrowed.hold(operands, cupy.cuda.get_current_stream())
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise self._out_of_memory(error) from error
        return [self.download(result) for result in results] if download else results

    def time(self, plan: Plan, operands: Sequence[ndarray]) -> float:
        with self._current():
            start, stop = self._cupy.cuda.Event(), self._cupy.cuda.Event()
            self.run(plan, operands)  # Keeps the device busy while Python queues the timed run.
            start.record()
            self.run(plan, operands)
            stop.record()
            stop.synchronize()
            return float(self._cupy.cuda.get_elapsed_time(start, stop)) / 1000

    def _upload_unpinned(self, array: NDArray[np.generic]) -> ndarray:
        """The driver passes the array through its own pinned buffers, which have a fixed size."""
        # The transfer may outlast `set`, which would free a contiguous copy of its own too soon.
        contiguous = array if array.flags.fnc else np.ascontiguousarray(array)
        resident = self._cupy.empty(array.shape, array.dtype, "F" if array.flags.fnc else "C")
        resident.set(contiguous)
        self._cupy.cuda.get_current_stream().synchronize()
        return resident

    def _allocate(self, buffer: PlannedBuffer) -> ndarray:
        cupy = self._cupy
        return (cupy.zeros if buffer.zeroed else cupy.empty)(buffer.length, buffer.type)

    @contextmanager
    def _current(self) -> Iterator[None]:
        try:
            with self._cupy.cuda.Device(self.device.index):
                yield
        except self._cupy.cuda.memory.OutOfMemoryError as error:
            raise self._out_of_memory(error) from error

    def _out_of_memory(self, error: Exception) -> DeviceLimitExceeded:
        return DeviceLimitExceeded(
            f"{self.device} is out of memory ({error}); free some arrays, or split the input"
        )

    def _prepare(self, plan: Plan) -> _Prepared:
        launches = [
            (self._function(kernel), grid, kernel.launch.threads, buffers, scalars)
            for kernel, grid, buffers, scalars in plan.stages
        ]
        self._prepared[plan] = prepared = launches, lay_out(plan)
        return prepared

    def _build(self, kernel: Kernel) -> RawKernel:
        try:
            return self._load(kernel)
        except self._cupy.cuda.compiler.CompileException as error:
            raise InvalidArtifact(f"{kernel.target} does not compile:\n{error}") from error
        except self._cupy.cuda.driver.CUDADriverError as error:
            if isinstance(kernel.code, bytes):
                raise InvalidArtifact(
                    f"the driver refuses {kernel.target} ({error}); export it again with an NVRTC "
                    "that is no newer than the driver"
                ) from error
            raise DeviceUnavailable(
                f"{self.device} cannot load {kernel.target} ({error}); see whether it is full or "
                "has failed with: nvidia-smi"
            ) from error
        except (ImportError, OSError, RuntimeError) as error:
            raise DeviceUnavailable(
                f"CuPy cannot build or load kernels ({error}); for NVRTC and the CUDA headers, "
                f"run: {INSTALL}"
            ) from error

    def _load(self, kernel: Kernel) -> RawKernel:
        if not isinstance(kernel.code, bytes):
            module = self._cupy.RawModule(code=source(kernel), options=OPTIONS)
            return module.get_function(function_name(kernel))
        with tempfile.TemporaryDirectory() as folder:  # CuPy takes PTX only as a file.
            path = Path(folder, "kernel.ptx")
            path.write_bytes(kernel.code)
            return self._cupy.RawModule(path=str(path)).get_function(kernel.entry)
