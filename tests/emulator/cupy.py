"""Stands in for CuPy: guarded allocations, RawModule, and two devices with their streams.

It has no arithmetic, so an operation that leaned on one of CuPy's own would fail here.
"""

import ctypes
import math
import mmap
import threading
import time
from collections import deque
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from tests.emulator import launcher

MEMORY_BYTES = 2**30
RUBBISH = 0xFF  # NaN as a float, huge as an index, and set as a flag.

# (what, device, stream) for the latest allocations, memsets, launches and transfers.
events = deque(maxlen=100)


class _Current(threading.local):
    device = 0
    stream = None
    allocator = None


_current = _Current()


class OutOfMemoryError(MemoryError):
    pass


class MemoryPointer:
    """It keeps its allocation alive."""

    mem = None

    def __init__(self, host, slack, device, offset=0):
        self._host, self._slack, self.device, self._offset = host, slack, device, offset
        self.ptr = host.ctypes.data + offset

    def __add__(self, offset):
        moved = MemoryPointer(self._host, self._slack, self.device, self._offset + offset)
        moved.mem = self.mem
        return moved

    def memset_async(self, value, size):
        assert self._offset + size <= self._host.nbytes
        events.append(("memset", _current.device, _current.stream))
        ctypes.memset(self.ptr, value, size)


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id):
        self.ptr, self.size, self.device_id = ptr, size, device_id


def _pointer_into(memory, offset):
    assert offset == 0
    host = np.frombuffer((ctypes.c_uint8 * memory.size).from_address(memory.ptr or 64), np.uint8)
    pointer = MemoryPointer(host, (), Device(memory.device_id))
    pointer.mem = memory
    return pointer


class ndarray:
    def __init__(self, host, slack, device, mem=None, order="C"):
        """Or, as CuPy's is made: from a shape, a dtype and a pointer."""
        if isinstance(device, MemoryPointer):
            host, mem = device._host.view(slack).reshape(host, order=order), device.mem
            slack, device = (), device.device.id
        self._host, self._slack = host, slack
        self.device = Device(device)
        self.shape, self.dtype, self.ndim, self.size = host.shape, host.dtype, host.ndim, host.size
        self.flags, self.nbytes = host.flags, host.nbytes
        self.strides, self.itemsize = host.strides, host.itemsize
        self.data = MemoryPointer(host, slack, self.device)
        self.data.mem = mem

    def view(self, dtype):
        return ndarray(self._host.view(dtype), self._slack, self.device.id, self.data.mem)

    def __getitem__(self, index):
        return ndarray(self._host[index], self._slack, self.device.id, self.data.mem)

    def reshape(self, shape):
        return ndarray(self._host.reshape(shape), self._slack, self.device.id, self.data.mem)

    def copy(self):
        return asarray(np.array(_aligned(self), order="C"))

    def __reduce__(self):
        return asarray, (self.get(),)

    def get(self):
        return self._host.copy()

    def set(self, host):
        assert (host.dtype, host.shape) == (self.dtype, self.shape)
        is_alike = host.flags.c_contiguous if self.flags.c_contiguous else host.flags.f_contiguous
        assert is_alike, "CuPy would copy the array, and free that copy during the transfer"
        events.append(("upload", _current.device, _current.stream))
        self._host[...] = host

    def tolist(self):
        return self._host.tolist()

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")


