"""PyOpenCL's scans on PoCL, which like lavapipe runs kernels on the CPU."""

import functools

import numpy as np
import pyopencl as cl
from pyopencl import array as cl_array
from pyopencl.algorithm import copy_if
from pyopencl.scan import GenericScanKernel
from pyopencl.tools import dtype_to_ctype


def _pocl():
    for platform in cl.get_platforms():
        if platform.name == "Portable Computing Language":
            return platform.get_devices(cl.device_type.CPU)[0]
    raise RuntimeError("PoCL is missing; run: pip install pocl-binary-distribution")


_queue = cl.CommandQueue(cl.Context([_pocl()]))
_pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(_queue))
VERSION = f"{cl.VERSION_TEXT} on PoCL {_queue.device.driver_version}"


def upload(array, device):
    return cl_array.to_device(_queue, array.view("u1") if array.dtype == bool else array, _pool)


def download(result):
    return result.get()


def cumsum(x, axis):
    if x.ndim > 1 or x.dtype.name not in ("float32", "float64", "int64"):
        return {}

    def scan():
        y = cl_array.empty_like(x)
        _scan_kernel(x.dtype)(x, y, allocator=_pool).wait()
        return y

    return {"pyopencl scan": scan}


def compress(mask, x):
    def select():
        kept, count, _ = copy_if(x, "mask[i]", [("mask", mask)])
        return kept[: int(count.get())]

    return {} if x.dtype == np.float16 else {"pyopencl copy_if": select}


@functools.cache
def _scan_kernel(dtype):
    element = dtype_to_ctype(dtype)
    return GenericScanKernel(
        _queue.context,
        dtype,
        arguments=f"__global const {element} *x, __global {element} *y",
        input_expr="x[i]",
        scan_expr="a + b",
        neutral="0",
        output_statement="y[i] = item;",
    )
