"""CuPy, and the one scan of CUB's that it carries."""

import cupy

VERSION = cupy.__version__
download = cupy.asnumpy


def upload(array, device):
    return cupy.asarray(array)


def cumsum(x, axis):
    # With no axis, CuPy copies x and has CUB scan the copy. With one, it runs its own kernels.
    calls = {"cupy.cumsum": lambda: cupy.cumsum(x, axis if x.ndim > 1 else None)}
    if x.ndim == 1 and x.dtype.name in ("float32", "float64", "int64"):
        calls["cub scan in place"] = _cub_scan(x.copy())
    return calls


def segment_sum(x, offsets):
    return {"cupy.add.reduceat": lambda: cupy.add.reduceat(x, offsets[:-1])}


def segment_sum_by_id(x, segment_ids, num_segments):
    def scatter():
        sums = cupy.zeros(num_segments, x.dtype)
        cupy.add.at(sums, segment_ids, x)
        return sums

    return {"cupy.add.at": scatter}


def transpose(x):
    return {"cupy.ascontiguousarray": lambda: cupy.ascontiguousarray(x.T)}


def sort(x):
    return {"cupy.sort": lambda: cupy.sort(x)}


def argsort(x):
    return {"cupy.argsort": lambda: cupy.argsort(x)}


def compress(mask, x):
    return {"cupy x[mask]": lambda: x[mask]}


def flatnonzero(mask):
    return {"cupy.flatnonzero": lambda: cupy.flatnonzero(mask)}


def _cub_scan(scratch):
    """Only the first call gives the sums of x. Later ones move the same bytes."""
    from cupy.cuda import cub

    return lambda: cub.device_scan(scratch, cub.CUPY_CUB_CUMSUM)
