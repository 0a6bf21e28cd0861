"""Checks `out=`."""

from functools import reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from accy.arguments.libraries import is_arrow
from accy.arguments.placement import as_array
from accy.model.device import Device
from accy.model.foreign import Foreign
from accy.runtime.arrays import Array
from accy.runtime.blank import Blank
from accy.runtime.devices import gpu_of
from accy.vulkan.array import VulkanArray


class Destination(NamedTuple):
    given: object  # What the call returns.
    array: Array  # Its memory, as a NumPy or a resident array.


def accept_out(
    value: object, shape: tuple[int, ...], device: Device, from_host: bool
) -> Destination:
    if gpu_of(value) is None and (is_arrow(value) or not hasattr(value, "__dlpack__")):
        raise TypeError(
            f"out must be an array, not {type(value).__name__}; leave out= out, or pass "
            f"np.empty({shape}, dtype), with the dtype that the result is to have"
        )
    array, gpu = as_array(value, "out", written=True)
    if gpu is not None and array is not value:
        raise TypeError(
            "out is another library's GPU array, which may be immutable, and whose stream would "
            "not wait for ours; leave out= out, or pass cupy.from_dlpack(out) on that stream"
        )
    if gpu != device if gpu else not from_host:
        raise ValueError(
            f"out is on {gpu or 'cpu'}, but the call runs on {device}; put x and out on one "
            "device with accy.asarray(..., device=...)"
        )
    if array.shape != shape:
        raise ValueError(f"out must have the result's shape, {shape}, not {array.shape}")
    if isinstance(array, np.ndarray) and not array.flags.writeable:
        raise ValueError("out is read-only; pass a writeable array, or leave out= out")
    if isinstance(array, VulkanArray) and not array._writeable:
        raise ValueError(
            "out is a read-only copy, as indexing and T give, so what is written there would be "
            "lost; write to a whole array, or to out.copy()"
        )
    if not isinstance(array, VulkanArray | Blank) and _overlaps_itself(array):
        raise ValueError(
            "out has elements that share memory, as a broadcast or expanded array does; pass a "
            "contiguous copy of it"
        )
    return Destination(value, array)


def _overlaps_itself(array: Foreign) -> bool:
    """Of a NumPy or a CuPy array."""
    if array.flags.c_contiguous:
        return False
    axes = sorted((abs(s), n) for s, n in zip(array.strides, array.shape, strict=True) if n > 1)
    spans = accumulate((stride * (n - 1) for stride, n in axes), initial=array.itemsize)
    if all(stride >= span for (stride, _), span in zip(axes, spans, strict=False)):
        return False  # Each axis steps over all the finer ones, as in any slice or transpose.
    if axes[0][0] < array.itemsize:
        return True
    places = reduce(np.add.outer, [stride * np.arange(n) for stride, n in axes])
    return bool((np.diff(np.sort(places, None)) < array.itemsize).any())
