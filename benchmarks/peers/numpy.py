"""NumPy, as it is usually called."""

import numpy as np

from benchmarks import answers, workloads
from benchmarks.programs import ByReduceat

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


def take(x, indices, axis):
    return {"numpy.take": lambda: x.take(indices, axis)}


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


def linear_scan(a, b, axis):
    def by_steps():
        h = b.copy()
        for t in range(1, h.shape[1]):
            h[:, t] += a[:, t] * h[:, t - 1]
        return h

    return {"numpy, a step at a time": by_steps} if axis else {}


def logcumsumexp(x, axis):
    return {"numpy.logaddexp.accumulate": lambda: np.logaddexp.accumulate(x, axis)}


def segment_softmax(x, offsets):
    starts, counts = offsets[:-1], np.diff(offsets)

    def by_reduceat():
        powers = np.exp(x - np.maximum.reduceat(x, starts).repeat(counts))
        return powers / np.add.reduceat(powers, starts).repeat(counts)

    return {"numpy reduceat and repeat": by_reduceat}


def segment_var(x, offsets):
    starts, counts = offsets[:-1], np.diff(offsets)
    sizes = counts.astype(x.dtype)

    def by_reduceat():
        deviations = x - (np.add.reduceat(x, starts) / sizes).repeat(counts)
        return np.add.reduceat(deviations * deviations, starts) / sizes

    return {"numpy reduceat and repeat": by_reduceat}


def segment_var_by_id(x, segment_ids, num_segments):
    return {
        "numpy.bincount thrice": lambda: answers.segment_var_by_id(x, segment_ids, num_segments)
    }


def segment_argmax(x, offsets):
    starts, counts = offsets[:-1], np.diff(offsets)

    def by_reduceat():
        rows = np.flatnonzero(x == np.maximum.reduceat(x, starts).repeat(counts))
        return rows[rows.searchsorted(starts)]

    return {"numpy reduceat and repeat": by_reduceat}


def segment_sort(x, offsets):
    ids = workloads.ids_of(offsets)
    return {"numpy.lexsort given ids": lambda: x[np.lexsort((x, ids))]}


def top_k(x, k):
    def by_partition():
        best = np.argpartition(x, -k)[:, -k:]
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(x, best, 1)), 1)

    return {"numpy.argpartition": by_partition}


def searchsorted(a, v):
    return {"numpy.searchsorted": lambda: a.searchsorted(v)}


def unique(x, return_inverse):
    return {"numpy.unique": lambda: np.unique(x, return_inverse=True)[1]}


def bincount(x):
    return {"numpy.bincount": lambda: np.bincount(x)}


def repeat(x, repeats):
    return {"numpy.repeat": lambda: x.repeat(repeats)}


def program(lines):
    return "NumPy", lines.using(np, ByReduceat)
