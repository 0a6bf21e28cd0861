"""What torch_scatter makes of each reduction: its empty segments, its integers and its `out`."""

import math

import torch
from torch import Tensor

from accy.torch.scatter.layout import Layout, best_rows, by_index, counts, reduce


def layout_for(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None
) -> Layout:
    return by_index(list(src.shape), index, dim, size if out is None else out.size(dim))


def total(src: Tensor, layout: Layout, out: Tensor | None) -> Tensor:
    y = reduce("sum", src, layout)
    return y if out is None else fitting(out, y).add_(y)


def mean(src: Tensor, layout: Layout, out: Tensor | None, rounding: str) -> Tensor:
    """`rounding` is for integers."""
    is_exact = not (src.is_floating_point() or src.is_complex())
    if out is None and not is_exact:
        return reduce("mean", src, layout, 0)
    y, rows = total(src, layout, out), counts(src, layout).clamp(min=1)
    if is_exact:
        return y.copy_(torch.div(y, rows, rounding_mode=rounding))
    return y.div_(rows)


def extreme(kind: str, src: Tensor, layout: Layout, out: Tensor | None) -> tuple[Tensor, Tensor]:
    """And its row, which alone gets the gradient. Where none wins, that is one past the last."""
    dim, keys, worst = layout.dim, src.detach(), -math.inf if kind == "max" else math.inf
    if src.is_floating_point():  # A NaN never wins.
        keys = torch.nan_to_num(keys, worst, math.inf, -math.inf)
    rows = best_rows("arg" + kind, keys, layout)
    if src.size(dim) == 0:
        return total(src, layout, out), torch.zeros_like(rows)
    values = src.gather(dim, rows.clamp(min=0))
    has_won = rows >= 0
    if out is not None:
        has_won = has_won & (values > fitting(out, values) if kind == "max" else values < out)
    elif src.is_floating_point():
        has_won = has_won & (values > worst if kind == "max" else values < worst)
    rows = torch.where(has_won, rows, src.size(dim))
    if out is None:
        return values.masked_fill(~has_won, 0), rows
    return out.copy_(torch.where(has_won, values, out)), rows


def by_name(name: str, src: Tensor, layout: Layout, out: Tensor | None, rounding: str) -> Tensor:
    if name == "sum" or name == "add":
        return total(src, layout, out)
    if name == "mean":
        return mean(src, layout, out, rounding)
    if name == "min" or name == "max":
        return extreme(name, src, layout, out)[0]
    raise ValueError(
        f"accy.torch.scatter: reduce is '{name}'; use 'sum', 'mean', 'min' or 'max', or in "
        "scatter, 'mul'"
    )


def fitting(out: Tensor, y: Tensor) -> Tensor:
    if out.shape != y.shape:
        raise ValueError(f"accy.torch.scatter: out must have shape {y.shape}, not {out.shape}")
    return out


def written(out: Tensor | None, y: Tensor) -> Tensor:
    return y if out is None else fitting(out, y).copy_(y)
