"""Calls that work in chunks, with their answers in plain NumPy."""

import numpy as np
import pytest

from accy.cli.examples import AFFINE
from accy.operations.declaration import OPERATIONS
from tests.support import factors, offsets_of, sample

random = np.random.default_rng(0)
# One segment spans many chunks, and one run of empty segments is longer than a chunk.
OFFSETS = offsets_of([0, 0, 3, 400, *[0] * 150, *random.integers(0, 9, 40), 64, 64, 0])
ROWS = int(OFFSETS[-1])
X, WIDE = sample(ROWS, "float32"), sample((3, ROWS, 2), "float32")
SIGNS = tuple(random.choice(np.int32([-1, 1]), (2, ROWS)))
BY_IDS = {"segment_ids": random.integers(-1, 152, ROWS), "num_segments": 150, "mode": "drop"}
CLIPPED = {"offsets": np.array([90, 100, 100, 333, 500]), "mode": "clip"}
GATHER = {"offsets": OFFSETS, "indices": random.integers(-20, 20, ROWS), "weights": X}

CASES = {
    "cumsum": {"x": X},
    "cumsum along a middle axis": {"x": WIDE, "axis": 1, "exclusive": True, "reverse": True},
    "cumsum across wide rows": {"x": WIDE, "axis": 0},
    "cumsum flattened": {"x": sample((40, 9), "int8").T},
    "cumsum complex": {"x": sample(ROWS, "complex64")},
    "cumprod": {"x": factors(ROWS, "float32")},
    "cumprod complex": {"x": np.exp(1j * X), "reverse": True},
    "cummax": {"x": sample(ROWS, "float16"), "exclusive": True},
    "cummin": {"x": sample(ROWS, "uint64")},
    "cumulative_sum": {"x": WIDE, "axis": 1, "include_initial": True},
    "cumulative_prod": {"x": factors(ROWS, "int32"), "include_initial": True},
    "scan": {"operator": AFFINE, "x": SIGNS, "reverse": True},
    "logcumsumexp": {"x": 1000 * X},
    "linear_scan": {"a": WIDE[0], "b": WIDE[1], "axis": 0},
    "segment_cumsum": {"x": X, "offsets": OFFSETS},
    "segment_cumsum clipped": {"x": WIDE, "axis": 1, "reverse": True, **CLIPPED},
    "segment_scan": {"operator": AFFINE, "x": SIGNS, "offsets": OFFSETS, "reverse": True},
    "segment_sum": {"x": X, "offsets": OFFSETS},
    "segment_sum by ids": {"x": WIDE, "axis": 1, **BY_IDS},
    "segment_sum gathered": {"x": sample((20, 3), "float32"), **GATHER},
    "segment_sum gathered from many": {"x": X, **GATHER},
    "segment_sum by heads": {"x": WIDE, "axis": 1, "weights": WIDE[..., 0].T, **CLIPPED},
    "segment_prod": {"x": factors(ROWS, "float64"), **BY_IDS},
    "segment_mean": {"x": sample(ROWS, "complex64"), "offsets": OFFSETS, "fill": 7},
    "segment_mean by ids": {"x": sample(ROWS, "complex64"), **BY_IDS, "fill": 7},
    "segment_min": {"x": sample(ROWS, "int16"), **CLIPPED},
    "segment_max": {"x": X, **BY_IDS, "fill": -5},
    "segment_logsumexp": {"x": 1000 * X, "offsets": OFFSETS},
    "segment_var": {"x": X + 100, "offsets": OFFSETS},
    "segment_var by ids": {"x": X.astype(float), **BY_IDS},
    "segment_argmax": {"x": X.round(1), "offsets": OFFSETS},
    "segment_argmin": {"x": X.round(1), **BY_IDS},
    "segment_reduce": {"operator": AFFINE, "x": SIGNS, "offsets": OFFSETS},
    "segment_reduce by ids": {"operator": AFFINE, "x": SIGNS, **BY_IDS},
    "bincount": {"x": random.integers(0, 200, ROWS), "weights": X},
}


def cases(*quick):
    """Each kernel takes time to compile, so the quick form gives GPUs only those that are named."""
    assert {*quick} <= CASES.keys()
    return [
        pytest.param(
            name.split()[0], given, id=name, marks=() if name in quick else pytest.mark.full
        )
        for name, given in CASES.items()
    ]


def call(module, name, given, **options):
    first = [given[each] for each in ("operator", "x") if each in given]
    others = {key: each for key, each in given.items() if key not in ("operator", "x")}
    return getattr(module, name)(*first, **others, **options)


def assert_right(result, name, given):
    def widened(value):
        is_inexact = isinstance(value, np.ndarray) and value.dtype.kind in "fc"
        return value.astype(np.result_type(value, np.float64)) if is_inexact else value

    answer = OPERATIONS[name].answer(**{key: widened(each) for key, each in given.items()})
    narrow = OPERATIONS[name].answer(**given)
    fields = (each if type(each) is tuple else [each] for each in (result, answer, narrow))
    for ours, right, like in zip(*fields, strict=True):
        assert (ours.shape, ours.dtype) == (like.shape, like.dtype)
        if ours.dtype.kind in "fc":
            np.testing.assert_allclose(ours, right, rtol=2e-6, atol=2e-6)
        else:
            np.testing.assert_array_equal(ours, right)
