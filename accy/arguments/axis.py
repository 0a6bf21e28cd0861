"""Checks an `axis` argument."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index


def one_axis(axis: Any, ndim: int, function: str, allowed: str = "an integer") -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be {allowed}, not {axis!r}")
    return normalize_axis_index(operator.index(axis), ndim, f"accy.{function}")


def axis_or_none(axis: Any, ndim: int, function: str) -> int | None:
    return None if axis is None else one_axis(axis, ndim, function, "an integer or None")


def axes_of(axis: Any, ndim: int, function: str) -> list[int]:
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
