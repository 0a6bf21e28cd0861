"""Strided and overlapping views are read where they lie, and give a clean copy's bits."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import accy
from accy.expressions.access import NamedArray
from accy.primitives.views import as_view
from tests.contract.checks import assert_same, some
from tests.support import sample

pytestmark = pytest.mark.usefixtures("default_compiler")

WHOLE = sample((2**14, 80), "float32")
ROWS = 2**13
VIEWS = {
    "columns": WHOLE[:ROWS, 3:43],
    "stepped and reversed": WHOLE[::-2, ::2],
    "broadcast": np.broadcast_to(WHOLE[0, :40], (ROWS, 40)),
    "Fortran": np.asfortranarray(WHOLE[:ROWS, :40]),
    "windows": sliding_window_view(WHOLE.ravel()[: ROWS + 39], 40),
}
OFFSETS, INDICES = np.arange(0, ROWS + 1, 64), np.arange(ROWS)[::-1].copy()
CALLS = {
    "sum": accy.sum,
    "lines": lambda x: accy.sum(x, 1),
    "scan": lambda x: accy.cumsum(x, 0),
    "gathered": lambda x: accy.segment_sum(x, OFFSETS, indices=INDICES),
    "map": accy.fuse(lambda x: x * 3),
}
PAIRS = [(view, call) for view in VIEWS for call in CALLS]


def with_its_peak(call, x):
    """The result, and the most bytes that it took besides."""
    call(x)
    tracemalloc.start()
    result = call(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak - result.nbytes


@pytest.mark.parametrize("pair", some(PAIRS[::3], PAIRS[1::3] + PAIRS[2::3]), ids="-".join)
def test_a_view_is_not_copied(pair):
    view, call = pair
    x = VIEWS[view]
    result, extra = with_its_peak(CALLS[call], x)
    assert_same(result, CALLS[call](np.ascontiguousarray(x)))
    assert extra < x.nbytes / 10


def test_a_wide_transpose_is_copied_by_a_kernel():
    x = WHOLE.reshape(128, 5, -1).transpose(2, 1, 0)
    assert_same(accy.cumsum(x, 2), accy.cumsum(np.ascontiguousarray(x), 2))


def test_one_call_takes_views_of_different_strides_in_turn():
    for x in (*VIEWS.values(), VIEWS["columns"].copy(), *VIEWS.values()):
        assert_same(accy.max(x, 1), x.max(1))


def test_out_may_overlap_a_view():
    whole = WHOLE.copy()
    x, out = whole[::-2], whole[:ROWS]
    expected = accy.cumsum(x.copy(), 0)
    assert_same(accy.cumsum(x, 0, out=out), expected)


def test_the_strides_of_random_views_reach_their_own_elements():
    random, found = np.random.default_rng(0), 0
    for _ in range(500):
        x = np.arange(4 * 6 * 12).reshape(4, 6, 12)
        x = x[tuple(slice(random.integers(2), None, random.choice([1, 1, 2, -1])) for _ in "xyz")]
        x = x.transpose(random.permutation(3))
        first = random.choice([n for n in range(1, x.size + 1) if x.size % n == 0])
        sizes = {"a": int(first), "b": x.size // int(first)}
        if view := as_view(NamedArray("x", "int64", ("a", "b")), x, sizes):
            operand, scalars = view
            at, found = np.array(x.flat[0]), found + 1
            for extent, distance, sign in (e for parts in operand.strides for e in parts[::-1]):
                step = sign * (scalars[distance] if distance else 1)
                at = at[..., None] + step * np.arange(scalars[extent])
            assert_same(at.ravel(), x.ravel())
    assert found > 200
