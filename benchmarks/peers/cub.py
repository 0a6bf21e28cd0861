"""CUB through NVIDIA's cuda.compute, on CuPy's arrays."""

from importlib.metadata import version

import cuda.compute as compute
import cupy
import numpy as np

from benchmarks.peers.cupy import download, upload  # noqa: F401

VERSION = f"cuda-cccl {version('cuda-cccl')}"


def cumsum(x, axis):
    def scan():
        y = cupy.empty_like(x)
        compute.inclusive_scan(d_in=x, d_out=y, op=compute.OpKind.PLUS, num_items=x.size)
        return y

    return {"cub.inclusive_scan": scan} if _sums_as_we_do(x) else {}


def segment_sum(x, offsets):
    starts, ends, zero = offsets[:-1], offsets[1:], np.zeros(1, x.dtype)

    def reduce():
        sums = cupy.empty(starts.size, x.dtype)
        compute.segmented_reduce(
            d_in=x,
            d_out=sums,
            num_segments=starts.size,
            start_offsets_in=starts,
            end_offsets_in=ends,
            op=compute.OpKind.PLUS,
            h_init=zero,
        )
        return sums

    return {"cub.segmented_reduce": reduce} if _sums_as_we_do(x) else {}


def sort(x):
    return {"cub.radix_sort": lambda: _radix_sort(x)}


def argsort(x):
    positions = cupy.arange(x.size, dtype="int64")

    def order():
        indices = cupy.empty_like(positions)
        _radix_sort(x, d_in_values=positions, d_out_values=indices)
        return indices

    return {"cub.radix_sort of pairs": order}


def _radix_sort(x, **values):
    y, order = cupy.empty_like(x), compute.SortOrder.ASCENDING
    compute.radix_sort(d_in_keys=x, d_out_keys=y, num_items=x.size, order=order, **values)
    return y


def _sums_as_we_do(x):
    """CUB adds in the input's dtype, and knows no axes."""
    return x.ndim == 1 and x.dtype.name in ("float32", "float64", "int64")
