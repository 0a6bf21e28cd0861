"""The benchmarks' data, and the check of a result before it is timed."""

import numpy as np

DISTRIBUTIONS = ["segments of 32", "Zipf lengths", "one segment"]
MATRICES = [(4096, -1), (-1, 2), (2, -1), (-1, 64), (64, -1)]


def values(rows):
    return np.random.default_rng(0).random(rows, np.float32)


def offsets(distribution, rows):
    """int32 offsets. Zipf lengths have the exponent 2: most are 1, and the mean is about 10."""
    if distribution == "Zipf lengths":
        ends = np.cumsum(np.random.default_rng(1).zipf(2.0, rows // 2))
    else:
        ends = np.arange(32, rows, 32) if distribution == "segments of 32" else np.zeros(0)
    return np.concatenate([[0], ends[ends < rows], [rows]]).astype(np.int32)


def check_cumsum(result, x):
    np.testing.assert_allclose(result, np.cumsum(x, dtype=np.float64), rtol=1e-5)


def check_segment_sum(result, x, offsets):
    expected = np.add.reduceat(x.astype(np.float64), offsets[:-1])  # No segment here is empty.
    np.testing.assert_allclose(result, expected, rtol=1e-5)
