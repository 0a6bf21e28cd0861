"""Gives a table a sparse gradient, with a row for each index that was taken from it."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.function import FunctionCtx


@torch.compiler.disable  # type: ignore[untyped-decorator]
def with_a_sparse_gradient(
    function: str, flag: object, given: Mapping[str, object], recipe: str, tensors: list[Tensor]
) -> tuple[str, list[Tensor]]:
    """Detaches the table, and adds a tensor that takes the gathered rows' gradient in its place."""
    if flag is not True:
        raise TypeError(f"accy.torch.{function}: sparse_grad must be True or False, not {flag!r}")
    x, indices, axis = (
        given["x"],
        given.get("indices"),
        given.get("axis", None if function == "take" else 0),
    )
    assert isinstance(x, Tensor)
    is_by_rows = x.dim() and (axis in (0, -x.dim()) or (axis is None and x.dim() == 1))
    if not (isinstance(indices, Tensor) and is_by_rows and x.is_floating_point()):
        raise ValueError(
            f"accy.torch.{function}: sparse_grad needs indices of the rows of floats, with axis=0; "
            "otherwise leave it out"
        )
    if not len(x):
        return recipe, tensors
    table = next(k for k, each in enumerate(tensors) if each is x)
    tensors = [each.detach() if k == table else each for k, each in enumerate(tensors)]
    return f"by_rows({recipe}, {table=})", [
        *tensors,
        _Rows.apply(x, indices, given.get("mode", "raise") == "raise"),
    ]


class _Rows(torch.autograd.Function):  # type: ignore[misc]
    """Stands for `x[indices]` in autograd's graph, in the memory of one element."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, indices: Tensor, wraps: bool) -> Tensor:
        shape = indices.numel(), *x.shape[1:]
        # In forward mode the tangent takes this tensor's strides, so it needs real memory.
        return (
            x.new_zeros(shape) if forward_ad._current_level >= 0 else x.new_zeros(()).expand(shape)
        )

    @staticmethod
    def setup_context(ctx: FunctionCtx, inputs: tuple[Tensor, Tensor, bool], _: Tensor) -> None:
        ctx.shape, ctx.wraps = inputs[0].shape, inputs[2]
        ctx.save_for_backward(inputs[1])
        ctx.save_for_forward(inputs[1])

    @staticmethod
    def backward(ctx: FunctionCtx, g: Tensor) -> tuple[Tensor, None, None]:
        places = _places(ctx)[None]
        return torch.sparse_coo_tensor(places, g, ctx.shape, check_invariants=False), None, None

    @staticmethod
    def jvp(ctx: FunctionCtx, tangent: Tensor, *_: None) -> Tensor:
        return tangent[_places(ctx)]


def _places(ctx: FunctionCtx) -> Tensor:
    """The row that each index took. A dropped index is clamped, as its cotangent is zero."""
    places, rows = ctx.saved_tensors[0].reshape(-1).long(), ctx.shape[0]
    # The shift and mask add `rows` to each negative index.
    return (places >> 63 & rows).add_(places) if ctx.wraps else places.clamp(0, rows - 1)
