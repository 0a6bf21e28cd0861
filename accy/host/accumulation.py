"""The operators, and the dtypes that the host applies them in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "mean": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}

# The most float64 that are added one after another.
_RUN = 512


def accumulator(operator: str, result: np.dtype[Any]) -> np.dtype[Any]:
    """At least float64 for floats, whose sums would otherwise drift past the promised accuracy."""
    rounds = result.kind in "fc" and operator not in ("min", "max")
    return np.promote_types(result, np.float64) if rounds else result


def identity(operator: str, dtype: np.dtype[Any]) -> Any:
    if operator not in ("min", "max"):
        return int(operator == "prod")
    if dtype.kind == "b":
        return operator == "min"
    if dtype.kind == "f":
        return np.inf if operator == "min" else -np.inf
    return np.iinfo(dtype).max if operator == "min" else np.iinfo(dtype).min


def accumulate(operator: str, lines: NDArray[Any], result: np.dtype[Any]) -> None:
    """Scans along the last axis but one, in place."""
    length = lines.shape[-2]
    # Only a sum that has no wider dtype to be taken in needs care.
    if length <= _RUN or operator != "sum" or result.kind not in "fc" or result != lines.dtype:
        UFUNCS[operator].accumulate(lines, axis=-2, dtype=lines.dtype, out=lines)
        return
    whole = length - length % _RUN
    runs = lines[..., :whole, :].reshape(*lines.shape[:-2], whole // _RUN, _RUN, lines.shape[-1])
    rest = lines[..., whole:, :]
    accumulate(operator, runs, result)
    accumulate(operator, rest, result)
    bases = runs[..., -1, :].copy()
    accumulate(operator, bases, result)
    runs[..., 1:, :, :] += bases[..., :-1, None, :]
    rest += bases[..., -1:, :]
