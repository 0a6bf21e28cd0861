"""Which dtypes are summed, and into what."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from accy.model.device import Device

NUMBERS = "biufc"
_GPU_FLOATS = {"cuda": ("float16", "float32", "float64"), "vulkan": ("float16", "float32")}


def check_numeric(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in NUMBERS:
        raise TypeError(
            f"x must hold numbers or bools, not {dtype}; convert it with x.astype(np.float32) "
            "or the like"
        )


@functools.lru_cache(64)
def name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy works this out in Python, at a cost that a small call notices.


def can_sum(x: np.dtype[Any], device: Device) -> bool:
    return x.kind in "biu" or device.kind == "cpu" or name_of(x) in _GPU_FLOATS[device.kind]


def sum_dtype(x: np.dtype[Any], requested: DTypeLike | None, device: Device) -> np.dtype[Any]:
    """The dtype of a sum of x: NumPy's, unless another is requested."""
    check_numeric(x)
    is_integer = x.kind in "biu"
    if not can_sum(x, device):
        raise TypeError(
            f"x is {x}, which {device.kind} does not sum; convert it with x.astype(np.float32), "
            "or use device='cpu'"
        )
    if requested is None:
        return np.dtype(np.uint64 if x.kind == "u" else np.int64) if is_integer else x
    result = np.dtype(requested)
    if result.kind not in NUMBERS:
        raise TypeError(f"dtype must be a type of number, not {result}")
    wide_integer = result.kind in "iu" and result.itemsize >= 4 and result.isnative
    if not (wide_integer if is_integer else result == x):
        raise NotImplementedError(
            f"summing {x} as dtype={result} is not supported: integers sum as any 32-bit or "
            "64-bit integer, and floats as themselves; convert x first"
        )
    return result
