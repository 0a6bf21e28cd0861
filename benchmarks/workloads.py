"""The benchmarks' data, and the check of a result before it is timed."""

import numpy as np

MATRICES = [(4096, -1), (-1, 2), (2, -1), (-1, 64), (64, -1)]
SCANNED = [(1, -1), (8, -1), (4096, -1), (-1, 4)]
FEATURES = [3, 16, 128]

# Each gives at least enough lengths for so many rows.
_LENGTHS = {
    **{f"length {n}": lambda _, rows, n=n: np.full(rows // n + 1, n) for n in (1, 2, 32, 1000)},
    "one segment": lambda _, rows: [rows],
    "Zipf": lambda random, rows: random.zipf(2.0, rows // 2),  # Most are 1; the mean is about 10.
    "90% empty": lambda random, rows: (
        random.integers(1, 64, rows // 2) * (random.random(rows // 2) < 0.1)
    ),
    "one huge among tiny": lambda random, rows: np.insert(
        random.integers(1, 4, rows // 2), rows // 8, rows // 2
    ),
}
DISTRIBUTIONS = list(_LENGTHS)


def values(rows):
    return np.random.default_rng(0).random(rows, np.float32)


def offsets(distribution, rows):
    ends = np.cumsum(_LENGTHS[distribution](np.random.default_rng(1), rows))
    return np.concatenate([[0], ends[ends < rows], [rows]]).astype(np.int32)


def with_features(flat, features):
    return flat[: flat.size // features * features].reshape(-1, features)


def elements_moved(x, offsets):
    """By a segment sum: the rows, the offsets and the results. A copy of half as many does too."""
    return x.size + offsets.size + (offsets.size - 1) * (x.size // len(x))


def check_cumsum(result, x, axis=None):
    np.testing.assert_allclose(result, np.cumsum(x, axis, np.float64), rtol=1e-5)


def check_segment_sum(result, x, offsets):
    expected = np.add.reduceat(x, offsets[:-1], dtype=np.float64)
    expected[offsets[:-1] == offsets[1:]] = 0
    np.testing.assert_allclose(result, expected, rtol=1e-5)
