"""Checks `out=`, and fills it on the host."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.api.placement import as_array
from accy.model.device import Device, Gpu
from accy.runtime.devices import home_of


@dataclass(slots=True)
class Out:
    given: Any  # What the call returns.
    array: Any  # Its memory, as a NumPy or a resident array.
    resident: bool

    def fill(self, result: NDArray[Any]) -> Any:
        with np.errstate(all="ignore"):  # A warning made an error would leave it half written.
            np.copyto(self.array, result, casting="unsafe")
        return self.given


def accept_out(
    value: Any, shape: tuple[int, ...], device: Device, x_home: Gpu | None
) -> Out | None:
    if value is None:
        return None
    if home_of(value) is None and not hasattr(value, "__dlpack__"):
        raise TypeError(f"out must be an array, not {type(value).__name__}; try np.empty({shape})")
    array, home = as_array(value, "out")
    if home is not None and array is not value:
        raise TypeError(
            "out is another library's GPU array, which may be immutable, and whose stream would "
            "not wait for ours; leave out= out, or pass cupy.from_dlpack(out) on that stream"
        )
    if home != device if home else x_home:
        raise ValueError(
            f"out is on {home or 'cpu'}, but the call runs on {device}; put x and out on one "
            "device with accy.asarray(..., device=...)"
        )
    if array.shape != shape:
        raise ValueError(f"out must have the result's shape, {shape}, not {array.shape}")
    if home is None and not array.flags.writeable:
        raise ValueError("out is read-only; pass a writeable array, or leave out= out")
    return Out(value, array, home is not None)


def dtype_of(out: Out | None) -> np.dtype[Any] | None:
    return None if out is None else out.array.dtype
