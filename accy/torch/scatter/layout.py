"""Turns an index that broadcasts against `src` into segments along one axis.

TorchScript compiles this package, as it does torch_scatter. So it calls only registered operations.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Layout(NamedTuple):
    """The index varies along the first `leading` axes of src, which are made one; or, if there are
    none, along `dim` alone. Offsets into such axes leave a spare segment after each line."""

    offsets: Tensor | None
    ids: Tensor | None
    dim: int
    leading: int
    shape: list[int]  # Of src,
    size: int  # and the length of the result along `dim`.


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """An index, in the shape of `other`. A 1-D one lies along `dim`; any other, along the first."""
    shape = list(src.shape)
    if src.dim() == 1:
        shape = [1] * (dim + other.dim() if dim < 0 else dim) + shape
    return src.reshape(shape + [1] * (other.dim() - len(shape))).expand(other.shape)


def by_index(shape: list[int], index: Tensor, dim: int, size: int | None) -> Layout:
    dim = _from_the_first(shape, dim)
    count: int = torch.ops.accy.past_greatest(index).size(0) if size is None else size
    if index.dim() == 1:
        return Layout(None, index.expand([shape[dim]]), dim, 0, shape, count)
    index = index.reshape(list(index.shape) + [1] * (len(shape) - index.dim())).expand(shape)
    leading = _leading(index, dim)
    index = _first_along(index, dim, leading)
    if leading == 0:
        return Layout(None, index, dim, 0, shape, count)
    outer, inner = _product(shape[:dim]), _product(shape[dim + 1 : leading])
    lines = torch.arange(outer, device=index.device).reshape(outer, 1, 1) * count
    index = index.reshape(outer, shape[dim], inner)
    ids = (lines + index) * inner + torch.arange(inner, device=index.device)
    # An index that is out of range must be refused, and not land in the next line.
    ids = torch.where((index >= 0) & (index < count), ids, -1)
    return Layout(None, ids.reshape(-1), dim, leading, shape, count)


def by_ranks(src: Tensor, index: Tensor, dim: int, size: int | None) -> Layout:
    """For a result in the shape of src, whose memory no one index should set."""
    dim = _from_the_first(list(src.shape), dim)
    if size is None:
        index = broadcast(index, src, dim)
        leading = _leading(index, dim)
        index = _first_along(index, dim, leading)
        index = torch.ops.accy.run(
            "dense_ids(x=tensor, axis=integer)", [index], [dim if leading > 0 else 0]
        )[0]
    return by_index(list(src.shape), index, dim, size)


def by_indptr(shape: list[int], indptr: Tensor) -> Layout:
    dim = indptr.dim() - 1
    if not 0 <= dim < len(shape):
        raise ValueError("accy.torch.scatter: indptr must have from one axis to as many as src")
    if indptr.size(dim) == 0:
        return Layout(indptr.new_zeros([1]), None, dim, 0, shape, 0)
    count = indptr.size(dim) - 1
    indptr = indptr.expand(resized(shape[: dim + 1], dim, count + 1))
    if _leading(indptr, dim) == 0:
        return Layout(_first_along(indptr, dim, 0), None, dim, 0, shape, count)
    outer, rows = _product(shape[:dim]), shape[dim]
    starts = torch.arange(outer + 1, device=indptr.device) * rows
    offsets = indptr.reshape(outer, count + 1).clamp(0, rows) + starts[:outer].unsqueeze(1)
    return Layout(
        torch.cat([offsets.reshape(-1), starts[outer:]]), None, dim, dim + 1, shape, count
    )


def reduce(kind: str, src: Tensor, layout: Layout, fill: int | None = None) -> Tensor:
    """Integers keep their dtype."""
    options = "" if fill is None else f", fill={fill}"
    y = _as_result(_in_segments("segment_" + kind, options, src, layout), src, layout)
    return y.to(src.dtype) if kind == "sum" or kind == "prod" else y


def best_rows(kind: str, src: Tensor, layout: Layout) -> Tensor:
    """Their places along `dim`, or -1 for a segment that holds no number."""
    largest = ", largest=True" if kind == "max" else ", largest=False"
    rows = _as_result(_in_segments("best_number", largest, src, layout), src, layout)
    if layout.leading == 0 or src.numel() == 0:
        return rows
    inner = _product(layout.shape[layout.dim + 1 : layout.leading])
    return torch.where(rows < 0, rows, rows // inner % layout.shape[layout.dim])


def counts(src: Tensor, layout: Layout) -> Tensor:
    """The rows in each segment. They broadcast against a reduction."""
    shape = [n if k == layout.dim or k < layout.leading else 1 for k, n in enumerate(layout.shape)]
    return reduce("sum", torch.ones(shape, dtype=torch.int32, device=src.device), layout)


def spread(y: Tensor, layout: Layout) -> Tensor:
    """Each row gets its segment's value, or 0. It checks nothing."""
    shape = resized(list(y.shape), layout.dim, layout.shape[layout.dim])
    if layout.offsets is not None and layout.leading > 0:
        y = torch.cat([y, y.new_zeros(resized(shape, layout.dim, 1))], layout.dim)
    rows = _product(shape[: layout.leading]) if layout.leading > 0 else shape[layout.dim]
    groups = "segment_ids" if layout.offsets is None else "offsets"
    recipe = f"spread(x=tensor, {groups}=tensor, rows=length, axis=integer)"
    tensors = [_as_rows(y, layout), _structure(layout), _structure(layout).new_empty([rows, 0])]
    return torch.ops.accy.run(recipe, tensors, [_axis(layout)])[0].reshape(shape)


