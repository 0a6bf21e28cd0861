"""Checks an `axis` argument."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import SupportsIndex, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

Axes = SupportsIndex | tuple[SupportsIndex, ...] | None


def one_axis(axis: object, ndim: int, function: str, allowed: str = "an integer") -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be {allowed}, not {axis!r}")
    return normalize_axis_index(operator.index(axis), ndim, f"accy.{function}")


def axis_or_none(axis: object, ndim: int, function: str) -> int | None:
    return None if axis is None else one_axis(axis, ndim, function, "an integer or None")


def axes_of(axis: object, ndim: int, function: str) -> list[int]:
    """A reduction's `axis`: one, several, or None for all."""
    if axis is None:
        return list(range(ndim))
    if not ndim and axis in (0, -1):  # NumPy lets a 0-d array pass for one element.
        return []
    axes = [one_axis(each, ndim, function) for each in (axis if type(axis) is tuple else [axis])]
    if len({*axes}) < len(axes):
        raise ValueError(f"axis names an axis twice, in {axis}; name each once")
    return axes


def lines_of(shape: Sequence[int], axis: int | None) -> tuple[int, int, int]:
    """The shape as (outer, length, inner). With no axis, or no axes, it is one line."""
    if axis is None or not shape:
        return 1, math.prod(shape), 1
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def permutation(axes: object, ndim: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(reversed(range(ndim)))
    try:
        named: Iterable[SupportsIndex] = axes if np.iterable(axes) else [cast(int, axes)]
        given = [*map(operator.index, named)]
    except TypeError:
        raise TypeError(f"axes must be a sequence of integers or None, not {axes!r}") from None
    if len(given) == ndim:
        order = tuple(normalize_axis_index(axis, ndim, "accy.transpose") for axis in given)
        if len(set(order)) == ndim:
            return order
    raise ValueError(f"axes must name each of the {ndim} axes of x once, not {tuple(given)}")
