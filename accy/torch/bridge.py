"""Hands tensors to the plain operations where they lie, and takes the results back."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from accy.arguments.bfloat16 import Bfloat16
from accy.torch import cuda, host
from accy.torch.dtypes import in_numpy

SIDES: dict[str, ModuleType] = {"cpu": host, "cuda": cuda}

_BITS = np.dtype(np.uint16)


class Bridge:
    """For one call, on the device of `first`."""

    def __init__(self, first: Tensor) -> None:
        self._device = first.device
        if (kind := "cpu" if first.is_cpu else self._device.type) not in SIDES:
            raise TypeError(
                f"accy.torch: a tensor is on {self._device}, and only the CPU and CUDA are served; "
                "pass tensor.cpu()"
            )
        self._side = SIDES[kind]
        self.device: str = self._side.name_of(self._device)

    def run(self, work: Callable[["Bridge"], Any]) -> Any:
        return self._side.lending(self._device, work, self)

    def array(self, tensor: Tensor | None, result: torch.dtype | None = None) -> Any:
        """An operand of arithmetic, whose result will be of this dtype."""
        if tensor is None or tensor.dtype != torch.bfloat16:
            return self.bits(tensor)
        if not tensor.dim():
            return self.bits(tensor.float())
        return Bfloat16(self.bits(tensor), rounds=result == torch.bfloat16)

    def bits(self, tensor: Tensor | None) -> Any:
        """An operand that is only moved."""
        if tensor is None:
            return None
        side = self._side
        if not (side is host and tensor.is_cpu) and tensor.device != self._device:
            if tensor.dim() or not tensor.is_cpu:
                raise ValueError(
                    f"accy.torch: the tensors are on both {self._device} and {tensor.device}; move "
                    "them to one with tensor.to(device)"
                )
            side = host  # As in PyTorch, a number may stay on the CPU.
        dtype = _BITS if tensor.dtype == torch.bfloat16 else in_numpy(tensor.dtype)
        return side.array_of(tensor.contiguous(), dtype)

    def tensor(self, array: Any, dtype: torch.dtype | None = None) -> Tensor:
        tensor = self._side.tensor_of(array)
        if dtype != torch.bfloat16:
            return tensor
        return tensor.view(dtype) if tensor.dtype == torch.uint16 else tensor.to(dtype)
