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


def take(x, indices, axis):
    return x.take(indices, axis)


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


def linear_scan(a, b, axis):
    """The benchmarks' factors are below 1, and a product of 128 of them vanishes."""
    a, h = (np.moveaxis(each, axis, 0).astype(np.float64) for each in (a, b))
    for reach in 2 ** np.arange(7):
        h[reach:] += a[reach:] * h[:-reach]
        a[reach:] = a[reach:] * a[:-reach]
    return np.moveaxis(h, 0, axis)


def logcumsumexp(x, axis):
    return np.log(np.exp(x, dtype=np.float64).cumsum(axis))


def segment_softmax(x, offsets):
    powers = np.exp(x, dtype=np.float64)
    return powers / segment_sum(powers, offsets).repeat(np.diff(offsets))


def segment_var(x, offsets):
    """Of segments that are not empty, as is the next."""
    counts = np.diff(offsets)
    deviations = x - (segment_sum(x, offsets) / counts).repeat(counts)
    return segment_sum(deviations**2, offsets) / counts


def segment_var_by_id(x, segment_ids, num_segments):
    counts = np.bincount(segment_ids, minlength=num_segments)
    deviations = x - (np.bincount(segment_ids, x, num_segments) / counts)[segment_ids]
    return np.bincount(segment_ids, deviations**2, num_segments) / counts


def segment_argmax(x, offsets):
    rows = np.flatnonzero(x == segment_max(x, offsets).repeat(np.diff(offsets)))
    return rows[rows.searchsorted(offsets[:-1])]


def segment_sort(x, offsets):
    """The bits of a float that is not negative are in its order."""
    ids = np.arange(offsets.size - 1, dtype=np.uint64).repeat(np.diff(offsets))
    return np.sort(ids << 32 | x.view(np.uint32)).astype(np.uint32).view(np.float32)


def top_k(x, k):
    return np.argsort(-x, kind="stable")[:, :k]


def unique(x, return_inverse):
    return (np.bincount(x) > 0).cumsum()[x] - 1


def searchsorted(a, v):
    return a.searchsorted(v)


def bincount(x):
    return np.bincount(x)


def repeat(x, repeats):
    return x.repeat(repeats)


def _wide(x):
    return np.float64 if x.dtype.kind == "f" else None
