"""Random tables, and answers for them that are worked out a column of a segment at a time."""

from typing import NamedTuple

import numpy as np

import accy


class Table(NamedTuple):
    x: np.ndarray
    ids: np.ndarray  # -1 for a row in no segment.
    segments: int
    mask: np.ndarray

    def groups(self, form, device):
        if form == "offsets":
            return {"offsets": np.searchsorted(self.ids, np.arange(self.segments + 1))}
        by_ids = {"segment_ids": self.ids, "num_segments": self.segments, "mode": "drop"}
        return by_ids if form == "ids" else {"offsets": accy.segments(**by_ids, device=device)}

    def reduced(self, reduce, empty, is_kept=True):
        """`reduce` takes the elements of one column that a segment keeps, and their rows."""
        x, is_kept = self._columns(self.x), self._columns(np.broadcast_to(is_kept, self.x.shape))
        rows = [
            [np.flatnonzero((self.ids == segment) & own) for own in is_kept.T]
            for segment in range(self.segments)
        ]
        y = [[reduce(x[r, c], r) if r.size else empty for c, r in enumerate(own)] for own in rows]
        return np.reshape(y, (self.segments, *self.x.shape[1:], *np.shape(empty)))

    def windowed(self, reduce, empty, window, is_kept=True):
        x, is_kept = self._columns(self.x), self._columns(np.broadcast_to(is_kept, self.x.shape))
        y = np.full(x.shape, empty)
        for segment in range(self.segments):
            rows = np.flatnonzero(self.ids == segment)
            for (k, column), _ in np.ndenumerate(x[rows]):
                own = rows[max(k + 1 - window, 0) : k + 1]
                if (own := own[is_kept[own, column]]).size:
                    y[rows[k], column] = reduce(x[own, column])
        return y.reshape(self.x.shape)

    def _columns(self, array):
        return array.reshape(len(self.ids), int(np.prod(self.x.shape[1:])))


def table(form, dtype="float32", shape=(300,), seed=0):
    """It has empty segments, one that holds half the rows, ties, and gaps if the dtype can."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    ids = np.where(random.random(shape[0]) < 0.5, 3, random.integers(1, 40, shape[0]))
    if form == "offsets":
        ids.sort()
    else:
        ids[random.random(shape[0]) < 0.05] = -1
    x = random.integers(0 if dtype.kind in "bu" else -20, 20, shape).astype(dtype)
    if dtype.kind in "fcmM":
        x[random.random(shape) < 0.1] = "NaT" if dtype.kind in "mM" else np.nan
    return Table(x, ids, 42, random.random(shape) < 0.7)


def assert_close(result, expected, dtype, tolerance=1e-5):
    result = accy.to_numpy(result)
    assert (result.dtype, result.shape) == (np.dtype(dtype), np.shape(expected))
    if result.dtype.kind in "fc":
        np.testing.assert_allclose(result, expected, tolerance, tolerance)
    else:
        np.testing.assert_array_equal(result, expected)
