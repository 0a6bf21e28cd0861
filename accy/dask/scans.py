"""Scans along an axis, and within segments."""

from typing import Any, Literal

import dask.array as da
from numpy.typing import DTypeLike

from accy.arguments.placement import DeviceLike
from accy.dask import tasks
from accy.dask.calling import lazily, lazy
from accy.dask.graph import as_dask
from accy.operations.framework.operator import Operator


@lazy
def cumsum(
    x: Any,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    monotone: bool = False,
    device: DeviceLike = None,
) -> da.Array:
    """The prefix sums of `x`, in its chunks.

    Parameters
    ----------
    x, axis, dtype, exclusive, reverse, initial, monotone, device
        As for `accy.cumsum`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.cumsum(x).compute()
    array([2, 3, 6])
    """
    given = locals().copy()
    y = lazily("cumsum", **given)
    if not monotone or y.dtype.kind == "f":
        return y
    x = as_dask("x", x)  # Integers have no NaN to mark a negative weight, so each chunk is checked.
    checked = x.map_blocks(tasks.without_negatives, y.dtype, meta=x._meta)
    return lazily("cumsum", **given | {"x": checked})


@lazy
def cumprod(
    x: Any,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    device: DeviceLike = None,
) -> da.Array:
    """The prefix products of `x`.

    Parameters
    ----------
    x, axis, dtype, exclusive, reverse, initial, device
        As for `accy.cumprod`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.cumprod(x).compute()
    array([2, 2, 6])
    """
    return lazily("cumprod", **locals())


@lazy
def cummax(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    device: DeviceLike = None,
) -> da.Array:
    """The running maximum of `x`.

    Parameters
    ----------
    x, axis, exclusive, reverse, initial, device
        As for `accy.cummax`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.cummax(x).compute()
    array([2, 2, 3])
    """
    return lazily("cummax", **locals())


@lazy
def cummin(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    device: DeviceLike = None,
) -> da.Array:
    """The running minimum of `x`.

    Parameters
    ----------
    x, axis, exclusive, reverse, initial, device
        As for `accy.cummin`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.cummin(x).compute()
    array([2, 1, 1])
    """
    return lazily("cummin", **locals())


@lazy
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    device: DeviceLike = None,
) -> da.Array:
    """The prefix sums of `x`, as the array API names them.

    Parameters
    ----------
    x, axis, dtype, include_initial, device
        As for `accy.cumulative_sum`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.cumulative_sum(x, include_initial=True).compute()
    array([0, 2, 3, 6])
    """
    return lazily("cumulative_sum", **locals())


@lazy
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    device: DeviceLike = None,
) -> da.Array:
    """The prefix products of `x`, as the array API names them.

    Parameters
    ----------
    x, axis, dtype, include_initial, device
        As for `accy.cumulative_prod`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.cumulative_prod(x, include_initial=True).compute()
    array([1, 2, 2, 6])
    """
    return lazily("cumulative_prod", **locals())


@lazy
def scan(
    operator: Operator,
    x: Any,
    axis: int | None = -1,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    device: DeviceLike = None,
) -> da.Array | tuple[da.Array, ...]:
    """The prefixes of `x` under your own operator. Workers get its expression, not your function.

    Parameters
    ----------
    operator, x, axis, exclusive, reverse, initial, device
        As for `accy.scan`.

    Examples
    --------
    >>> peak = accy.Operator(np.maximum, identity=0)
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.scan(peak, x).compute()
    array([2, 2, 3])
    """
    return lazily("scan", **locals())


@lazy
def logcumsumexp(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
) -> da.Array:
    """log(cumsum(exp(x))).

    Parameters
    ----------
    x, axis, exclusive, reverse, device
        As for `accy.logcumsumexp`.

    Examples
    --------
    >>> accy.dask.logcumsumexp(da.zeros(2, chunks=1)).compute().round(2).tolist()
    [0.0, 0.69]
    """
    return lazily("logcumsumexp", **locals())


@lazy
def linear_scan(
    a: Any,
    b: Any,
    axis: int = -1,
    *,
    initial: Any = None,
    reverse: bool = False,
    device: DeviceLike = None,
) -> da.Array:
    """The recurrence h[t] = a[t] * h[t - 1] + b[t].

    Parameters
    ----------
    a, b, axis, initial, reverse, device
        As for `accy.linear_scan`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.linear_scan(2, x).compute()
    array([ 2,  5, 13])
    """
    return lazily("linear_scan", **locals())


@lazy
def segment_cumsum(
    x: Any,
    offsets: Any,
    *,
    axis: int = 0,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: DTypeLike | None = None,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
) -> da.Array:
    """The prefix sums within each segment.

    Parameters
    ----------
    x, offsets, axis, exclusive, reverse, dtype, mode, device
        As for `accy.segment_cumsum`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_cumsum(x, [0, 1, 3]).compute()
    array([2, 1, 4])
    """
    return lazily("segment_cumsum", **locals())


@lazy
def segment_scan(
    operator: Operator,
    x: Any,
    offsets: Any,
    *,
    axis: int = 0,
    exclusive: bool = False,
    reverse: bool = False,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
) -> da.Array | tuple[da.Array, ...]:
    """The prefixes under your own operator, within each segment.

    Parameters
    ----------
    operator, x, offsets, axis, exclusive, reverse, mode, device
        As for `accy.segment_scan`.

    Examples
    --------
    >>> peak = accy.Operator(np.maximum, identity=0)
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_scan(peak, x, [0, 1, 3]).compute()
    array([2, 1, 3])
    """
    return lazily("segment_scan", **locals())
