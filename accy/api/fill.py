"""What an empty segment gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.api.dtypes import NUMBERS, Dtype, part_of, spoils_identity
from accy.host.accumulation import identity
from accy.ops.arithmetic import Arithmetic


def accept_fill(fill: Any, operator: str, result: Dtype) -> NDArray[Any] | None:
    """The fill in the result's dtype, or None for the operator's identity."""
    if fill is None:
        nan = complex(np.nan, np.nan) if result.kind == "c" else np.nan
        return np.array(nan, result) if operator == "mean" else None
    huge = type(fill) is int and not -(2**63) <= fill < 2**64  # NumPy would make it an object.
    given = np.asarray(fill, np.longdouble if huge else None)
    if given.ndim or given.dtype.kind not in NUMBERS:
        raise TypeError(f"fill must be one number, not {fill!r}")
    with np.errstate(all="ignore"):
        cast = (given if result.kind == "c" else given.real).astype(result)
    rounds = result.kind == "c" or (result.kind == "f" and given.dtype.kind != "c")
    if not (np.isfinite(cast) == np.isfinite(given) if rounds else cast.item() == given.item()):
        raise ValueError(f"fill is {fill!r}, which {result} cannot hold; use a dtype that can")
    return cast


def fill_for_out(fill: Any, operator: str, result: Dtype, out: Dtype) -> Any:
    """The fill, once it is known to survive the cast from `result` to `out`."""
    if fill is not None:
        accept_fill(fill, operator, out)
        wanted = np.asarray(fill).item()
    elif spoils_identity(operator, result, out):
        wanted = fill = identity(operator, out)
    else:
        return None
    with np.errstate(over="ignore"):
        if out.kind in "biu" and np.array(wanted.real).astype(result).item() != wanted:
            raise ValueError(
                f"an empty segment would give {fill} in out, but {result}, which the work is done "
                f"in, cannot hold that; pass a fill= that both hold, or make out {result}"
            )
    return fill


def as_words(fill: NDArray[Any] | None) -> tuple[int, ...]:
    """As finish.comp takes it: two words for each of two parts."""
    if fill is None:
        return ()
    parts = [fill.real, fill.imag] if fill.dtype.kind == "c" else [fill, fill]
    partial = Arithmetic.of("min", part_of(fill.dtype)).partial
    words = np.zeros((2, 2), np.uint32)
    words[:] = np.array(parts).astype(partial).view(np.uint32).reshape(2, -1)
    return tuple(words.ravel().tolist())
