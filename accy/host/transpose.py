"""Transposes."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray


def transpose(x: NDArray[Any], axes: Sequence[int]) -> NDArray[Any]:
    return x.transpose(axes).copy(order="C")
