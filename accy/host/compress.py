"""Selection by a mask."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def compress(x: NDArray[Any], mask: NDArray[Any], axis: int | None) -> NDArray[Any]:
    return np.ascontiguousarray(np.compress(mask, x, axis))


def flatnonzero(mask: NDArray[Any]) -> NDArray[Any]:
    return np.flatnonzero(mask).astype(np.int64, copy=False)
