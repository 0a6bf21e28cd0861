"""The benchmarks' data. It is the same on every run."""

import functools

import numpy as np

MATRICES = [(4096, -1), (-1, 2), (2, -1), (-1, 64), (64, -1)]
SCANNED = [(8, -1), (1, -1), (4096, -1), (-1, 4)]
FEATURES = [3, 16, 64]

# Each gives at least enough lengths for so many rows.
_LENGTHS = {
    **{f"length {n}": lambda _, rows, n=n: np.full(rows // n + 1, n) for n in (1, 2, 32, 1000)},
    "one segment": lambda _, rows: [rows],
    "Zipf": lambda random, rows: random.zipf(2.0, rows // 4 + 1024),  # The mean is about 10.
    "90% empty": lambda random, rows: (
        random.integers(1, 64, rows // 2) * (random.random(rows // 2) < 0.1)
    ),
    "one huge among tiny": lambda random, rows: np.insert(
        random.integers(1, 4, rows // 2), rows // 8, rows // 2
    ),
}
DISTRIBUTIONS = list(_LENGTHS)
_LENGTHS["length 8"] = lambda _, rows: np.full(rows // 8, 8)
_LENGTHS["8 segments"] = lambda _, rows: np.full(8, rows // 8)

_KEYS = {
    "uniform": lambda random, n: random.random(n, np.float32),
    "any bits": lambda random, n: random.integers(2**32, size=n, dtype=np.uint32).view(np.float32),
    "all equal": lambda random, n: np.ones(n, np.float32),
    "four values": lambda random, n: random.integers(4, size=n).astype(np.float32),
    "sorted": lambda random, n: np.arange(n, dtype=np.float32),
    "reversed": lambda random, n: np.arange(n, 0, -1).astype(np.float32),
    # Every digit's run has the same length, a power of two, so the runs meet in the cache's sets.
    "counting bits": lambda random, n: np.arange(n, dtype=np.uint32).view(np.float32),
}
KEY_DISTRIBUTIONS = list(_KEYS)


@functools.lru_cache(2)
def values(length, dtype="float32"):
    """Floats are positive multiples of 2^-24, so their sums are exact in float64."""
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        return random.integers(np.iinfo(dtype).max, size=length, dtype=dtype, endpoint=True)
    uniform = random.random(length, np.float32)
    if dtype == "float16":
        uniform *= min(1, 2**15 / length)  # Or the sum would overflow.
    return uniform.astype(dtype, copy=False)


@functools.lru_cache(2)
def offsets(distribution, rows):
    ends = np.cumsum(_LENGTHS[distribution](np.random.default_rng(1), rows))
    return np.concatenate([[0], ends[ends < rows], [rows]]).astype(np.int32)


def ids_of(offsets, dtype="int32"):
    return np.repeat(np.arange(offsets.size - 1, dtype=dtype), np.diff(offsets))


def keys(distribution, length):
    return _KEYS[distribution](np.random.default_rng(0), length)


def mask(length, kept):
    return np.random.default_rng(1).random(length, np.float32) < kept


def shaped(flat, shape):
    """As many whole lines as `flat` has. One extent of the shape is -1."""
    line = -int(np.prod(shape))
    return flat[: flat.size // line * line].reshape(shape)
