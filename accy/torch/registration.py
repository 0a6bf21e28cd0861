"""Registers `torch.ops.accy.run`, which runs any recipe, with its gradient and its batching.

Both are recipes too, so they can be traced, batched and differentiated in turn.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch._functorch.autograd_function import VmapInfo
from torch.autograd import forward_ad
from torch.autograd.function import FunctionCtx

from accy.torch import running
from accy.torch.dtypes import is_inexact
from accy.torch.running import Numbers

_LIBRARY = torch.library.Library("accy", "DEF")
# Checking offsets or indices waits for the device, which is forbidden inside a CUDA graph.
_TAGS = [torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe]
_LEGACY_LEVELS = 64  # How deeply the older vmap may nest.


def register(
    schema: str, real: Callable[..., object], fake: Callable[..., object]
) -> torch._ops.OpOverload:
    name = _LIBRARY.define(schema, tags=_TAGS)
    _LIBRARY.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"accy::{name}", fake, lib=_LIBRARY)
    return getattr(torch.ops.accy, name).default


run = register(
    "run(str recipe, Tensor[] tensors, SymInt[] integers, Scalar[]? numbers=None) -> Tensor[]",
    running.run,
    running.described,
)


class _Call(NamedTuple):
    """All of it but the tensors."""

    keys: DispatchKeySet
    recipe: str
    integers: list[int]
    numbers: Numbers

    def below_autograd(self, tensors: list[Tensor]) -> list[Tensor]:
        keys, recipe, integers, numbers = self
        if _reaches_a_device(keys.raw_repr()):
            return running.run(recipe, tensors, integers, numbers)
        with torch._C._AutoDispatchBelowAutograd():
            below = keys & torch._C._after_autograd_keyset
            return [*run.redispatch(below, recipe, tensors, integers, numbers)]


@functools.cache
def _reaches_a_device(keys: int) -> bool:
    """Whether nothing below autograd is tracing, or wraps a tensor."""
    below = DispatchKeySet.from_raw_repr(keys) & torch._C._after_autograd_keyset
    return below.highestPriorityTypeId() in (DispatchKey.CPU, DispatchKey.CUDA)


def _with_autograd(
    keys: DispatchKeySet,
    recipe: str,
    tensors: list[Tensor],
    integers: list[int],
    numbers: Numbers = None,
) -> list[Tensor]:
    """`torch.library.register_autograd` does the same, but is slow, and saves every tensor."""
    if forward_ad._current_level >= 0:  # The tangents would be dropped in silence.
        raise NotImplementedError(
            "accy.torch has no forward-mode gradients; use torch.autograd.functional.jvp"
        )
    call = _Call(keys, recipe, integers, numbers)
    if torch._C._any_requires_grad(tensors) and torch.is_grad_enabled():
        return [*_Recorded.apply(call, *tensors)]
    return call.below_autograd(tensors)


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    """It saves only the tensors that the gradient's program reads."""

    @staticmethod
    def forward(ctx: FunctionCtx, call: _Call, *inputs: Tensor) -> tuple[Tensor, ...]:
        results = call.below_autograd([*inputs])
        if inexact := [each for each in results if is_inexact(each.dtype)]:
            ctx.call, tensors = call, [*inputs, *results]
            ctx.wanted = tuple(k for k, is_so in enumerate(ctx.needs_input_grad[1:]) if is_so)
            ctx.gradient = f"gradient({call.recipe}, inputs={len(inputs)}, wanted={ctx.wanted}"
            read = running.tensors_read(f"{ctx.gradient})", tensors + inexact, *call[2:])
            ctx.kept = tuple(k for k in read if k < len(tensors))
            ctx.layouts = [(each.shape, each.dtype, each.device) for each in tensors]
            ctx.save_for_backward(*(tensors[k] for k in ctx.kept))
        return tuple(results)

    @staticmethod
    def backward(ctx: FunctionCtx, *g: Tensor) -> tuple[Tensor | None, ...]:
        saved = dict(zip(ctx.kept, ctx.saved_tensors, strict=True))
        tensors = [saved[k] if k in saved else _unread(*e) for k, e in enumerate(ctx.layouts)]
        tensors += [each for each in g if is_inexact(each.dtype)]
        found = run(f"{ctx.gradient}, kept={ctx.kept})", tensors, *ctx.call[2:])
        by_position = dict(zip(ctx.wanted, found, strict=True))
        return None, *map(by_position.get, range(len(ctx.layouts) - len(g)))


def _unread(shape: torch.Size, dtype: torch.dtype, device: torch.device) -> Tensor:
    """It tells a program a shape and a dtype, in the memory of one element."""
    return torch.zeros((), dtype=dtype, device=device).expand(shape)


def _with_a_batch(
    info: VmapInfo,
    dims: tuple[None, list[int | None], object],
    recipe: str,
    tensors: list[Tensor],
    *scalars: list[complex],
) -> tuple[list[Tensor], list[int]]:
    mapped = tuple(k for k, dim in enumerate(dims[1]) if dim is not None)
    moved = [
        e if dim is None else e.movedim(dim, 0) for e, dim in zip(tensors, dims[1], strict=True)
    ]
    results = run(f"batched({recipe}, mapped={mapped})", moved, *scalars)
    return results, [0] * len(results)


def _with_a_legacy_batch(
    recipe: str, tensors: list[Tensor], *scalars: list[complex]
) -> list[Tensor]:
    """`is_grads_batched` uses PyTorch's older vmap, which does not say what it has batched.

    Removing a level that a tensor lacks gives it an axis of the stated length, here 0.
    """
    for level in reversed(range(_LEGACY_LEVELS)):
        moved = [torch._remove_batch_dim(each, level, 0, 0) for each in tensors]
        if mapped := tuple(k for k, each in enumerate(moved) if len(each)):
            given = [moved[k] if k in mapped else each for k, each in enumerate(tensors)]
            results = run(f"batched({recipe}, mapped={mapped})", given, *scalars)
            return [torch._add_batch_dim(each, 0, level) for each in results]
    raise NotImplementedError("accy.torch: a batch of gradients must not be empty")


_LIBRARY.impl("run", _with_a_legacy_batch, "Batched")
_LIBRARY.impl("run", _with_autograd, "Autograd", with_keyset=True)
torch.library.register_vmap(run, _with_a_batch, lib=_LIBRARY)
