"""Takes in what the public functions are given. `torch.compile` traces through all of it."""

import numpy as np
import torch
from torch import Tensor

from accy.arguments import exact
from accy.arguments.advice import Unadvised
from accy.arguments.libraries import library_of


def accept(function: str, x: object, argument: str) -> Tensor:
    if not isinstance(x, Tensor):
        _as_torch_reads_it(function, argument, x)  # The advice below would lose its nulls.
        raise TypeError(
            f"accy.torch.{function}: {argument} must be a tensor, not {type(x).__name__}; pass "
            f"torch.as_tensor({argument})"
        )
    return x


def beside(
    function: str, x: Tensor, argument: str, value: object, dtype: torch.dtype | None
) -> Tensor:
    """A further operand, from a list or another library's array. `dtype` is for a list."""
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


def check_groups(function: str, offsets: object, ids: object, count: object) -> None:
    if (offsets is None) == (ids is None) or (offsets is not None and count is not None):
        raise TypeError(
            f"accy.torch.{function}: give either offsets, or segment_ids and perhaps num_segments"
        )
    argument, given = ("segment_ids", ids) if offsets is None else ("offsets", offsets)
    if isinstance(given, Tensor) and (
        given.dim() != 1 or given.is_floating_point() or given.is_complex()
    ):
        raise (TypeError if given.dim() == 1 else ValueError)(
            f"accy.torch.{function}: {argument} must be 1-D integers, not {given.dtype} of shape "
            f"{tuple(given.shape)}; pass {argument}.long().reshape(-1)"
        )


def can_hold(out: Tensor, y: Tensor) -> bool:
    """As `torch.can_cast`, which the compiler cannot trace."""
    return _rank_of_kind(out) >= _rank_of_kind(y)


def _rank_of_kind(x: Tensor) -> int:
    return 3 if x.is_complex() else 2 if x.is_floating_point() else int(x.dtype != torch.bool)


def into(function: str, given: object, y: Tensor) -> Tensor:
    """A copy, so that autograd sees the write."""
    out = accept(function, given, "out")
    if out.shape != y.shape or not can_hold(out, y):
        raise ValueError(
            f"accy.torch.{function}: out must hold the result, which is {y.dtype} of shape "
            f"{tuple(y.shape)}, and is {out.dtype} of shape {tuple(out.shape)}"
        )
    return out.copy_(y)
