"""SciPy's sparse matrices."""

import numpy as np
import scipy.sparse

VERSION = scipy.__version__
download = np.asarray


def upload(array, device):
    return array


def segment_sum_by_index(x, offsets, indices, weights=None):
    data = np.ones(indices.size, x.dtype) if weights is None else weights
    matrix = scipy.sparse.csr_array((data, indices, offsets), (offsets.size - 1, len(x)))
    return {"scipy CSR @ x": lambda: matrix @ x}
