"""What PyTorch's tensors need beyond DLPack, which shares a pointer and knows nothing else."""

import sys

from accy.arguments.advice import Unadvised
from accy.model.foreign import Foreign

# To ask accy.torch would import it, and so register its operators.
NOT_IN_ACCY_TORCH = {
    *("asarray", "bincount", "compress", "flatnonzero", "full", "max", "min", "searchsorted"),
    *("sum", "to_numpy", "transpose", "unique", "vecdot", "where"),
}


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")  # No one holds a tensor without having imported PyTorch.
    return isinstance(value, getattr(torch, "Tensor", ()))


def plain(tensor: Foreign, argument: str, *, written: bool) -> Foreign:
    """A tensor whose memory holds its values. It is a copy only if that of `tensor` does not."""
    import torch

    if torch.jit.is_tracing() or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY):
        raise Unadvised(
            f"PyTorch is tracing {argument}, and would record this call's result as a constant",
            lambda name, _: f"{_in_pytorch(name)}, or call accy outside the traced function",
        )
    if tensor.requires_grad or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise Unadvised(
            f"{argument} needs gradients, which this call would lose",
            lambda name, _: f"{_in_pytorch(name)}, or if none are wanted, pass {argument}.detach()",
        )
    if tensor.layout != torch.strided:
        raise TypeError(f"{argument} is {tensor.layout}; pass {argument}.to_dense()")
    # A subclass that takes over PyTorch's operations may keep its values anywhere, or have none.
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if not (is_wrapper or tensor._is_zerotensor() or tensor.is_conj() or tensor.is_neg()):
        return tensor
    if written:
        raise TypeError(
            f"{argument} is a lazy or wrapped tensor, whose memory does not hold its values; pass "
            f"a plain one, such as torch.empty({tuple(tensor.shape)}, dtype={tensor.dtype})"
        )
    try:
        copy = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device).copy_(tensor)
    except (AssertionError, RuntimeError, TypeError):
        copy = None
    if type(copy) is not torch.Tensor:
        raise TypeError(
            f"{argument} is a {type(tensor).__name__} with no values to read; pass a real tensor"
        )
    return copy


def _in_pytorch(operation: str) -> str:
    if operation == "fuse":
        return "write the function with PyTorch's operations, and use accy.torch.fuse"
    if operation in NOT_IN_ACCY_TORCH or "." in operation:
        return "use PyTorch's own operations"
    return f"use accy.torch.{operation}"


def mark_written(tensor: Foreign) -> None:
    """So that autograd raises, as it does for its own changes in place, if it saved the tensor."""
    import torch

    torch.autograd.graph.increment_version(tensor)
