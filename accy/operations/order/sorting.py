"""Sorts."""

import functools
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from accy.arguments.axis import axis_or_none, lines_of, one_axis
from accy.arguments.broadcasting import Shape
from accy.arguments.call import Call
from accy.arguments.offsets import Grouping
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.arguments.segments import group
from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import constant, where
from accy.model.schedule import Schedule
from accy.operations.framework import answers
from accy.operations.framework.declaration import operation
from accy.operations.framework.maps import filling
from accy.operations.jobs.rows import is_in_a_segment, structure_of, through
from accy.operations.order.lines import Keys, Wanted, sort_lines, with_axis_back, with_axis_last
from accy.primitives.map.map import Map
from accy.primitives.tiles import opaque
from accy.runtime.execution import Layout

_AXES = ("outer", "rows", "inner")


def _sorted(x: NDArray[Any], axis: int | None = -1, descending: bool = False) -> NDArray[Any]:
    return np.take_along_axis(x, answers.stable_order(x, axis, descending), axis)


def _rows_in_order(x: NDArray[Any], offsets: Any, axis: int = 0, **options: Any) -> NDArray[Any]:
    rows, descending = np.moveaxis(x, axis, 0), options.get("descending", False)
    y = np.zeros(rows.shape, np.int64)
    for each in answers.rows_of_segments(len(rows), offsets):
        y[each] = each[answers.stable_order(rows[each], 0, descending)]
    return np.moveaxis(y, 0, axis)


@operation(_sorted)
def sort(
    x: Any,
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
        Real numbers, or on the host, times. The result is where it is.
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
    return _sort("sort", *Call.on(x, device, schedule), axis, descending, stable)


@operation(answers.stable_order)
def argsort(
    x: Any,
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
    return _sort("argsort", *Call.on(x, device, schedule), axis, descending, stable)


@operation(answers.scanning_segments(_sorted))
def segment_sort(
    x: Any,
    offsets: Any,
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
    return _sort_segments("segment_sort", **locals())


@operation(_rows_in_order)
def segment_argsort(
    x: Any,
    offsets: Any,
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
    return _sort_segments("segment_argsort", **locals())


def _sort(name: str, call: Call, x: Any, axis: Any, descending: bool, stable: object) -> Array:
    keys, x = Keys.of(call, x, descending)
    if not isinstance(stable, bool | np.bool_ | None):
        raise TypeError(f"stable must be True, False or None, not {stable!r}")
    ndim = max(x.ndim, 1) if name == "argsort" else x.ndim  # As NumPy treats 0-d arrays.
    axis = axis_or_none(axis, ndim, name)
    shape = (x.size,) if axis is None or not x.ndim else x.shape
    y = _sort_along(name, call, x, keys, lines_of(x.shape, axis), shape)
    result: Array = y if name == "argsort" else keys.restore(y)
    return result


def _sort_segments(
    name: str,
    /,
    *,
    x: Any,
    offsets: Any,
    descending: bool,
    axis: Any,
    mode: str,
    device: DeviceLike,
    schedule: object,
) -> Array:
    call, x = Call.on(x, device, schedule)
    keys, x = Keys.of(call, x, descending)
    lines, gives_rows = lines_of(x.shape, one_axis(axis, x.ndim, name)), "argsort" in name
    grouping = group(call, lines[1], mode, offsets)
    if grouping.order is None and grouping.covers:
        y = _sort_along(name, call, x, keys, lines, x.shape, grouping)
    else:
        sizes = dict(zip(_AXES, lines, strict=True))
        sizes |= {"segments": grouping.segments, "edges": grouping.segments + 1}
        operands = {"offsets": grouping.offsets, "order": grouping.order, "x": x}
        if order := structure_of(grouping)[1]:
            gathering = _in_order(opaque(name_of(x.dtype)), order)
            (x,) = call.step(gathering, sizes, operands, [Layout(x.shape, x.dtype)])
        operands["x"] = y = _sort_along(
            name, call.part(main=True), x, keys, lines, x.shape, grouping
        )
        back = _in_own_order(opaque(name_of(y.dtype)), *structure_of(grouping), gives_rows)
        (y,) = call.part(last=True).finish(back, sizes, operands, [Layout(x.shape, y.dtype)], "any")
    result: Array = y if gives_rows else keys.restore(y)
    return result


def _sort_along(
    name: str,
    call: Call,
    x: Any,
    keys: Keys,
    lines: tuple[int, int, int],
    shape: Shape,
    grouping: Grouping | None = None,
) -> Any:
    outer, length, inner = lines if x.size else (0, lines[1], 1)
    wanted: Wanted = "indices" if "argsort" in name else "values"
    x, sorting = (
        with_axis_last(call, x, outer, length, inner),
        call.part(main=True, last=inner == 1),
    )
    y = sort_lines(sorting, name, x, keys, wanted, (outer * inner, length), shape, grouping)
    if inner != 1:
        y = with_axis_back(call.part(last=True), y, outer, length, inner, shape)
    return y[0]


@functools.cache
def _in_order(dtype: str, order: str) -> Map:
    x, y = (NamedArray(name, dtype, _AXES) for name in "xy")
    return filling("in_order", Space(_AXES[:2], _AXES[2:]), {y: x.read(**through(order))})


@functools.cache
def _in_own_order(dtype: str, offsets: str, order: str | None, gives_rows: bool) -> Map:
    x, y = (NamedArray(name, dtype, _AXES) for name in "xy")
    value = x.read()
    if order and gives_rows:
        value = NamedArray("order", order, ("rows",)).read(rows=value)
    kept = where(is_in_a_segment(offsets), value, constant(0, value.type))
    return filling("in_own_order", Space(_AXES[:2], _AXES[2:]), {y: kept}, **through(order))
