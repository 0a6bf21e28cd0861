"""Finds the strides that PyTorch would give a step's result.

Programs write contiguous results, while PyTorch keeps the order of its operands' axes in memory.
That order decides whether `view` works, whether `reshape` copies, and what `dropout` draws.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

from accy.torch.namesakes import Kind
from accy.torch.registration import is_eager
from accy.torch.sizes import optimization_hint


def strides_of(
    function: Callable[..., Tensor], kind: Kind, operands: Sequence[Tensor]
) -> tuple[int, ...] | None:
    """The strides of the function's result, or None if that is a new contiguous tensor."""
    if kind not in (Kind.VIEW, Kind.ARITHMETIC, Kind.GATHER):
        return None
    is_traced = not is_eager(())
    with torch._C.DisableTorchFunction():
        if kind is not Kind.VIEW:
            # `is_contiguous` is quicker, but it would guard on a tracer's symbols.
            suspects = (each for each in operands if is_traced or not each.is_contiguous())
            if not any(map(is_permuted, suspects)):
                return None
        with disable_proxy_modes_tracing() if is_traced else nullcontext():
            result = function(*map(_on_meta, operands))
        return (*result.stride(),) if kind is Kind.VIEW or is_permuted(result) else None


def _on_meta(x: Tensor) -> Tensor:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")


def is_permuted(x: Tensor) -> bool:
    """Whether the axes of x lie in memory in another order than their own."""
    strides = [stride for _, stride in _axes_of(x) if stride]
    return strides != sorted(strides, reverse=True)


def are_alike(x: Tensor, other: Tensor) -> bool:
    """Whether the tensors have the same shape, and step through memory in the same way."""
    return _axes_of(x) == _axes_of(other)


def _axes_of(x: Tensor) -> list[tuple[int, int]]:
    """Each axis's size and stride. A symbol takes its example's value, so as to add no guard."""
    with torch._C.DisableTorchFunctionSubclass():
        shape, strides = x.shape, x.stride()
    if not {*map(type, shape), *map(type, strides)} <= {int}:
        shape, strides = ([optimization_hint(e, 2) for e in each] for each in (shape, strides))
    return [(n, stride if n > 1 else 0) for n, stride in zip(shape, strides, strict=True)]
