"""Prefix scans."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.host.accumulation import UFUNCS, accumulate, accumulator, identity

# A block of so many elements is scanned at once, which keeps its wide copy in the CPU's cache.
_BLOCK = 2**16
_SHORTEST = 128  # The rows in a block of a wide array, as NumPy pays for each line that it starts.


def scan(
    operator: str,
    lines: tuple[int, int, int],
    shape: tuple[int, ...],
    result: np.dtype[Any],
    exclusive: bool,
    reverse: bool,
    initial: bool,
    x: NDArray[Any],
) -> NDArray[Any]:
    """Along the middle axis of x as `lines`."""
    outer, length, inner = lines
    y = np.empty(shape, result)
    step = -1 if reverse else 1
    source = x.reshape(lines)[:, ::step]
    target = y.reshape(outer, length + initial, inner)[:, ::step]
    if exclusive or initial:
        target[:, :1] = identity(operator, result)
        source, target = source if initial else source[:, :-1], target[:, 1:]
    if source.size:
        with np.errstate(all="ignore"):  # A GPU gives inf and NaN in silence too.
            _scan_blocks(operator, source, target)
    return y


def _scan_blocks(operator: str, source: NDArray[Any], target: NDArray[Any]) -> None:
    outer, length, inner = source.shape
    height = min(length, max(_BLOCK // inner, _SHORTEST))
    width = min(inner, _BLOCK // height)
    depth = _BLOCK // (height * width)
    wide = accumulator(operator, target.dtype)
    for line, column in product(range(0, outer, depth), range(0, inner, width)):
        base = None
        for row in range(0, length, height):
            block = np.s_[line : line + depth, row : row + height, column : column + width]
            prefixes = source[block].astype(target.dtype, copy=False).astype(wide)
            # A product starts from the base, as a block's own may overflow where no prefix does.
            if base is not None and operator != "sum":
                prefixes[:, :1] = UFUNCS[operator](base, prefixes[:, :1])
            accumulate(operator, prefixes, target.dtype)
            if base is not None and operator == "sum":
                prefixes += base
            target[block] = prefixes
            base = prefixes[:, -1:]
