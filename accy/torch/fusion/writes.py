"""Tells whether a call may change memory that a recorded step has yet to read."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from accy.torch.fusion.steps import Result, steps_behind

_OPERATORS = "add sub mul div truediv floordiv mod pow and or xor lshift rshift"
# Beside those whose names end in one underscore. NumPy's view of a tensor may be written later.
_WRITERS = {
    *("__setitem__", "__set__", "numpy", "__array__", "batch_norm", "instance_norm"),
    *(f"__i{name}__" for name in _OPERATORS.split()),
}


def may_write(function: Callable[..., object], kwargs: Mapping[str, object]) -> bool:
    """Whether the call may change one of its arguments."""
    name = getattr(function, "__name__", "").partition(".")[0]
    if name in _WRITERS or (name.endswith("_") and not name.endswith("__")):
        return True
    if kwargs.get("inplace") or any(kwargs.get(k) is not None for k in ("out", "max_norm")):
        return True
    return bool(getattr(getattr(function, "_schema", None), "is_mutable", False))


def may_read(result: Result, written: Sequence[Tensor]) -> bool:
    """Whether computing the result may read the memory of one of those tensors."""
    operands = (each for step in steps_behind([result]) for each in step.operands)
    values = (each.value if type(each) is Result else each for each in operands)
    read = [each for each in values if each is not None]
    if not all(map(_has_own_memory, (*read, *written))):
        return True
    return any(torch._C._is_alias_of(a, b) for a in read for b in written)


def _has_own_memory(x: Tensor) -> bool:
    is_plain = type(x) in (Tensor, torch.nn.Parameter) and x.layout == torch.strided
    return is_plain and not torch._C._functorch.is_functorch_wrapped_tensor(x)
