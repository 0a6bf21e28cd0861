"""Records a registered operation for the backward pass.

`torch.library.register_autograd` does the same, but takes 100 µs a call with so many arguments.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

# Most arguments are one of these, and to ask whether one is a tensor is slow.
PLAIN = frozenset([type(None), bool, int, float, str])


class Like(NamedTuple):
    """What is kept of a tensor whose values the gradients do not need."""

    shape: torch.Size
    dtype: torch.dtype


Place = tuple[str, int | None]  # An argument's name, and a position if it is a list.


def recorded(operation: Any, compute: Callable[[], Any]) -> Any:
    """`compute()`, with the operation's `gradients` for those of its tensors that need them."""
    tensors = _tensors_in(vars(operation))
    leaves = {place: tensor for place, tensor in tensors.items() if tensor.requires_grad}
    y = _Node.apply((operation, compute, tensors, [*leaves]), *leaves.values())
    return list(y) if type(y) is tuple else y


class _Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: Any, *leaves: Tensor) -> Any:
        operation, compute, tensors, ctx.leaves = call
        y, unread = compute(), operation.unread()
        tensors |= _tensors_in({"y": y})
        read = {place: tensor for place, tensor in tensors.items() if place[0] not in unread}
        ctx.save_for_backward(*read.values())
        # Only autograd may hold the tensors, so that it can free them, or notice a change.
        likes = {place: Like(tensor.shape, tensor.dtype) for place, tensor in tensors.items()}
        ctx.kind, ctx.read, ctx.likes = type(operation), [*read], likes
        ctx.values = _replaced({**vars(operation), "y": y}, likes)
        return tuple(y) if type(y) is list else y

    @staticmethod
    def backward(ctx: Any, *g: Tensor) -> tuple[Any, ...]:
        values = _replaced(ctx.values, dict(zip(ctx.read, ctx.saved_tensors, strict=True)))
        y, wanted = values.pop("y"), {name for name, _ in ctx.leaves}
        found = ctx.kind(**values).gradients(y, [*g] if type(y) is list else g[0], wanted)
        return None, *(
            _conformed(found[name] if k is None else found[name][k], ctx.likes[name, k])
            for name, k in ctx.leaves
        )


def _tensors_in(values: dict[str, Any]) -> dict[Place, Tensor]:
    found: dict[Place, Tensor] = {}
    for name, value in values.items():
        if type(value) is list:
            found |= {(name, k): each for k, each in enumerate(value) if isinstance(each, Tensor)}
        elif type(value) not in PLAIN and isinstance(value, Tensor):
            found[name, None] = value
    return found


def _replaced(values: dict[str, Any], new: dict[Place, Any]) -> dict[str, Any]:
    values = values.copy()
    for (name, k), each in new.items():
        values[name] = each if k is None else [*values[name][:k], each, *values[name][k + 1 :]]
    return values


def _conformed(gradient: Tensor | None, argument: Like) -> Tensor | None:
    if gradient is None:
        return None
    if gradient.is_complex() and not argument.dtype.is_complex:
        gradient = gradient.real
    if gradient.dim() != len(argument.shape) or gradient.shape != argument.shape:
        gradient = torch.ops.accy.sum_to(gradient, argument.shape)  # The argument was broadcast.
    return gradient.to(argument.dtype)
