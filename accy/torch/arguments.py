"""Takes in what the public functions are given. `torch.compile` traces through all of it."""

import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from accy.arguments import exact
from accy.arguments.advice import Unadvised
from accy.arguments.libraries import library_of

Axis = int | None


def accept(function: str, x: Any, argument: str = "x") -> Tensor:
    if not isinstance(x, Tensor):
        _as_torch_reads_it(function, argument, x)  # The advice below would lose its nulls.
        raise TypeError(
            f"accy.torch.{function}: {argument} must be a tensor, not {type(x).__name__}; pass "
            f"torch.as_tensor({argument})"
        )
    return x


def beside(
    function: str, x: Tensor, argument: str, value: Any, dtype: torch.dtype | None = None
) -> Any:
    """A further operand, which may also be a list or another library's array."""
    if value is None or isinstance(value, Tensor):
        return value
    is_plain = isinstance(value, list | tuple)
    if not (is_plain or (torch.compiler.is_compiling() and type(value) is np.ndarray)):
        value = _as_torch_reads_it(function, argument, value)
    given = torch.as_tensor(value, dtype=dtype if is_plain else None, device=x.device)
    if is_plain and dtype is None and given.is_floating_point() and x.dtype != torch.complex64:
        # PyTorch's default would round Python's floats to single precision.
        return torch.as_tensor(value, dtype=torch.float64, device=x.device)
    return given


def _as_torch_reads_it(function: str, argument: str, value: object) -> object:
    """PyTorch would ignore a mask, look up a Series by its labels, and refuse some strides."""
    if library_of(value):
        try:
            value = exact.read(value, argument)
        except Unadvised as fault:
            raise TypeError(
                f"accy.torch.{function}: {fault}; fill in the missing values, or leave "
                "those rows out of every argument"
            ) from None
    if isinstance(value, np.ndarray):
        is_odd = not value.flags.writeable or any(stride < 0 for stride in value.strides)
        return value.astype(value.dtype.newbyteorder("="), copy=is_odd)
    return value


def exact_number(function: str, x: Tensor, value: Any) -> Any:
    """As `beside`, for `initial`. A number keeps all its digits, and needs no transfer."""
    for kind, dtype in ((int, torch.int64), (float, torch.float64), (complex, torch.complex128)):
        if isinstance(value, kind):
            return torch.scalar_tensor(value, dtype=dtype, device="cpu")
    return beside(function, x, "initial", value)


def either(function: str, axis: Axis, dim: Axis, default: Axis) -> Axis:
    if dim is not None and axis != default:
        raise TypeError(f"accy.torch.{function}: dim is another name for axis; give only one")
    return axis if dim is None else dim


def axis_of(function: str, rank: int, axis: Any) -> int:
    # The compiler may have made a symbol of it, which counts as an int, and has no attributes.
    if isinstance(axis, bool) or not (isinstance(axis, int) or hasattr(axis, "__index__")):
        raise TypeError(f"accy.torch.{function}: axis must be an integer, not {axis!r}")
    if not -rank <= axis < rank:
        raise IndexError(
            f"accy.torch.{function}: axis {axis} is out of range for a tensor of {rank} axes"
        )
    return operator.index(axis) % rank


def along(function: str, x: Any, axis: Axis, dim: Axis, default: Axis) -> tuple[Tensor, int]:
    """`x`, flattened if no axis is named, and the axis counted from the first."""
    x, axis = accept(function, x), either(function, axis, dim, default)
    if x.dim() != 1 and (axis is None or not x.dim()):
        x = x.reshape(-1)
    return x, axis_of(function, x.dim(), axis or 0)


def shaped_as(x: Tensor, y: Tensor, axis: Axis, dim: Axis) -> Tensor:
    """As in PyTorch, a result along an axis of a tensor that has none has none either."""
    return y if x.dim() or (axis is None and dim is None) else y.reshape(())


def into(function: str, out: Tensor | None, y: Tensor) -> Tensor:
    """A copy, so that autograd sees the write."""
    if out is None:
        return y
    if accept(function, out, "out").shape != y.shape or not torch.can_cast(y.dtype, out.dtype):
        raise ValueError(
            f"accy.torch.{function}: out must hold the result, which is {y.dtype} of shape "
            f"{tuple(y.shape)}, and is {out.dtype} of shape {tuple(out.shape)}"
        )
    return out.copy_(y)


def resized(shape: Any, axis: int, length: Any) -> list[Any]:
    return [*shape[:axis], length, *shape[axis + 1 :]]
