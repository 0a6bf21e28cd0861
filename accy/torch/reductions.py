"""Segment reductions and softmax."""

from typing import Any

import torch
from torch import Tensor

from accy.torch.arguments import Axis, accept, axis_of, beside, either, into, resized
from accy.torch.groups import Groups, Mode, accept_groups, is_readable
from accy.torch.registration import ops


def segment_sum(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    mode: Mode = "raise",
) -> Tensor:
    """The sum of each segment. With `indices`, neither it nor its gradients store the rows.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, dtype, out, mode
        As for `accy.segment_sum`.

    Examples
    --------
    >>> accy.torch.segment_sum(torch.tensor([1.0, 2.0, 3.0]), [0, 2, 3])
    tensor([3., 3.])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce("sum", x, segments, indices, weights, axis, dim, dtype=dtype, out=out)


def segment_prod(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    mode: Mode = "raise",
) -> Tensor:
    """The product of each segment. Its gradient is right at zeros, and where it overflows.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, dtype, out, mode
        As for `accy.segment_prod`.

    Examples
    --------
    >>> accy.torch.segment_prod(torch.tensor([2.0, 3.0, 4.0]), [0, 2, 3])
    tensor([6., 4.])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce("prod", x, segments, indices, weights, axis, dim, dtype=dtype, out=out)


def segment_mean(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    mode: Mode = "raise",
    fill: Any = None,
) -> Tensor:
    """The mean of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, dtype, out, mode, fill
        As for `accy.segment_mean`.

    Examples
    --------
    >>> accy.torch.segment_mean(torch.tensor([1.0, 2.0, 3.0]), [0, 2, 3])
    tensor([1.5000, 3.0000])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce(
        "mean", x, segments, indices, weights, axis, dim, dtype=dtype, out=out, fill=fill
    )


def segment_min(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    mode: Mode = "raise",
    fill: Any = None,
) -> Tensor:
    """The least of each segment. Rows that tie share its gradient equally.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, dtype, out, mode, fill
        As for `accy.segment_min`.

    Examples
    --------
    >>> accy.torch.segment_min(torch.tensor([2.0, 1.0, 3.0]), [0, 2, 3])
    tensor([1., 3.])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce("min", x, segments, indices, weights, axis, dim, dtype=dtype, out=out, fill=fill)


def segment_max(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    mode: Mode = "raise",
    fill: Any = None,
) -> Tensor:
    """The greatest of each segment. Rows that tie share its gradient equally.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, dtype, out, mode, fill
        As for `accy.segment_max`.

    Examples
    --------
    >>> accy.torch.segment_max(torch.tensor([2.0, 1.0, 3.0]), [0, 2, 3])
    tensor([2., 3.])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce("max", x, segments, indices, weights, axis, dim, dtype=dtype, out=out, fill=fill)


def segment_logsumexp(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    mode: Mode = "raise",
) -> Tensor:
    """log(sum(exp(rows))) of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, mode
        As for `accy.segment_logsumexp`.

    Examples
    --------
    >>> accy.torch.segment_logsumexp(torch.tensor([0.0, 0.0, 3.0]), [0, 2, 3])
    tensor([0.6931, 3.0000])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce("logsumexp", x, segments, indices, weights, axis, dim)


def segment_var(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    ddof: float = 0,
    mode: Mode = "raise",
) -> Tensor:
    """The variance of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, ddof, mode
        As for `accy.segment_var`.

    Examples
    --------
    >>> accy.torch.segment_var(torch.tensor([1.0, 3.0, 5.0]), [0, 2, 3])
    tensor([1., 0.])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce("var", x, segments, indices, weights, axis, dim, ddof=ddof)


def segment_argmax(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    mode: Mode = "raise",
) -> Tensor:
    """The row of each segment's greatest.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, mode
        As for `accy.segment_argmax`.

    Examples
    --------
    >>> accy.torch.segment_argmax(torch.tensor([2.0, 1.0, 3.0]), [0, 2, 3])
    tensor([0, 2])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce("argmax", x, segments, indices, weights, axis, dim)


def segment_argmin(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dim: Axis = None,
    mode: Mode = "raise",
) -> Tensor:
    """The row of each segment's least.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dim, mode
        As for `accy.segment_argmin`.

    Examples
    --------
    >>> accy.torch.segment_argmin(torch.tensor([2.0, 1.0, 3.0]), [0, 2, 3])
    tensor([1, 2])
    """
    segments = offsets, segment_ids, num_segments, mode
    return _reduce("argmin", x, segments, indices, weights, axis, dim)


def segment_softmax(
    x: Tensor,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    axis: int = 0,
    dim: Axis = None,
    mode: Mode = "raise",
) -> Tensor:
    """exp(x) over its sum within each segment, in the shape of `x`.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, axis, dim, mode
        As for `accy.segment_softmax`.

    Examples
    --------
    >>> accy.torch.segment_softmax(torch.tensor([9.0, 9.0, 1.0]), [0, 2, 3])
    tensor([0.5000, 0.5000, 1.0000])
    """
    name = "segment_softmax"
    axis = axis_of(name, accept(name, x).dim(), either(name, axis, dim, 0))
    groups = accept_groups(
        name, x, x.shape[axis], offsets, segment_ids, num_segments, mode, renumbers=True
    )
    return ops.segment_softmax(*groups, x, axis)


def _reduce(
    kind: str,
    x: Tensor,
    segments: tuple[Any, Any, Any, str],
    indices: Any,
    weights: Any,
    axis: int,
    dim: Axis,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    fill: Any = None,
    ddof: float = 0,
) -> Tensor:
    name = "segment_" + kind
    axis = axis_of(name, accept(name, x).dim(), either(name, axis, dim, 0))
    indices = beside(name, x, "indices", indices, torch.int64)
    weights = beside(name, x, "weights", weights, x.dtype if x.is_floating_point() else None)
    rows = x.shape[axis] if indices is None else indices.numel()
    groups = accept_groups(name, x, rows, *segments)
    if indices is not None:
        groups, indices = _under(segments[-1], groups, indices, x.shape[axis])
    number = None if isinstance(fill, Tensor) else fill
    y = ops.segment_reduce(*groups, kind, x, indices, weights, axis, dtype, number, ddof)
    if isinstance(fill, Tensor):  # It may need a gradient too.
        counts = groups.checked().counts(rows).reshape(resized([1] * y.dim(), axis, y.shape[axis]))
        y = torch.where(counts == 0, fill.to(y.dtype), y)
    return into(name, out, y)


def _under(mode: str, groups: Groups, indices: Tensor, sources: int) -> tuple[Groups, Tensor]:
    """Applies the call's mode to the indices, where the groups' own mode would not."""
    is_well_formed = indices.dim() == 1 and not (
        indices.is_floating_point() or indices.is_complex()
    )
    is_refused = groups.mode == "drop" and groups.offsets is not None and groups.covers is None
    if mode == groups.mode != "drop" or is_refused or not is_well_formed:
        return groups, indices
    if mode != "drop":  # Offsets that each call checks or clips keep the mode they were made with.
        return groups, ops.take(torch.arange(sources, device=indices.device), indices, 0, mode)
    is_kept = (indices.long() >= 0) & (indices.long() < sources)
    if is_readable(is_kept) and is_kept.all():
        return groups, indices
    rows = indices.shape[0]
    ids = groups.checked().apart(rows).ids_of(rows)
    if ids.shape != indices.shape:  # The plain operation says what is wrong.
        return groups, indices
    return Groups(
        None, None, torch.where(is_kept, ids.long(), -1), groups.segments, None, mode
    ), indices
