"""Scans along an axis, and sums within segments."""

from typing import Any, Literal

import torch
from torch import Tensor

from accy.torch.arguments import Axis, accept, along, axis_of, either, exact_number, into, shaped_as
from accy.torch.groups import accept_groups
from accy.torch.registration import ops

_SINGLE_OR_LESS = (torch.float16, torch.bfloat16, torch.float32)


def cumsum(
    x: Tensor,
    axis: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    *,
    dim: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    monotone: bool = False,
) -> Tensor:
    """The prefix sums of `x`.

    Parameters
    ----------
    x, axis, dtype, out, dim, exclusive, reverse, initial, monotone
        As for `accy.cumsum`.

    Examples
    --------
    >>> accy.torch.cumsum(torch.tensor([1, 2, 3]))
    tensor([1, 3, 6])
    """
    walk = exclusive, reverse, False, monotone
    return _cumulate("cumsum", "sum", x, axis, dim, walk, initial, dtype, out)


def cumprod(
    x: Tensor,
    axis: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    *,
    dim: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
) -> Tensor:
    """The prefix products of `x`. Its gradient is right at zeros.

    Parameters
    ----------
    x, axis, dtype, out, dim, exclusive, reverse, initial
        As for `accy.cumprod`.

    Examples
    --------
    >>> accy.torch.cumprod(torch.tensor([2, 3, 4]))
    tensor([ 2,  6, 24])
    """
    walk = exclusive, reverse, False, False
    return _cumulate("cumprod", "prod", x, axis, dim, walk, initial, dtype, out)


def cummax(
    x: Tensor,
    axis: Axis = None,
    out: Tensor | None = None,
    *,
    dim: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
) -> Tensor:
    """The running maximum of `x`. Elements that tie share its gradient equally.

    Parameters
    ----------
    x, axis, out, dim, exclusive, reverse, initial
        As for `accy.cummax`.

    Examples
    --------
    >>> accy.torch.cummax(torch.tensor([1, 3, 2]))
    tensor([1, 3, 3])
    """
    walk = exclusive, reverse, False, False
    return _cumulate("cummax", "max", x, axis, dim, walk, initial, None, out)


def cummin(
    x: Tensor,
    axis: Axis = None,
    out: Tensor | None = None,
    *,
    dim: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
) -> Tensor:
    """The running minimum of `x`. Elements that tie share its gradient equally.

    Parameters
    ----------
    x, axis, out, dim, exclusive, reverse, initial
        As for `accy.cummin`.

    Examples
    --------
    >>> accy.torch.cummin(torch.tensor([3, 1, 2]))
    tensor([3, 1, 1])
    """
    walk = exclusive, reverse, False, False
    return _cumulate("cummin", "min", x, axis, dim, walk, initial, None, out)


def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: Axis = None,
    dim: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The prefix sums of `x`, as the array API names them.

    Parameters
    ----------
    x, axis, dim, dtype, out, include_initial
        As for `accy.cumulative_sum`.

    Examples
    --------
    >>> accy.torch.cumulative_sum(torch.tensor([2, 3]), include_initial=True)
    tensor([0, 2, 5])
    """
    return _cumulative("sum", x, axis, dim, dtype, out, include_initial)


def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: Axis = None,
    dim: Axis = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The prefix products of `x`, as the array API names them.

    Parameters
    ----------
    x, axis, dim, dtype, out, include_initial
        As for `accy.cumulative_prod`.

    Examples
    --------
    >>> accy.torch.cumulative_prod(torch.tensor([2, 3]), include_initial=True)
    tensor([1, 2, 6])
    """
    return _cumulative("prod", x, axis, dim, dtype, out, include_initial)


