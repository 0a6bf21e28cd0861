"""Softmax, its logarithms and the standard deviation, by an index."""

import math

import torch
from torch import Tensor

from accy.torch.scatter.layout import Layout, counts, reduce, softmax, spread
from accy.torch.scatter.reductions import fitting, layout_for


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """exp(src), over its sum among the elements along `dim` that have the same `index`."""
    return softmax(_floats(src), layout_for(src, index, dim, None, dim_size))


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`. `eps` is added to each sum."""
    layout, wide = layout_for(src, index, dim, None, dim_size), _widened(src)
    lowered = wide - spread(_peaks(wide, layout), layout)
    totals = reduce("sum", lowered.exp(), layout) + eps
    return (lowered - spread(totals.log(), layout)).to(src.dtype)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """log(sum(exp(src))) for each index, or 0 if it has no elements. `out` counts as one more."""
    layout, wide = layout_for(src, index, dim, out, dim_size), _widened(src)
    peaks = _peaks(wide, layout)
    if out is not None:
        peaks = torch.maximum(peaks, fitting(out, peaks).detach())
    is_empty = peaks == -math.inf
    shifts = torch.nan_to_num(peaks, 0.0, 0.0, 0.0)
    totals = reduce("sum", (wide - spread(shifts, layout)).exp(), layout)
    if out is not None:
        totals = totals + (out - shifts).exp()
    y = (totals + eps).masked_fill(is_empty, 1).log() + shifts
    return y.to(src.dtype) if out is None else out.copy_(torch.where(is_empty, out, y))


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
    variances, rows = reduce("var", _widened(src), layout), counts(src, layout)
    squares = variances.masked_fill(rows == 0, 0) * rows
    if out is not None:
        squares = fitting(out, squares).add_(squares)
    # torch_scatter adds a millionth to the divisor.
    variances = squares / ((rows - int(unbiased)).clamp(min=1).to(variances.dtype) + 1e-6)
    is_flat = variances == 0  # The slope of a root is infinite there.
    return variances.masked_fill(is_flat, 1).sqrt().masked_fill(is_flat, 0).to(src.dtype)


def _floats(src: Tensor) -> Tensor:
    if not src.is_floating_point():
        raise ValueError("accy.torch.scatter: src must hold floats here; pass src.float()")
    return src


def _widened(src: Tensor) -> Tensor:
    return _floats(src).to(torch.promote_types(src.dtype, torch.float32))


def _peaks(src: Tensor, layout: Layout) -> Tensor:
    return reduce("max", src.detach(), layout)
