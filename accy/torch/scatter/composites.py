"""Softmax, its logarithms and the standard deviation, by an index."""

import torch
from torch import Tensor

from accy.torch.scatter.layout import Layout, by_ranks, counts, log_softmax, reduce, softmax, spread
from accy.torch.scatter.reductions import after_out, fitting, layout_for


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """exp(src), over its sum among the elements along `dim` that have the same `index`."""
    return softmax(_floats(src), by_ranks(src, index, dim, dim_size))


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`. It needs no `eps`, which is ignored."""
    return log_softmax(_floats(src), by_ranks(src, index, dim, dim_size))


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """log(sum(exp(src))) for each index, or 0 if it has no elements.

    `out` counts as one more element. It needs no `eps`, which is ignored.
    """
    if out is not None:
        return after_out("logsumexp", _floats(src), index, dim, out)
    layout = layout_for(src, index, dim, None, dim_size)
    return reduce("logsumexp", _floats(src), layout).masked_fill(counts(src, layout) == 0, 0)


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """The standard deviation for each index, or 0. The squared deviations are added to `out`."""
    layout = layout_for(src, index, dim, out, dim_size)
    wide, rows = _floats(src).double(), counts(src, layout)
    scale = _scale(src, layout, out)
    if src.dtype == torch.float64:
        wide = wide / spread(scale, layout)
    squares = reduce("var", wide, layout).masked_fill(rows == 0, 0) * rows
    if out is not None:
        own, squares = squares, squares + fitting(out, squares).double() / scale / scale
        out.add_(own * scale * scale)
    variances = squares / (rows - int(unbiased)).clamp(min=1)
    # The slope of a root is infinite at 0, and at a NaN it would spoil a gradient of 0.
    is_kept = (variances == 0) | variances.isnan()
    roots = torch.where(is_kept, variances, variances.masked_fill(is_kept, 1).sqrt())
    return (roots * scale).to(src.dtype)


def _floats(src: Tensor) -> Tensor:
    if not src.is_floating_point():
        raise ValueError("accy.torch.scatter: src must hold floats here; pass src.float()")
    return src


def _scale(src: Tensor, layout: Layout, out: Tensor | None) -> Tensor:
    """For each segment, a power of two over which its squares are well within float64's range."""
    if src.dtype != torch.float64:
        return torch.ones([], dtype=torch.float64, device=src.device)
    sizes = reduce("max", src.detach().abs(), layout, 1)
    if out is not None:
        sizes = torch.maximum(sizes, fitting(out, sizes).detach().abs().sqrt())
    scale = torch.ones_like(sizes).masked_fill(sizes > 2.0**400, 2.0**600)
    return scale.masked_fill(sizes < 2.0**-400, 2.0**-600)