def logcumsumexp(
    x: Tensor,
    axis: Axis = None,
    *,
    dim: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    """log(cumsum(exp(x))), which is finite for any finite `x`.

    Parameters
    ----------
    x, axis, dim, exclusive, reverse
        As for `accy.logcumsumexp`.

    Examples
    --------
    >>> accy.torch.logcumsumexp(torch.zeros(2))
    tensor([0.0000, 0.6931])
    """
    return _cumulate("logcumsumexp", "logsumexp", x, axis, dim, (exclusive, reverse, False, False))


def linear_scan(
    a: Any, b: Any, axis: int = -1, *, dim: Axis = None, initial: Any = None, reverse: bool = False
) -> Tensor:
    """The recurrence h[t] = a[t] * h[t - 1] + b[t]. Its gradient is one more such scan.

    Parameters
    ----------
    a, b, axis, dim, initial, reverse
        As for `accy.linear_scan`. One of `a` and `b` may be a number.

    Examples
    --------
    >>> accy.torch.linear_scan(0.5, torch.tensor([4.0, 2.0, 1.0]), initial=8)
    tensor([8., 6., 4.])
    """
    name = "linear_scan"
    like = a if isinstance(a, Tensor) else accept(name, b, "b")
    a, b = _factor(a, like, "a"), _factor(b, like, "b")
    if not (a.dim() or b.dim()):
        a, b = (each.to(like.device).reshape(1) for each in (a, b))
        return linear_scan(a, b, axis, dim=dim, initial=initial).reshape(())
    axis = axis_of(name, max(a.dim(), b.dim()), either(name, axis, dim, -1))
    return ops.linear_scan(a, b, exact_number("linear_scan", like, initial), axis, reverse)


def segment_cumsum(
    x: Tensor,
    offsets: Any,
    *,
    axis: int = 0,
    dim: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    mode: Literal["raise", "clip"] = "raise",
) -> Tensor:
    """The prefix sums within each segment, in the shape of `x`.

    Parameters
    ----------
    x, offsets, axis, dim, exclusive, reverse, dtype, out, mode
        As for `accy.segment_cumsum`.

    Examples
    --------
    >>> accy.torch.segment_cumsum(torch.tensor([1, 2, 3, 4]), [0, 2, 4])
    tensor([1, 3, 3, 7])
    """
    name = "segment_cumsum"
    axis = axis_of(name, accept(name, x).dim(), either(name, axis, dim, 0))
    groups = accept_groups(name, x, x.shape[axis], offsets, None, None, mode)
    return into(name, out, ops.segment_cumsum(*groups, x, axis, dtype, exclusive, reverse))


def _cumulate(
    name: str,
    kind: str,
    x: Tensor,
    axis: Axis,
    dim: Axis,
    walk: tuple[bool, bool, bool, bool],
    initial: object = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    lines, own = along(name, x, axis, dim, None)
    y = ops.cumulate(kind, lines, exact_number(name, x, initial), own, dtype, *walk)
    return into(name, out, shaped_as(x, y, axis, dim))


def _cumulative(
    kind: str, x: Tensor, axis: Axis, dim: Axis, dtype: Any, out: Tensor | None, is_longer: bool
) -> Tensor:
    name = "cumulative_" + kind
    if axis is None and dim is None and accept(name, x).dim() > 1:
        raise ValueError(
            f"accy.torch.{name}: x has {x.dim()} axes, so axis is needed; cum{kind} flattens it"
        )
    x = torch.atleast_1d(accept(name, x)) if is_longer else x
    return _cumulate(name, kind, x, axis, dim, (False, False, is_longer, False), None, dtype, out)


def _factor(value: Any, other: Tensor, argument: str) -> Tensor:
    """A number takes the other factor's dtype, as in NumPy, unless it is of a higher kind."""
    if not isinstance(value, int | float | complex):
        return accept("linear_scan", value, argument)
    dtype = other.dtype
    if isinstance(value, complex) and not other.is_complex():
        dtype = torch.complex64 if dtype in _SINGLE_OR_LESS else torch.complex128
    elif isinstance(value, float) and not (other.is_floating_point() or other.is_complex()):
        dtype = torch.float64
    elif dtype in (torch.bool, torch.bfloat16):  # bfloat16 would round a decay of 0.999 to 1.
        dtype = torch.int64 if dtype == torch.bool else torch.float32
    return torch.scalar_tensor(value, dtype=dtype, device="cpu")
