"""Views another library's array as NumPy or CuPy, by where it lives."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from accy.runtime.devices import find

_HOST = (1, 3)  # kDLCPU, and kDLCUDAHost for pinned memory.
_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged.


def view(value: Any, argument: str) -> Any:
    if getattr(value, "requires_grad", False):
        raise TypeError(
            f"{argument} needs gradients, which accy does not carry; pass {argument}.detach()"
        )
    if "bfloat16" in str(getattr(value, "dtype", "")):
        raise TypeError(f"{argument} is bfloat16, which accy does not take; convert it to float32")
    if hasattr(value, "is_neg") and value.is_neg():  # PyTorch would export it with the wrong sign.
        raise TypeError(f"{argument} is a negated view; pass {argument}.resolve_neg()")
    with _explained(argument):
        kind, index = value.__dlpack_device__()
    if kind not in _HOST + _CUDA:
        raise TypeError(
            f"{argument} is on a device that is neither CUDA's nor the CPU (DLPack type "
            f"{int(kind)}); copy it to the CPU first"
        )
    with _explained(argument):
        if kind in _HOST:
            return np.from_dlpack(value)
        find("cuda", index)  # Says what is missing, if CuPy is.
        import cupy

        return cupy.from_dlpack(value)  # It has the producer's stream ordered before ours.


@contextmanager
def _explained(argument: str) -> Iterator[None]:
    try:
        yield
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(
            f"{argument} cannot be shared through DLPack ({error}); pass a dense array of numbers, "
            f"such as numpy.asarray({argument})"
        ) from error