def take(y: Tensor, layout: Layout) -> Tensor:
    """The same by ids, which it checks."""
    ids, recipe = _structure(layout), "take(x=tensor, indices=tensor, axis=integer)"
    tensors = [_as_rows(y, layout), torch.where(ids < 0, _segments(layout), ids)]
    return torch.ops.accy.run(recipe, tensors, [_axis(layout)])[0].reshape(layout.shape)


def softmax(src: Tensor, layout: Layout) -> Tensor:
    return _in_segments("segment_softmax", "", src, layout).reshape(src.shape)


def log_softmax(src: Tensor, layout: Layout) -> Tensor:
    return _in_segments("log_softmax", "", src, layout).reshape(src.shape)


def resized(shape: list[int], dim: int, length: int) -> list[int]:
    return [length if k == dim else extent for k, extent in enumerate(shape)]


def _in_segments(operation: str, options: str, src: Tensor, layout: Layout) -> Tensor:
    groups, tensors = "offsets=tensor, mode='clip'", [_as_rows(src, layout), _structure(layout)]
    if layout.offsets is None:
        groups = "segment_ids=tensor, num_segments=length, mode='raise'"
        tensors.append(tensors[1].new_empty([_segments(layout), 0]))
    recipe = f"{operation}(x=tensor, axis=integer, {groups}{options})"
    return torch.ops.accy.run(recipe, tensors, [_axis(layout)])[0]


def _structure(layout: Layout) -> Tensor:
    structure = layout.ids if layout.offsets is None else layout.offsets
    assert structure is not None
    return structure


def _from_the_first(shape: list[int], dim: int) -> int:
    if not -len(shape) <= dim < len(shape):
        raise IndexError(f"accy.torch.scatter: dim {dim} is out of range for src of {shape}")
    return dim % len(shape)


def _leading(index: Tensor, dim: int) -> int:
    last = -1
    for k in range(index.dim()):
        if k != dim and index.size(k) != 1 and (index.stride(k) != 0 or index.size(k) == 0):
            last = max(k, dim)
    return last + 1


def _first_along(index: Tensor, dim: int, leading: int) -> Tensor:
    """Without the axes along which it does not vary."""
    for k in range(index.dim() - 1, leading - 1, -1):
        if k != dim:
            index = index.select(k, 0)
    return index


def _as_rows(src: Tensor, layout: Layout) -> Tensor:
    return src.flatten(0, layout.leading - 1) if layout.leading > 0 else src


def _as_result(y: Tensor, src: Tensor, layout: Layout) -> Tensor:
    spare = int(layout.offsets is not None and layout.leading > 0)
    y = y.reshape(resized(list(src.shape), layout.dim, layout.size + spare))
    return y if spare == 0 else y.narrow(layout.dim, 0, layout.size).contiguous()


def _axis(layout: Layout) -> int:
    return 0 if layout.leading > 0 else layout.dim


def _segments(layout: Layout) -> int:
    """Of ids."""
    if layout.leading == 0:
        return layout.size
    return _product(resized(layout.shape[: layout.leading], layout.dim, layout.size))


def _product(extents: list[int]) -> int:
    product = 1
    for extent in extents:
        product = product * extent
    return product
