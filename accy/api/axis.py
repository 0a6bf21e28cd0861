"""Checks an `axis` argument."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index


def axis_or_none(axis: Any, ndim: int, function: str) -> int | None:
    if axis is None:
        return None
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be an integer or None, not {axis!r}")
    return normalize_axis_index(operator.index(axis), ndim, f"accy.{function}")


def lines_of(shape: Sequence[int], axis: int | None) -> tuple[int, int, int]:
    """The shape as (outer, length, inner). With no axis, or no axes, it is one line."""
    if axis is None or not shape:
        return 1, math.prod(shape), 1
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
