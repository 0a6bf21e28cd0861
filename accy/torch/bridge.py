"""Hands tensors to a program where they lie, and takes its results back."""

from collections.abc import Sequence
from types import ModuleType

from torch import Tensor

from accy.runtime.arrays import Array
from accy.torch import cuda, host
from accy.torch.dtypes import stored_as

SIDES: dict[str, ModuleType] = {"cpu": host, "cuda": cuda}


class Bridge:
    """For one call. The first of its tensors that has axes decides the device."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        for first in (*tensors, tensors[0]):
            if first.dim():
                break
        self.device = first.device
        if (kind := "cpu" if first.is_cpu else self.device.type) not in SIDES:
            raise TypeError(
                f"accy.torch: a tensor is on {self.device}, and only the CPU and CUDA are served; "
                "pass tensor.cpu()"
            )
        self.side = SIDES[kind]

    def has(self, tensor: Tensor) -> bool:
        """Whether it is on the call's device. As in PyTorch, a number may stay on the CPU."""
        if tensor.device != self.device and (tensor.dim() or not tensor.is_cpu):
            raise ValueError(
                f"accy.torch: the tensors are on both {self.device} and {tensor.device}; move them "
                "to one with tensor.to(device)"
            )
        return bool(tensor.device == self.device)

    def array(self, tensor: Tensor) -> Array:
        side = host if self.side is host or not self.has(tensor) else self.side
        array: Array = side.array_of(tensor, stored_as(tensor.dtype))
        return array
