"""What torch_scatter makes of each reduction: its empty segments, its integers and its `out`."""

import torch
from torch import Tensor

from accy.torch.arguments import can_hold
from accy.torch.scatter.layout import (
    Layout,
    best_rows,
    broadcast,
    by_index,
    counts,
    reduce,
    resized,
)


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
    # A sum or a count may not fit the dtype where the mean does.
    rows = counts(src, layout).clamp(min=1)
    if out is not None and not is_exact:
        y = reduce("mean", widened(src), layout, 0)
        return stored(out, y + widened(fitting(out, y)) / rows)
    y = reduce("sum", src.long(), layout)
    if out is not None:
        y = fitting(out, y) + y
    y = torch.div(y, rows, rounding_mode=rounding)
    return y.to(src.dtype) if out is None else stored(out, y)


def after_out(kind: str, src: Tensor, index: Tensor, dim: int, out: Tensor) -> Tensor:
    """Reduces into `out`, as each segment's first row. The rest alone might leave the range."""
    layout = layout_for(src, index, dim, out, None)
    dim, own = layout.dim, torch.arange(layout.size, device=index.device)
    fitting(out, src.new_empty([]).expand(resized(layout.shape, dim, layout.size)))
    if index.dim() == 1:
        index = torch.cat([own, index.expand([src.size(dim)])])
    else:
        index = torch.cat([broadcast(own, out, dim), broadcast(index, src, dim)], dim)
    rows = torch.cat([out, src], dim)
    return stored(out, reduce(kind, rows, by_index(list(rows.shape), index, dim, layout.size)))


def extreme(kind: str, src: Tensor, layout: Layout, out: Tensor | None) -> tuple[Tensor, Tensor]:
    """And its row, which alone gets the gradient. Where none wins, that is one past the last."""
    dim, rows = layout.dim, best_rows(kind, src.detach(), layout)
    if src.size(dim) == 0:
        return total(src, layout, out), torch.zeros_like(rows)
    values = src.gather(dim, rows.clamp(min=0))
    has_won = rows >= 0
    if out is not None:
        has_won = has_won & (values > fitting(out, values) if kind == "max" else values < out)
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


def widened(src: Tensor) -> Tensor:
    return src.to(torch.promote_types(src.dtype, torch.float32))


def stored(out: Tensor, y: Tensor) -> Tensor:
    if not can_hold(out, y):
        raise ValueError("accy.torch.scatter: out cannot hold the result; pass out.to(src.dtype)")
    return out.copy_(y)


def written(out: Tensor | None, y: Tensor) -> Tensor:
    return y if out is None else fitting(out, y).copy_(y)
