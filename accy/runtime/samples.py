"""Data to judge candidate schedules on."""

import numpy as np

from accy.expressions.dtypes import Dtype
from accy.runtime.arrays import HostArray
from accy.statistics.statistic import Samples


def sample(kind: Samples, shape: tuple[int, ...], dtype: Dtype, result: Dtype) -> HostArray:
    """Values on which a fault shows, and whose result does not depend on the order of combining."""
    random = np.random.default_rng(0)
    if dtype.kind in "iu" and result.kind in "iu":
        limits = np.iinfo(dtype.name)
        values = np.asarray(random.integers(limits.min, limits.max, shape, dtype, endpoint=True))
        return np.asarray(values | 1) if kind == "factors" else values  # Even ones soon give 0.
    if kind == "any" and dtype.kind == "f":
        return np.asarray(100 * random.random(shape, np.float32)).astype(dtype)
    signed = dtype.kind not in "bu" and result.kind != "u"
    if kind == "factors":
        choices = [-1, 1] if signed else [1]
    else:
        choices = [-3, -2, -1, 1, 2, 3] if signed else [0, 1]
    table = np.multiply(choices, 1 + 2j if dtype.kind == "c" else 1).astype(dtype)
    return np.asarray(table[random.integers(table.size, size=shape, dtype=np.uint8)])


def workloads(offsets: HostArray, rows: int) -> list[HostArray]:
    """A tuning key cannot see lengths, so a winner must suit Zipf's and one huge segment too."""
    last = min(rows, np.iinfo(offsets.dtype).max)
    zipf = np.append(0.0, np.random.default_rng(0).zipf(2, offsets.size - 1).cumsum())
    huge = np.arange(offsets.size) >= offsets.size / 2
    skewed = [(ends / max(ends[-1], 1) * last).astype(offsets.dtype) for ends in (zipf, huge)]
    # A scan by decreasing offsets has no right answer.
    return [np.maximum.accumulate(offsets.clip(0, last)), *skewed]
