"""Views another library's array as NumPy or CuPy, by where it lives."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from accy.arguments import tensors
from accy.model.foreign import Foreign
from accy.runtime.devices import find

_HOST = (1, 3)  # kDLCPU, and kDLCUDAHost for pinned memory.
_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged.


def view(value: Foreign, argument: str, *, written: bool) -> Foreign:
    if tensors.is_tensor(value):
        value = tensors.plain(value, argument, written=written)
    if "bfloat16" in str(getattr(value, "dtype", "")):
        raise TypeError(
            f"{argument} is bfloat16, which only accy.torch takes; convert it to float32"
        )
    with _explained(argument):
        kind, index = value.__dlpack_device__()
    if kind not in _HOST + _CUDA:
        raise TypeError(
            f"{argument} is on a device that is neither CUDA's nor the CPU (DLPack type "
            f"{int(kind)}); copy it to the CPU first"
        )
    with _explained(argument):
        if kind in _HOST:
            array = np.from_dlpack(value)
            if array.flags.owndata and array.size:  # NumPy fills in for a null pointer.
                raise BufferError("it has no memory")
            return array
        find("cuda", index)  # Says what is missing, if CuPy is.
        import cupy

        return cupy.from_dlpack(value)  # It has the producer's stream ordered before ours.


@contextmanager
def _explained(argument: str) -> Iterator[None]:
    try:
        yield
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(
            f"{argument} cannot be shared through DLPack ({error}); pass a dense array of numbers "
            "that is in memory"
        ) from error