def empty(shape, dtype, order="C"):
    """Between two guard pages, and as near to the second as 16-byte alignment allows."""
    nbytes = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    if nbytes > MEMORY_BYTES:
        raise OutOfMemoryError(f"Out of memory allocating {nbytes:,} bytes")
    if _current.allocator:
        pointer = _current.allocator(nbytes)
        pointer._host[:] = RUBBISH
        return ndarray(shape, dtype, pointer, order=order)
    page = mmap.PAGESIZE
    mapping = np.frombuffer(mmap.mmap(-1, (-(-nbytes // page) + 2) * page), np.uint8)
    for guard in (mapping[:page], mapping[-page:]):
        assert _libc.mprotect(ctypes.c_void_p(guard.ctypes.data), page, 0) == 0
    usable = mapping[page:-page]
    usable[:] = RUBBISH
    start = (usable.size - nbytes) // 16 * 16
    events.append(("allocate", _current.device, _current.stream))
    host = usable[start : start + nbytes].view(dtype).reshape(shape, order=order)
    return ndarray(host, (usable[:start], usable[start + nbytes :]), _current.device)


def zeros(shape, dtype):
    array = empty(shape, dtype)
    array.data.memset_async(0, array.nbytes)
    return array


def asarray(host, dtype=None, blocking=False):
    host = np.asarray(host, dtype)
    # Like CuPy, it keeps Fortran order.
    array = empty(host.shape, host.dtype, "F" if host.flags.fnc else "C")
    events.append(("upload", _current.device, _current.stream))
    array._host[...] = 0 if host.ndim == 0 and host == 0 else host  # CuPy takes -0.0 for 0.
    return array


def _aligned(array):
    """Its elements, for one of CuPy's own kernels."""
    if any(each % array.itemsize for each in (array.data.ptr, *array.strides)):
        raise launcher.KernelFault("misaligned address")
    return array._host


def copyto(target, source):
    assert (target.dtype, target.shape) == (source.dtype, source.shape)
    _aligned(target)[...] = _aligned(source)


def from_dlpack(producer):
    """As CuPy's, it names the current stream. The capsule here is the array itself."""
    view = producer.__dlpack__(stream=_current.stream)[...]
    view.data.mem = type("DLPackMemory", (), {})()
    return view


def asnumpy(array):
    events.append(("download", _current.device, _current.stream))
    return array._host.copy()


class RawModule:
    def __init__(self, *, code, options):
        self._code = code

    def get_function(self, name):
        module, loaded_on = launcher.load(self._code, name), _current.device

        def function(grid, threads, arguments):
            assert type(grid) is type(threads) is type(arguments) is tuple
            arrays = [a for a in arguments if isinstance(a, ndarray | MemoryPointer)]
            assert {loaded_on, *(a.device.id for a in arrays)} == {_current.device}
            events.append(("launch", _current.device, _current.stream))
            launcher.launch(module, grid, threads, [_as_bytes(a) for a in arguments])
            if any((part != RUBBISH).any() for array in arrays for part in array._slack):
                raise launcher.KernelFault("write outside an allocation")

        return function


def _as_bytes(argument):
    if isinstance(argument, ndarray | MemoryPointer):
        argument = getattr(argument, "data", argument).ptr
    return np.asarray(argument).tobytes()  # A Python int takes 64 bits, as it does in CuPy.


@contextmanager
def _using(name, value):
    previous = getattr(_current, name)
    setattr(_current, name, value)
    try:
        yield value
    finally:
        setattr(_current, name, previous)


class Device:
    def __init__(self, index):
        self.id = index

    def __enter__(self):
        self._previous, _current.device = _current.device, self.id

    def __exit__(self, *_):
        _current.device = self._previous


class Stream:
    def __new__(cls):
        return _using("stream", object())

    @staticmethod
    def from_external(stream):
        version, handle = stream.__cuda_stream__()
        assert version == 0
        return _using("stream", handle)


class Event:
    done = True

    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        pass


_libc = ctypes.CDLL(None)

cuda = SimpleNamespace(
    Device=Device,
    Stream=Stream,
    MemoryPointer=_pointer_into,
    UnownedMemory=UnownedMemory,
    using_allocator=lambda allocator: _using("allocator", allocator),
    Event=Event,
    get_current_stream=lambda: SimpleNamespace(
        is_capturing=lambda: False, record=Event, synchronize=lambda: None
    ),
    pinned_memory=SimpleNamespace(is_memory_pinned=lambda address: False),
    driver=SimpleNamespace(CUDADriverError=type("CUDADriverError", (RuntimeError,), {})),
    get_elapsed_time=lambda start, stop: 1000 * (stop.time - start.time),
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    compiler=SimpleNamespace(CompileException=type("CompileException", (Exception,), {})),
    runtime=SimpleNamespace(
        is_hip=False,
        CUDARuntimeError=type("CUDARuntimeError", (RuntimeError,), {}),
        getDevice=lambda: _current.device,
        getDeviceCount=lambda: 2,
        driverGetVersion=lambda: 13000,
        runtimeGetVersion=lambda: 13000,
        getDeviceProperties=lambda index: {
            "name": b"CUDA kernels on the CPU",
            "major": 9,
            "minor": 0,
            "maxThreadsPerBlock": 1024,
            "sharedMemPerBlock": 48 * 1024,
            "maxGridSize": (2**31 - 1, 65535, 65535),
            "totalGlobalMem": 80 * 2**30,
        },
    ),
)
