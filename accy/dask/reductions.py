"""Segment reductions."""

from typing import Any

import dask.array as da
from numpy.typing import DTypeLike

from accy.arguments.placement import DeviceLike
from accy.dask.calling import lazily, lazy
from accy.operations.framework.operator import Operator
from accy.operations.jobs.reducing import Mode


@lazy
def segment_sum(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    mode: Mode = "raise",
    device: DeviceLike = None,
) -> da.Array:
    """The sum of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, mode, device
        As for `accy.segment_sum`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_sum(x, [0, 1, 3]).compute()
    array([2, 4])
    """
    return lazily("segment_sum", **locals())


@lazy
def segment_prod(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    mode: Mode = "raise",
    device: DeviceLike = None,
) -> da.Array:
    """The product of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, mode, device
        As for `accy.segment_prod`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_prod(x, [0, 1, 3]).compute()
    array([2, 3])
    """
    return lazily("segment_prod", **locals())


@lazy
def segment_mean(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
) -> da.Array:
    """The mean of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, mode, fill, device
        As for `accy.segment_mean`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_mean(x, [0, 1, 3]).compute()
    array([2., 2.])
    """
    return lazily("segment_mean", **locals())


@lazy
def segment_min(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
) -> da.Array:
    """The least of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, mode, fill, device
        As for `accy.segment_min`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_min(x, [0, 1, 3]).compute()
    array([2, 1])
    """
    return lazily("segment_min", **locals())


@lazy
def segment_max(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
) -> da.Array:
    """The greatest of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, dtype, mode, fill, device
        As for `accy.segment_max`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_max(x, [0, 1, 3]).compute()
    array([2, 3])
    """
    return lazily("segment_max", **locals())


@lazy
def segment_logsumexp(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
) -> da.Array:
    """log(sum(exp(rows))) of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, device
        As for `accy.segment_logsumexp`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_logsumexp(x, [0, 1, 3]).compute()
    array([2.        , 3.12692801])
    """
    return lazily("segment_logsumexp", **locals())


@lazy
def segment_var(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    ddof: float = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
) -> da.Array:
    """The variance of each segment.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, ddof, mode, device
        As for `accy.segment_var`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_var(x, [0, 1, 3]).compute()
    array([0., 1.])
    """
    return lazily("segment_var", **locals())


@lazy
def segment_argmax(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
) -> da.Array:
    """The row of each segment's greatest, among all the rows.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, device
        As for `accy.segment_argmax`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_argmax(x, [0, 1, 3]).compute()
    array([0, 2])
    """
    return lazily("segment_argmax", **locals())


@lazy
def segment_argmin(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    axis: int = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
) -> da.Array:
    """The row of each segment's least, among all the rows.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, indices, weights, axis, mode, device
        As for `accy.segment_argmin`.

    Examples
    --------
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_argmin(x, [0, 1, 3]).compute()
    array([0, 1])
    """
    return lazily("segment_argmin", **locals())


@lazy
def segment_reduce(
    operator: Operator,
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    axis: int = 0,
    mode: Mode = "raise",
    device: DeviceLike = None,
) -> da.Array | tuple[da.Array, ...]:
    """Each segment, combined by your own operator.

    Parameters
    ----------
    operator, x, offsets, segment_ids, num_segments, axis, mode, device
        As for `accy.segment_reduce`.

    Examples
    --------
    >>> peak = accy.Operator(np.maximum, identity=0)
    >>> x = da.from_array([2, 1, 3], chunks=2)
    >>> accy.dask.segment_reduce(peak, x, [0, 1, 3]).compute()
    array([2, 3])
    """
    return lazily("segment_reduce", **locals())
