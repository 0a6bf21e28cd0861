"""The dtype that the host sums in."""

from typing import Any

import numpy as np


def accumulator(result: np.dtype[Any]) -> np.dtype[Any]:
    """At least float64 for floats, whose sums would otherwise drift past the promised accuracy."""
    return np.promote_types(result, np.float64) if result.kind in "fc" else result
