"""Calls of every family at any size, on whole numbers, so that every right answer is exact."""

import numpy as np

import accy


def scan(x, place, random):
    return accy.cumsum(place(x)), x.cumsum(dtype=float)


def scan_in_place(x, place, random):
    placed = place(x.copy())
    return accy.cumsum(placed, out=placed), x.cumsum(dtype=float)


def by_offsets(x, place, random):
    ids = np.sort(random.integers(0, x.size // 9 + 1, x.size))
    offsets = np.append(0, np.bincount(ids).cumsum())
    return accy.segment_sum(place(x), place(offsets)), np.bincount(ids, x)


def by_ids(x, place, random):
    ids = random.integers(0, 200, x.size)
    result = accy.segment_sum(place(x), segment_ids=place(ids), num_segments=200)
    return result, np.bincount(ids, x, 200)


def down_columns(x, place, random):
    matrix = x[: x.size // 12 * 12].reshape(-1, 12)
    return accy.cumsum(place(matrix), 0), matrix.cumsum(0, float)


def transpose(x, place, random):
    matrix = x[: x.size // 7 * 7].reshape(-1, 7)
    return accy.transpose(place(matrix)), matrix.T


def argsort(x, place, random):
    return accy.argsort(place(x.astype("int8"))), x.argsort(stable=True)


def compress(x, place, random):
    return accy.compress(place(x > 0), place(x)), x[x > 0]


def new_function(x, place, random):
    """No two have the same kernel."""
    mask, whole = int(random.integers(2**31)), x.astype("int32")
    return accy.fuse(lambda x, n: (x ^ mask) + n)(place(whole), 3), (whole ^ mask) + 3


CALLS = [scan, scan_in_place, by_offsets, by_ids, down_columns, transpose, argsort, compress]


def check(call, device, size, seed):
    random = np.random.default_rng(seed)
    x = random.integers(-3, 4, size).astype("float32")
    result, expected = call(x, lambda array: accy.asarray(array, device), random)
    np.testing.assert_array_equal(accy.to_numpy(result), expected, f"{call.__name__} of {size}")
