"""Checks `out=`."""

from typing import Any, NamedTuple

import numpy as np

from accy.arguments.placement import as_array
from accy.model.device import Device
from accy.runtime.devices import gpu_of
from accy.vulkan.array import VulkanArray


class Out(NamedTuple):
    given: Any  # What the call returns.
    array: Any  # Its memory, as a NumPy or a resident array.
    is_resident: bool


def accept_out(value: Any, shape: tuple[int, ...], device: Device, from_host: bool) -> Out | None:
    if value is None:
        return None
    if gpu_of(value) is None and not hasattr(value, "__dlpack__"):
        raise TypeError(f"out must be an array, not {type(value).__name__}; try np.empty({shape})")
    array, gpu = as_array(value, "out")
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
    if gpu is None and not array.flags.writeable:
        raise ValueError("out is read-only; pass a writeable array, or leave out= out")
    if isinstance(array, VulkanArray) and not array._writeable:
        raise ValueError(
            "out is a read-only copy, as indexing and T give, so what is written there would be "
            "lost; write to a whole array, or to out.copy()"
        )
    return Out(value, array, gpu is not None)


def dtype_of(out: Out | None) -> np.dtype[Any] | None:
    return None if out is None else out.array.dtype
