"""Special values, and the right answers for them where NumPy has more than one."""

import math

import numpy as np


def special_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        least, normal = limits.smallest_subnormal, limits.smallest_normal
        tiny = [0, least, 3 * least, normal / 1024, normal - least, normal, normal + least]
        ordinary = [0.1, 0.5, 1, 1 + limits.eps, 2, 2.5, 3, 41, 127, 1000]
        positive = np.array([*tiny, *ordinary, limits.max, np.inf], dtype)
        return np.concatenate([positive, -positive, np.array([np.nan], dtype)])
    least, most, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
    wanted = {least, least + 1, -7, -2, -1, 0, 1, 2, 3, 7, bits - 1, bits, bits + 1, 32, 64}
    wanted |= {2**31, 2**32 - 1, 2**32, 2**53 + 1, most // 2, most // 2 + 1, most - 1, most}
    return np.array(sorted(each for each in wanted if least <= each <= most), dtype)


@np.errstate(all="ignore")
def around_integer_limits(dtype):
    """Floats on and beside the limits of each integer dtype, with the special ones."""
    powers = (2.0 ** np.array([7, 8, 15, 16, 31, 32, 63, 64, 65, 100])).astype(dtype)
    beside = np.nextafter(powers, 0), np.nextafter(powers, np.inf), powers - 1, powers + 0.5
    positive = np.concatenate([powers, *beside, powers * 1.37])
    return np.concatenate([positive, -positive, special_values(dtype), -np.full(1, np.nan, dtype)])


@np.errstate(all="ignore")
def cast(x, dtype):
    """`x.astype(dtype)`, by the manual's rule for floats, worked out in Python's integers."""
    if not isinstance(x, np.ndarray) or x.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype if np.dtype(dtype).itemsize >= 4 else "int32")

    def whole(number):
        return 0 if math.isnan(number) else int(min(max(number, limits.min), limits.max))

    return np.array([*map(whole, x.ravel().tolist())], limits.dtype).astype(dtype).reshape(x.shape)


def extreme(ufunc, x, y):
    """`numpy.minimum` or `numpy.maximum`, with -0 below 0. A traced value is left to accy."""
    result = ufunc(x, y)
    if not isinstance(result, np.ndarray | np.generic) or result.dtype.kind != "f":
        return result
    x, y = (np.asarray(each, result.dtype) for each in (x, y))
    takes_x = np.signbit(x) == (ufunc is np.minimum)
    return np.where(x == y, np.where(takes_x, x, y), result)
