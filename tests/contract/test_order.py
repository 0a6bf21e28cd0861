"""Sorts of lines and segments, top_k, unique and searchsorted, against NumPy."""

from itertools import pairwise

import numpy as np
import pytest

import accy
from accy.operations.inspection import dry_run
from tests.contract.checks import assert_same, some, watch
from tests.forms import covering
from tests.properties import given, st
from tests.support import REAL_DTYPES, every_schedule, offsets_of, sample

NAN, INF = np.nan, np.inf
DTYPES = some(["float32", "int64"], sorted({*REAL_DTYPES} - {"float32", "int64"}))


def keys(shape, dtype, seed=0):
    """With many ties, and of floats, with both zeros, infinities and NaNs."""
    pool = sample(max(np.prod(shape) // 3, 9), dtype, seed)
    if pool.dtype.kind == "f":
        pool[:6] = NAN, -NAN, INF, -INF, 0.0, -0.0
    random = np.random.default_rng(seed)
    common = random.random(shape) < 0.1
    return pool[random.integers(0, np.where(common, 9, pool.size))]


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def assert_same_bits(result, expected):
    assert_same(result, expected)
    assert accy.to_numpy(result).tobytes() == expected.tobytes()


def assert_sorts(x, axis, descending, **options):
    order = stable_order(x, axis, descending)
    assert_same(accy.argsort(x, axis, descending=descending, **options), order)
    values = accy.sort(x, axis, descending=descending, **options)
    assert_same_bits(values, np.take_along_axis(x, order, axis))


def order_in_segments(x, offsets, descending=False):
    order = np.zeros(x.shape, np.int64)
    for begin, end in pairwise(offsets):
        order[begin:end] = begin + stable_order(x[begin:end], 0, descending)
    return order


@pytest.mark.parametrize(("dtype", "descending"), covering(["float32", "int64"], [False, True]))
def test_rows_of_any_length(device, dtype, descending):
    for shape in [(700, 1), (900, 8), (333, 17), (5, 1000), (3, 9001)]:
        assert_sorts(keys(shape, dtype), -1, descending, device=device)


@pytest.mark.full
@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_rows_of_every_dtype(device, dtype):
    for shape in [(301, 7), (3, 7001)]:
        assert_sorts(keys(shape, dtype), -1, False, device=device)


def test_every_axis(device):
    x = keys((5, 40, 3), "float32")
    for axis in range(3):
        assert_sorts(x, axis, False, device=device)
    for shape in [(0, 4), (4, 0), (2, 0, 3)]:
        assert_sorts(np.zeros(shape, np.float32), 1, False, device=device)


@pytest.mark.parametrize("device", ["cpu", "vulkan", "emulator", "cuda"], indirect=True)
def test_every_schedule_of_rows(device, thin):
    for shape in [(700, 9), (40, 70), (2, 140_001 if device.kind == "cpu" else 7001)]:
        x = keys(shape, "float32")
        for schedule in thin(every_schedule(accy.argsort, x, device=device)):
            assert_same(accy.argsort(x, device=device, schedule=schedule), stable_order(x))


@given(lengths=st.lists(st.sampled_from([0, 1, 2, 16, 17, 300, 5000]), max_size=12))
def test_segments_of_any_lengths(device, lengths):
    offsets = offsets_of(lengths)
    x = keys(offsets[-1], "float32", len(lengths))
    order = order_in_segments(x, offsets)
    assert_same(accy.segment_argsort(x, offsets, device=device), order)
    assert_same_bits(accy.segment_sort(x, offsets, device=device), x[order])


def test_each_feature_of_a_segment_is_sorted_apart(device):
    x, offsets = keys((50, 3), "float32"), [0, 20, 20, 50]
    order = order_in_segments(x, offsets, descending=True)
    assert_same(accy.segment_argsort(x, offsets, descending=True, device=device), order)
    assert_same(accy.segment_argsort(x.T, offsets, descending=True, axis=1, device=device), order.T)


def test_rows_that_are_scattered_or_in_no_segment(device):
    x = np.float32([5, 9, 3, 7, 1, 8])
    assert_same(
        accy.segment_sort(x, [1, 3, 5], mode="clip", device=device), np.float32([0, 3, 9, 1, 7, 0])
    )
    groups = accy.segments(segment_ids=[1, 0, 1, -1, 1, 0], num_segments=2, mode="drop")
    assert_same(accy.segment_sort(x, groups, device=device), np.float32([1, 8, 3, 0, 5, 9]))
    assert_same(accy.segment_argsort(x, groups, device=device), np.int64([4, 5, 2, 0, 0, 1]))


@pytest.mark.parametrize("unit", some(["datetime64[ns]"], ["timedelta64[s]"]))
def test_times_sort_with_nat_last(device, unit):
    x = keys(600, "int64").view(unit)
    x[::7] = "NaT"
    assert_same(accy.sort(x, device=device), np.sort(x))
    assert_same(accy.argsort(x, descending=True, device=device), stable_order(x, 0, True))
    assert_same(accy.sort(x.reshape(20, 30), device=device), np.sort(x.reshape(20, 30)))
    assert_same(accy.unique(x, device=device), np.unique(x))


def assert_top_k(x, k, axis=-1, largest=True, **options):
    order = stable_order(x, axis, largest).take(range(k), axis)
    values, indices = accy.top_k(x, k, axis, largest=largest, **options)
    assert_same(indices, order)
    assert_same_bits(values, np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("dtype", DTYPES)
def test_top_k_is_the_start_of_the_stable_sort(device, dtype):
    largest = dtype != "int64"
    for shape, k in [((3, 2001), 5), ((3, 2001), 1), ((9, 30), 30), ((9, 30), 0), ((0, 30), 2)]:
        assert_top_k(keys(shape, dtype), k, largest=largest, device=device)


@pytest.mark.parametrize("largest", [True, False])
def test_top_k_among_ties_and_nans(device, largest):
    x = np.zeros((4, 1001), np.float32)
    x[1], x[2], x[3, ::2] = NAN, -INF if largest else INF, -0.0
    x[1, 990], x[2, 1000] = 1, NAN
    assert_top_k(x, 3, largest=largest, device=device)
    assert_top_k(x.T, 3, 0, largest=largest, device=device)


def test_a_nan_is_selected_first(device):
    found = accy.top_k(np.float32([2, NAN, INF, 5]), 2, device=device)
    assert_same(found, (np.float32([NAN, INF]), np.int64([1, 2])))


def test_a_small_k_sorts_little(gpu):
    x = np.zeros((4, 128_000), np.float32)
    jobs = dry_run(accy.top_k, x, 50, device=gpu).jobs()
    sorted_ = [job.sizes["count"] for job in jobs if "sort" in job.primitive.family]
    assert 0 < sum(sorted_) < x.size / 10


def test_none_of_them_waits_for_a_gpu(emulator, monkeypatch):
    x = accy.asarray(keys((3, 2001), "float32"), emulator)
    groups = accy.segments(accy.asarray([0, 1, 3], emulator))
    seen = watch(emulator, monkeypatch)
    accy.top_k(x, 5), accy.argsort(x), accy.searchsorted(x[0], x), accy.repeat(x, 2)
    accy.segment_softmax(x, groups), accy.segment_argsort(x, groups)
    assert seen["run"]
    assert not seen["download"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_unique(device, dtype):
    for shape in [(0,), (), (30, 7), (9001,)]:
        x = keys(shape, dtype)
        assert_same(accy.unique(x, True, True, True, device=device), np.unique(x, True, True, True))


@pytest.mark.parametrize("flags", some([(0, 1, 0)], [(0, 0, 0), (1, 0, 0), (0, 1, 1), (1, 0, 1)]))
def test_unique_gives_what_is_asked(device, flags):
    x = keys(100, "float32")
    assert_same(accy.unique(x, *flags, device=device), np.unique(x, *flags))


def test_nans_are_one_value(device):
    found = accy.unique(np.float16([3, NAN, 3, NAN, 1]), return_counts=True, device=device)
    assert_same(found, (np.float16([1, 3, NAN]), np.int64([1, 2, 2])))


@pytest.mark.parametrize(("dtype", "side"), covering(["float32", "int64"], ["left", "right"]))
def test_searchsorted(device, dtype, side):
    for length in (0, 1, 2, 15, 4096, 5001):
        a, v = np.sort(keys(length, dtype)), keys((50, 41), dtype)
        v.flat[: min(length, 500)] = a[::-1][:500]
        assert_same(accy.searchsorted(a, v, side, device=device), np.searchsorted(a, v, side))


@pytest.mark.full
@pytest.mark.parametrize(
    ("of_a", "of_v"), [*zip(REAL_DTYPES, np.roll(REAL_DTYPES, 1), strict=True)]
)
def test_searchsorted_compares_as_python_does(device, of_a, of_v):
    a, v = np.sort(sample(200, of_a)), sample(50, of_v, 1)
    expected = [sum(each < needle for each in a.tolist()) for needle in v.tolist()]
    assert_same(accy.searchsorted(a, v, device=device), np.int64(expected))


def test_searching_for_nan_and_across_signedness(device):
    nan_and_two = accy.searchsorted(np.float32([1, 2, 3]), np.float32([NAN, 2]), device=device)
    assert_same(nan_and_two, np.int64([3, 1]))
    a, v = np.int64([-1, 2**62, 2**62 + 1]), np.uint64([2**62 + 1, 2**63])
    assert_same(accy.searchsorted(a, v, device=device), np.int64([2, 3]))
