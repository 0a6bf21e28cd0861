"""Sorts."""

from typing import Literal, SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import axis_or_none, one_axis
from accy.arguments.placement import DeviceLike
from accy.lazy.accepting import first_array
from accy.lazy.array import Lazy
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.groups import groups_by_offsets
from accy.operations.order.by_segments import put_back
from accy.operations.order.keys import Keys
from accy.program import building
from accy.program.building import INT64
from accy.runtime.arrays import Array, HostArray


def _sorted(x: HostArray, axis: int | None = -1, descending: bool = False) -> HostArray:
    return np.take_along_axis(x, answers.stable_order(x, axis, descending), axis)


def _rows_in_order(
    x: HostArray, offsets: HostArray, axis: int = 0, descending: bool = False, **_: object
) -> HostArray:
    rows = np.moveaxis(x, axis, 0)
    y = np.zeros(rows.shape, np.int64)
    for each in answers.rows_of_segments(len(rows), offsets):
        y[each] = each[answers.stable_order(rows[each], 0, descending)]
    return np.moveaxis(y, 0, axis)


@operation(_sorted)
def sort(
    x: ArrayLike,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    stable: bool | None = True,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """A stably sorted copy of `x`. Equal elements keep their order and their bits.

    Parameters
    ----------
    x
        Real numbers, or on the host, times. The result is on its device.
    axis
        The axis to sort along. None flattens `x`.
    descending
        Reverse NumPy's order, in which NaNs and NaTs come last and -0.0 equals 0.0.
    stable
        It is always stable, which serves a caller that does not ask for that too.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.sort([3, 1, 2])
    array([1, 2, 3])
    """
    return _sort("sort", first_array(x, device, schedule), axis, descending, stable)


@operation(answers.stable_order)
def argsort(
    x: ArrayLike,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    stable: bool | None = True,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 indices that put `x` in the order of `sort`.

    Parameters
    ----------
    x, axis, descending, stable, device, schedule
        As for `sort`. The indices of equal elements increase, in both directions.

    Examples
    --------
    >>> accy.argsort([3, 1, 3], descending=True)
    array([0, 2, 1])
    """
    return _sort("argsort", first_array(x, device, schedule), axis, descending, stable)


@operation(answers.scanning_segments(_sorted))
def segment_sort(
    x: ArrayLike,
    offsets: ArrayLike,
    *,
    descending: bool = False,
    axis: SupportsIndex = 0,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """`x` with each segment stably sorted. Each feature is sorted apart.

    Parameters
    ----------
    x, descending
        As for `sort`.
    offsets, axis, mode, device, schedule
        As for `segment_cumsum`.

    Examples
    --------
    >>> accy.segment_sort([3, 1, 9, 4, 2], [0, 2, 5])
    array([1, 3, 2, 4, 9])
    """
    return _sort_segments(
        "segment_sort", first_array(x, device, schedule), offsets, descending, axis, mode
    )


@operation(_rows_in_order)
def segment_argsort(
    x: ArrayLike,
    offsets: ArrayLike,
    *,
    descending: bool = False,
    axis: SupportsIndex = 0,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 rows of `x` that put it in the order of `segment_sort`.

    Parameters
    ----------
    x, offsets, descending, axis, mode, device, schedule
        As for `segment_sort`.

    Examples
    --------
    >>> accy.segment_argsort([3, 1, 9, 4, 2], [0, 2, 5])
    array([1, 0, 4, 3, 2])
    """
    return _sort_segments(
        "segment_argsort", first_array(x, device, schedule), offsets, descending, axis, mode
    )


def _sort(name: str, x: Lazy, axis: object, descending: bool, stable: object) -> Array:
    if not isinstance(stable, bool | np.bool_ | None):
        raise TypeError(f"stable must be True, False or None, not {stable!r}")
    ndim = max(x.ndim, 1) if name == "argsort" else x.ndim  # As NumPy treats 0-d arrays.
    along = axis_or_none(axis, ndim, name)
    keys = Keys.of(x.ravel() if along is None or not x.ndim else x, descending)
    (y,) = keys.sorted_along(
        along or 0, "indices" if name == "argsort" else "values", name, main=True
    )
    return x._with(y if name == "argsort" else keys.restored(y))


def _sort_segments(
    name: str, x: Lazy, offsets: ArrayLike, descending: bool, axis: object, mode: str
) -> Array:
    keys = Keys.of(x, descending)
    along, gives_rows = one_axis(axis, x.ndim, name), "argsort" in name
    groups = groups_by_offsets(offsets, x.shape[along], mode)
    order = groups.order and building.as_uploaded(groups.order, x._trace.on_cpu)
    if order:
        keys = keys._replace(node=building.take(keys.node, order, along, "in range"))
    (y,) = keys.sorted_along(along, "indices" if gives_rows else "values", name, groups, main=True)
    if order and gives_rows:
        y = building.astype(building.take(order, y, 0, "in range"), INT64)
    if order or not groups.covers:
        y = put_back(y, groups, along)
    return x._with(y if gives_rows else keys.restored(y))
