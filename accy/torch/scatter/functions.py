"""Reductions by an index, by a sorted index, and by CSR offsets; and the gathers that undo them."""

import torch
from torch import Tensor

from accy.torch.scatter.layout import by_index, by_indptr, reduce, resized, spread, take
from accy.torch.scatter.reductions import (
    after_out,
    by_name,
    extreme,
    fitting,
    layout_for,
    mean,
    total,
    written,
)


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of `src` along `dim` that have the same `index`."""
    if reduce == "mul":
        return scatter_mul(src, index, dim, out, dim_size)
    return by_name(reduce, src, layout_for(src, index, dim, out, dim_size), out, "floor")


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Their sum, which is added to `out`."""
    return total(src, layout_for(src, index, dim, out, dim_size), out)


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Their product, by which `out` is multiplied."""
    if out is not None:
        return after_out("prod", src, index, dim, out)
    return reduce("prod", src, layout_for(src, index, dim, None, dim_size))


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Their mean, or 0. That of integers is rounded down."""
    return mean(src, layout_for(src, index, dim, out, dim_size), out, "floor")


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Their least, or 0; and its place along `dim`, or that axis's length."""
    return extreme("min", src, layout_for(src, index, dim, out, dim_size), out)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Their greatest, or 0; and its place along `dim`, or that axis's length."""
    return extreme("max", src, layout_for(src, index, dim, out, dim_size), out)


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """As `scatter`, along the last axis of `index`, which need not be sorted."""
    return by_name(
        reduce, src, layout_for(src, index, index.dim() - 1, out, dim_size), out, "trunc"
    )


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """As `scatter_sum`."""
    return segment_coo(src, index, out, dim_size, "sum")


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """As `scatter_mean`, but that of integers is rounded towards zero."""
    return segment_coo(src, index, out, dim_size, "mean")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_min`."""
    return scatter_min(src, index, index.dim() - 1, out, dim_size)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_max`."""
    return scatter_max(src, index, index.dim() - 1, out, dim_size)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the ranges that the last axis of `indptr` gives. It overwrites `out`."""
    return written(out, by_name(reduce, src, by_indptr(list(src.shape), indptr), None, "trunc"))


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Their sums."""
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Their means, or 0. Those of integers are rounded towards zero."""
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_min`."""
    values, rows = extreme("min", src, by_indptr(list(src.shape), indptr), None)
    return written(out, values), rows


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_max`."""
    values, rows = extreme("max", src, by_indptr(list(src.shape), indptr), None)
    return written(out, values), rows


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The slices of `src` at `index`, along the last axis of `index`."""
    dim = index.dim() - 1
    shape = resized(list(src.shape), dim, index.size(dim))
    return written(out, take(src, by_index(shape, index, dim, src.size(dim))))


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each slice of `src`, repeated over its range. Rows in no range are 0, or stay as in `out`."""
    dim = indptr.dim() - 1
    rows: int = (
        max(torch.ops.accy.past_greatest(indptr).size(0) - 1, 0) if out is None else out.size(dim)
    )
    layout = by_indptr(resized(list(src.shape), dim, rows), indptr)
    if src.size(dim) != layout.size:
        raise ValueError("accy.torch.scatter: indptr needs one more entry than src has slices")
    y = spread(src, layout)
    if out is None:
        return y
    is_in_a_range = spread(torch.ones_like(src, dtype=torch.bool), layout)
    return out.copy_(torch.where(is_in_a_range, y, fitting(out, y)))


scatter_add, segment_add_coo, segment_add_csr = scatter_sum, segment_sum_coo, segment_sum_csr
