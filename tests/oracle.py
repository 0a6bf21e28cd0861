"""The right answers: NumPy, in a wider float, a slice at a time."""

from itertools import pairwise

import numpy as np

import accy

UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def identity(operator, dtype):
    if operator in ("sum", "prod"):
        return UFUNCS[operator].identity
    if dtype.kind in "iu":
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        ends = (False, True) if dtype.kind == "b" else (-np.inf, np.inf)
    return ends[operator == "min"]


def assert_scan(result, operator, x, axis=None, dtype=None, **flags):
    if axis is None or x.ndim == 0:
        x, axis = x.reshape(-1), 0
    dtype = UFUNCS[operator].accumulate(x.reshape(-1)[:0], dtype=dtype).dtype

    def scanned(values):
        lines = _scan(operator, np.moveaxis(values, axis, 0), **flags)
        return np.moveaxis(lines, 0, axis)

    _assert_close(result, operator, x.astype(dtype), scanned)


def assert_reduction(result, operator, x, offsets, dtype=None, fill=None):
    reduce = getattr(np, operator)
    dtype = np.dtype(dtype or reduce(np.ones(1, x.dtype)).dtype)
    if fill is None:
        fill = np.nan if operator == "mean" else identity(operator, dtype)

    def reduced(values):
        y = np.full((len(offsets) - 1, *x.shape[1:]), fill, values.dtype)
        for segment, rows in enumerate(_slices(offsets, len(x))):
            if rows.stop > rows.start:
                y[segment] = reduce(values[rows], axis=0)
        return y

    _assert_close(result, operator, x.astype(dtype), reduced)


def assert_segment_scan(result, x, offsets, dtype=None, **flags):
    def scanned(values):
        y = np.zeros_like(values)
        for rows in _slices(offsets, len(x)):
            y[rows] = _scan("sum", values[rows], **flags)
        return y

    _assert_close(result, "sum", x.astype(dtype or x[:0].sum().dtype), scanned)


def _slices(offsets, rows):
    return [slice(*ends) for ends in pairwise(min(max(int(o), 0), rows) for o in offsets)]


def _scan(operator, lines, exclusive=False, reverse=False, include_initial=False):
    step = -1 if reverse else 1
    if operator == "sum" and lines.dtype.char in "gG" and len(lines) > 2**16:
        # Even in long double, so many additions in a row may err by more than accy may.
        half = len(lines) // 2
        early, late = (_scan("sum", part) for part in np.split(lines[::step], [half]))
        prefixes = np.concatenate([early, late + early[-1]])
    else:
        prefixes = UFUNCS[operator].accumulate(lines[::step], dtype=lines.dtype)
    if exclusive or include_initial:
        first = np.full((1, *lines.shape[1:]), identity(operator, lines.dtype), lines.dtype)
        prefixes = np.concatenate([first, prefixes])[: len(lines) + include_initial]
    return prefixes[::step]


def _assert_close(result, operator, x, answer):
    """Exact, but for floats that round: those within the promise, relative to their magnitudes."""
    result = accy.to_numpy(result)
    assert result.dtype == x.dtype
    if x.dtype.kind not in "fc" or operator in ("min", "max"):
        np.testing.assert_array_equal(result, answer(x), strict=True)
        return
    bits = np.finfo(x.dtype).bits
    wide = x.astype(np.promote_types(x.dtype, np.longdouble if bits == 64 else np.float64))
    exact = answer(wide)
    assert result.shape == exact.shape
    allowed = (1e-13 if bits == 64 else 1e-5) * np.abs(answer(np.abs(wide)))
    with np.errstate(all="ignore"):
        if bits == 16:  # Worked out in float32, and rounded once.
            low, high = ((exact + sign * allowed).astype(np.float16) for sign in (-1, 1))
            right = (low <= result) & (result <= high)
        else:
            right = np.abs(result - exact) <= allowed
    wrong = ~(right | (result == exact) | (np.isnan(result) & np.isnan(exact)))
    at = np.flatnonzero(wrong)[:5]
    assert not wrong.any(), f"{wrong.sum()} wrong, at {at}: {result.flat[at]} for {exact.flat[at]}"
