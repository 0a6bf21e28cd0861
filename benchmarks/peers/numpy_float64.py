"""NumPy's sums at the accuracy of the host back end."""

import numpy as np

from benchmarks.peers.numpy import VERSION, download, upload  # noqa: F401


def cumsum(x, axis):
    calls = {"numpy.cumsum in float64": lambda: np.cumsum(x, axis, np.float64)}
    return calls if x.dtype.kind == "f" else {}


def segment_sum(x, offsets):
    calls = {"numpy.add.reduceat in float64": lambda: np.add.reduceat(x, offsets[:-1], 0, "f8")}
    return calls if x.dtype.kind == "f" else {}
