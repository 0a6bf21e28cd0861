"""Tells whether a call may change memory that a recorded step has yet to read."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from accy.torch.fusion.steps import Result, steps_behind, stored

_OPERATORS = "add sub mul div truediv floordiv mod pow and or xor lshift rshift"
# These write too, beside the functions whose names end in one underscore. The normalisations
# update their running statistics, and NumPy's view of a tensor may be written later.
_WRITERS = {
    *("__setitem__", "__set__", "numpy", "__array__"),
    *("batch_norm", "native_batch_norm", "instance_norm"),
    *(f"__i{name}__" for name in _OPERATORS.split()),
}


def may_write(function: Callable[..., object], kwargs: Mapping[str, object]) -> bool:
    """Whether the call may change one of its arguments."""
    name = getattr(function, "__name__", "").partition(".")[0]
    if name in _WRITERS or (name.endswith("_") and not name.endswith("__")):
        return True
    if kwargs.get("inplace") or any(kwargs.get(k) is not None for k in ("out", "max_norm")):
        return True
    if isinstance(function, torch._ops.OpOverloadPacket):
        return any(each.is_mutable for each in function._schemas.values())
    return isinstance(function, torch._ops.OpOverload) and function._schema.is_mutable


def may_read(result: Result, written: Sequence[Tensor]) -> bool:
    """Whether computing the result may read the memory of one of those tensors."""
    values = (stored(each) for step in steps_behind([result]) for each in step.operands)
    return any(may_share(each, written) for each in values if each is not None)


def may_share(x: Tensor, others: Sequence[Tensor]) -> bool:
    """Whether x may share memory with any of the others. A wrapper hides whether it does."""
    return any(_is_wrapper(x) or _is_wrapper(e) or torch._C._is_alias_of(x, e) for e in others)


def _is_wrapper(x: Tensor) -> bool:
    is_plain = type(x) in (Tensor, torch.nn.Parameter) and x.layout == torch.strided
    return not is_plain or torch._C._functorch.is_functorch_wrapped_tensor(x)
