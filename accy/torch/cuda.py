"""CUDA tensors as CuPy arrays and back, and PyTorch's memory and stream for the kernels.

All the work is on PyTorch's current stream, so its allocator may reuse what a call has let go of.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import torch
from torch import Tensor

from accy.expressions.dtypes import Dtype
from accy.model.device import Device
from accy.runtime.devices import find

if TYPE_CHECKING:
    import cupy

T = TypeVar("T")


def array_of(tensor: Tensor, dtype: Dtype) -> "cupy.ndarray":
    import cupy

    return cupy.ndarray(tuple(tensor.shape), dtype, _pointer_to(tensor.contiguous()))


def tensor_of(array: "cupy.ndarray", dtype: torch.dtype) -> Tensor:
    """Of an array that was made while `lending`."""
    owner = array.data.mem.tensor
    start = (array.data.ptr - owner.data_ptr()) // array.itemsize if array.size else 0
    empty = torch.empty(0, dtype=dtype, device=owner.device)
    return empty.set_(owner.untyped_storage(), start, array.shape)


def found(device: torch.device) -> Device:
    return find("cuda", _index_of(device))


def lending(device: torch.device, work: Callable[..., T], *given: object) -> T:
    found(device)  # It says how to get CuPy, if that is missing.
    import cupy

    def allocate(nbytes: int) -> "cupy.cuda.MemoryPointer":
        return _pointer_to(torch.empty(nbytes, dtype=torch.uint8, device=device))

    with (
        cupy.cuda.Device(_index_of(device)),
        cupy.cuda.Stream.from_external(torch.cuda.current_stream(device)),
        cupy.cuda.using_allocator(allocate),
    ):
        return work(*given)


def _index_of(device: torch.device) -> int:
    return device.index or 0


def _pointer_to(tensor: Tensor) -> "cupy.cuda.MemoryPointer":
    import cupy

    kind = _with_attributes(cupy.cuda.UnownedMemory)
    memory = kind(tensor.data_ptr(), tensor.nbytes, None, _index_of(tensor.device))
    memory.tensor = tensor
    return cupy.cuda.MemoryPointer(memory, 0)


@functools.cache
def _with_attributes(kind: type) -> type:
    """CuPy's own class takes no attributes, and its owner is private."""
    return type("TensorMemory", (kind,), {})
