"""NumPy, as it is usually called."""

import numpy as np

VERSION = np.__version__
download = np.asarray


def upload(array, device):
    return array


def cumsum(x, axis):
    return {"numpy.cumsum": lambda: np.cumsum(x, axis)}


def segment_sum(x, offsets):
    return {"numpy.add.reduceat": lambda: np.add.reduceat(x, offsets[:-1])}


def segment_sum_by_id(x, segment_ids, num_segments):
    return {"numpy.bincount": lambda: np.bincount(segment_ids, x, num_segments)}


def segment_sum_by_index(x, offsets, indices, weights=None):
    def by_take():
        rows = x.take(indices, 0)
        return np.add.reduceat(rows if weights is None else (rows.T * weights).T, offsets[:-1])

    return {"numpy.take and reduceat": by_take}


def segment_cumsum(x, offsets):
    def by_difference():
        prefixes = np.cumsum(x)
        starts = offsets[:-1]
        return prefixes - np.repeat(prefixes[starts] - x[starts], np.diff(offsets))

    return {"numpy.cumsum less its bases": by_difference}


def transpose(x):
    return {"numpy.ascontiguousarray": lambda: np.ascontiguousarray(x.T)}


def sort(x):
    return {
        "numpy.sort stable": lambda: np.sort(x, kind="stable"),
        "numpy.sort": lambda: np.sort(x),
    }


def argsort(x):
    return {
        "numpy.argsort stable": lambda: np.argsort(x, kind="stable"),
        "numpy.argsort": lambda: np.argsort(x),
    }


def compress(mask, x):
    return {"numpy x[mask]": lambda: x[mask], "numpy.compress": lambda: np.compress(mask, x)}


def flatnonzero(mask):
    return {"numpy.flatnonzero": lambda: np.flatnonzero(mask)}
