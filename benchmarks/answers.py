"""Each operation's right answer, by NumPy. Floats are summed in float64."""

import numpy as np


def cumsum(x, axis):
    return np.cumsum(x, axis, _wide(x))


def segment_sum(x, offsets):
    sums = np.add.reduceat(x, offsets[:-1], dtype=_wide(x))
    sums[offsets[:-1] == offsets[1:]] = 0
    return sums


def segment_max(x, offsets):
    """Of segments that are not empty."""
    return np.maximum.reduceat(x, offsets[:-1])


def segment_sum_by_id(x, segment_ids, num_segments):
    return np.bincount(segment_ids, x, num_segments)


def segment_sum_by_index(x, offsets, indices, weights=1):
    return segment_sum((x[indices].T.astype(_wide(x)) * weights).T, offsets)


def segment_cumsum(x, offsets):
    prefixes = np.insert(cumsum(x, 0), 0, 0)
    return prefixes[1:] - np.repeat(prefixes[offsets[:-1]], np.diff(offsets))


def transpose(x):
    return np.ascontiguousarray(x.T)


def sort(x):
    return np.sort(x)


def argsort(x):
    return np.argsort(x, kind="stable")


def compress(mask, x):
    return np.compress(mask, x, 0)


def flatnonzero(mask):
    return np.flatnonzero(mask)


def _wide(x):
    return np.float64 if x.dtype.kind == "f" else None
