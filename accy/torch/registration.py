"""Registers `torch.ops.accy.run`, which runs any recipe, with its derivatives and its batching.

A recipe's derivatives and batches are recipes too, so they can be transformed in turn.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch._functorch.autograd_function import VmapInfo
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import FunctionCtx, _SingleLevelFunction

from accy.runtime.cache import Cache
from accy.torch import running
from accy.torch.dtypes import is_inexact
from accy.torch.recipes import gradient_of
from accy.torch.running import Numbers
from accy.torch.trace import layouts_of

_LIBRARY = torch.library.Library("accy", "DEF")
# Checking offsets or indices waits for the device, which is forbidden inside a CUDA graph.
_TAGS = [torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe]
_LEGACY_LEVELS = 64  # How deeply the older vmap may nest.
_KEYS_OF_EAGER_CALLS = (
    *(DispatchKey.BackendSelect, DispatchKey.ADInplaceOrView, DispatchKey.AutogradFunctionality),
    *(DispatchKey.AutocastCPU, DispatchKey.AutocastCUDA),
)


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


def call(
    recipe: str, tensors: list[Tensor], integers: list[int], numbers: Numbers = None
) -> list[Tensor]:
    """Does what `run` does, but skips the slow dispatcher if nothing traces or transforms it."""
    if torch.compiler.is_compiling() or torch._C._has_torch_function(tensors):
        return [*run(recipe, tensors, integers, numbers)]
    if is_eager(tensors):
        return _with_autograd(None, recipe, tensors, integers, numbers)
    return [*run(recipe, tensors, integers, numbers)]


def is_eager(tensors: Sequence[Tensor]) -> bool:
    """Whether the tensors are plain ones in memory, and no tracer or transform is running."""
    keys = torch._C._dispatch_tls_local_include_set().raw_repr()
    for each in tensors:
        keys |= torch._C._dispatch_keys(each).raw_repr()
    return _are_eager(keys)


@functools.cache
def _are_eager(keys: int) -> bool:
    rest = DispatchKeySet.from_raw_repr(keys)
    for each in _KEYS_OF_EAGER_CALLS:
        rest = rest.remove(each)
    return rest.highestPriorityTypeId() in (DispatchKey.CPU, DispatchKey.CUDA)


class _Call(NamedTuple):
    """The arguments of a call of `run`, other than its tensors."""

    keys: DispatchKeySet | None  # None if it is eager.
    recipe: str
    integers: list[int]
    numbers: Numbers

    def below_autograd(self, tensors: list[Tensor]) -> list[Tensor]:
        keys, recipe, integers, numbers = self
        if keys is None:
            return running.run(recipe, tensors, integers, numbers)
        with torch._C._AutoDispatchBelowAutograd():
            below = keys & torch._C._after_autograd_keyset
            return [*run.redispatch(below, recipe, tensors, integers, numbers)]


def _with_autograd(
    keys: DispatchKeySet | None,
    recipe: str,
    tensors: list[Tensor],
    integers: list[int],
    numbers: Numbers = None,
) -> list[Tensor]:
    """The autograd kernel of `run`.

    It is written out because `torch.library.register_autograd` is slow, saves every tensor, and
    has no forward mode.
    """
    own = _Call(keys, recipe, integers, numbers)
    modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
    if not (forward_ad._current_level >= 0 or (modes[0] and torch._C._any_requires_grad(tensors))):
        return own.below_autograd(tensors)
    if keys is None:
        return [*_RecipeFunction.apply(own, modes, *tensors)]
    with enable_single_level_autograd_function():  # torch.func calls this once for each level.
        return [*_RecipeFunction.apply(own, modes, *tensors)]


class _RecipeFunction(_SingleLevelFunction):  # type: ignore[misc]
    """A recipe in autograd's graph. It saves only the tensors that its gradient reads."""

    @staticmethod
    def forward(
        ctx: FunctionCtx, own: _Call, modes: tuple[bool, bool], *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        if own.keys is None:
            results = own.below_autograd([*inputs])
        else:  # Autograd has switched both modes off, and an outer transform may need them.
            with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
                results = own.below_autograd([*inputs])
        ctx.set_materialize_grads(False)
        ctx.call, tensors = own, [*inputs, *results]
        ctx.layouts = layouts_of(tensors)
        ctx.wanted = tuple([k for k, is_so in enumerate(ctx.needs_input_grad[2:]) if is_so])
        ctx.kept = running.tensors_to_save(
            own.recipe, ctx.layouts, len(inputs), ctx.wanted, *own[2:]
        )
        ctx.save_for_backward(*[tensors[k] for k in ctx.kept])
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(*inputs)
        return tuple(results)

    @staticmethod
    def backward(ctx: FunctionCtx, *g: Tensor | None) -> tuple[Tensor | None, ...]:
        _, inner, integers, numbers = ctx.call
        inputs, given = len(ctx.layouts) - len(g), _positions_of_tensors(g)
        found: list[Tensor | None] = [None] * inputs
        if given and (wanted := _still_wanted(ctx)):
            saved = dict(zip(ctx.kept, ctx.saved_tensors, strict=True))
            unread = _unread if ctx.call.keys else _unread_when_eager
            tensors = [saved[k] if k in saved else unread(*e) for k, e in enumerate(ctx.layouts)]
            recipe = gradient_of(inner, inputs, wanted, given, ctx.kept)
            results = call(recipe, [*tensors, *[g[k] for k in given]], integers, numbers)
            for k, each in zip(wanted, results, strict=True):
                found[k] = each
        return None, None, *found

    @staticmethod
    def jvp(ctx: FunctionCtx, *every: Tensor | None) -> tuple[Tensor | None, ...]:
        (_, inner, integers, numbers), tangents = ctx.call, every[2:]
        given = _positions_of_tensors(tangents)
        with forward_ad._set_fwd_grad_enabled(True):  # An outer transform may need it.
            tensors = [forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors]
            recipe = f"tangent({inner}, given={given})"
            found = iter(call(recipe, [*tensors, *[tangents[k] for k in given]], integers, numbers))
        dtypes = (dtype for _, dtype, _ in ctx.layouts[len(tangents) :])
        return tuple(next(found) if is_inexact(each) else None for each in dtypes)


def _still_wanted(ctx: FunctionCtx) -> tuple[int, ...]:
    """The inputs whose gradients this backward pass uses. One for forces skips the parameters."""
    wanted: tuple[int, ...] = ctx.wanted
    if len(wanted) == 1:
        return wanted
    nodes = ctx.next_functions
    return tuple([k for k in wanted if _is_reached(nodes[k][0])])


def _is_reached(node: object) -> bool:
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # PyTorch will not say for a leaf that `autograd.grad` has been given.
        return True


def _positions_of_tensors(given: Sequence[Tensor | None]) -> tuple[int, ...]:
    return tuple([k for k, each in enumerate(given) if each is not None])


def _unread(shape: torch.Size, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Stands for a tensor that was not saved. It has the layout, in the memory of one element."""
    return torch.zeros((), dtype=dtype, device=device).expand(shape)


_UNREAD = Cache[Tensor]()


def _unread_when_eager(*layout: object) -> Tensor:
    if (known := _UNREAD.get(layout)) is None and is_eager([known := _unread(*layout)]):
        _UNREAD[layout] = known
    return known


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
    """The batching rule for PyTorch's older vmap, which `is_grads_batched` uses.

    That vmap does not say which tensors it has batched, so each level is tried. Removing a level
    that a tensor lacks gives it an axis of the stated length, here 0, which tells it apart.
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
