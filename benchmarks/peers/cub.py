"""CUB as the CUDA toolkit ships it, built with nvcc, on CuPy's flat float32 arrays."""

import ctypes

import cupy

from benchmarks.peers import cub_build
from benchmarks.peers.cupy import download, upload  # noqa: F401

VERSION = f"with nvcc, {cub_build.version()}"
_library = ctypes.CDLL(cub_build.library(f"sm_{cupy.cuda.Device().compute_capability}"))


def cumsum(x, axis):
    return _timed("cub.DeviceScan", _library.scan, x.size, x, lambda: [cupy.empty_like(x)])


def segment_sum(x, offsets):
    if offsets.dtype != "int32":
        return {}
    count = offsets.size - 1

    def arrays():
        return [offsets, cupy.empty(count, x.dtype)]

    return _timed("cub.DeviceSegmentedReduce", _library.segmented_reduce, count, x, arrays)


def sort(x):
    return _timed(
        "cub.DeviceRadixSort", _library.sort_keys, x.size, x, lambda: [cupy.empty_like(x)]
    )


def argsort(x):
    positions = cupy.arange(x.size, dtype="uint32")

    def arrays():
        return [cupy.empty_like(x), positions, cupy.empty_like(positions)]

    return _timed("cub.DeviceRadixSort of pairs", _library.sort_pairs, x.size, x, arrays)


def _timed(name, function, count, x, other_arrays):
    """The last of the other arrays is the result. Like accy's, a call allocates it, and scratch."""
    if x.ndim != 1 or x.dtype != "float32":
        return {}
    nbytes = ctypes.c_size_t()

    def launch(scratch):
        arrays = [x, *other_arrays()]
        stream = ctypes.c_void_p(cupy.cuda.get_current_stream().ptr)
        pointers = [ctypes.c_void_p(array.data.ptr) for array in arrays]
        scratch_pointer = None if scratch is None else ctypes.c_void_p(scratch.ptr)
        if error := function(scratch_pointer, ctypes.byref(nbytes), stream, count, *pointers):
            raise RuntimeError(f"{name} gives CUDA's error {error}")
        return arrays[-1]

    launch(None)
    return {name: lambda: launch(cupy.cuda.alloc(max(nbytes.value, 1)))}
