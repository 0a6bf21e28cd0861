"""CPU tensors as NumPy arrays and back, and PyTorch's memory and threads for the kernels."""

import ctypes
import os
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from accy.cpu.calling import RESOURCES, Resources
from accy.cpu.probe import CPU
from accy.cpu.system import ask_for_huge_pages
from accy.expressions.dtypes import Dtype
from accy.model.device import Device
from accy.runtime.arrays import Array, HostArray
from accy.torch.dtypes import TORCHS

T = TypeVar("T")

_HUGE_PAGE = 2**21


class _Memory:
    """`Tensor.numpy` would leave the caller's tensor unable to be resized."""

    __slots__ = ("__array_interface__", "tensor")

    def __init__(self, tensor: Tensor, dtype: Dtype) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "data": (tensor.data_ptr(), False),
            "shape": tuple(tensor.shape),
            "strides": None if tensor.is_contiguous() else _in_bytes(tensor),
            "typestr": dtype.str,
        }


class _Lent(_Memory):
    """Memory that was allocated for a kernel, and that no caller's tensor shares."""

    __slots__ = ()


def array_of(tensor: Tensor, dtype: Dtype) -> HostArray:
    return np.asarray(_Memory(tensor, dtype))


def tensor_of(result: Array, dtype: torch.dtype) -> Tensor:
    """Only memory from PyTorch's allocator can be resized, so a result of NumPy's is copied."""
    array = np.asarray(result)
    base: object = array.base
    owner = base
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if type(owner) is _Lent and array.size and array.flags.c_contiguous:
        own = owner.tensor
        if base is owner and own.dtype == dtype:  # It is no view of a part.
            return own
        start = (array.ctypes.data - own.data_ptr()) // array.itemsize
        empty = torch.empty(0, dtype=dtype, device="cpu")
        return empty.set_(own.untyped_storage(), start, array.shape)
    # PyTorch takes no negative stride, which even a contiguous array may have along a unit axis.
    if not array.flags.c_contiguous or min(array.strides, default=0) < 0:
        array = array.copy()
    copy = torch.from_numpy(array).clone()
    return copy if copy.dtype == dtype else copy.view(dtype)


def found(device: torch.device) -> Device:
    return CPU


def lending(device: torch.device, work: Callable[..., T], *given: object) -> T:
    token = RESOURCES.set(_PYTORCHS)
    try:
        return work(*given)
    finally:
        RESOURCES.reset(token)


def _empty(shape: tuple[int, ...], dtype: Dtype) -> HostArray:
    tensor = torch.empty(shape, dtype=TORCHS[dtype], device="cpu")
    if tensor.nbytes >= 2 * _HUGE_PAGE:
        ask_for_huge_pages(tensor.data_ptr(), tensor.nbytes)
    return np.asarray(_Lent(tensor, dtype))


def _in_bytes(tensor: Tensor) -> tuple[int, ...]:
    return tuple(each * tensor.itemsize for each in tensor.stride())


def _keep_to_own_threads() -> None:
    """OpenMP hangs in a forked child."""
    global _PYTORCHS
    _PYTORCHS = _PYTORCHS._replace(team=0)


_team = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0)
_PYTORCHS = Resources(_empty, torch.get_num_threads, ctypes.cast(_team, ctypes.c_void_p).value or 0)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_to_own_threads)
