"""Checks an `axis` argument."""

import operator
from typing import Any

from numpy.lib.array_utils import normalize_axis_index


def axis_or_none(axis: Any, ndim: int, function: str) -> int | None:
    if axis is None:
        return None
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be an integer or None, not {axis!r}")
    return normalize_axis_index(operator.index(axis), ndim, f"accy.{function}")
