"""bincount and repeat, against NumPy."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, some, whole_numbers
from tests.properties import given, st
from tests.support import sample


@pytest.mark.parametrize("dtype", some(["int32"], ["bool", "uint8", "int16", "uint32", "int64"]))
def test_bincount(device, dtype):
    for length, bins, minlength in [(0, 1, 0), (0, 1, 3), (9001, 100, 0), (50, 120, 5000)]:
        x = np.random.default_rng(0).integers(bins, size=length).astype(dtype)
        assert_same(
            accy.bincount(x, None, minlength, device=device), np.bincount(x, None, minlength)
        )


def test_weights_are_summed_in_float64(device):
    x, weights = np.int32([1, 3, 1, 1]), np.float32([2**24, 5, 1, 1])
    assert_same(accy.bincount(x, weights, device=device), np.array([0, 2**24 + 2, 0, 5.0]))


@given(counts=st.lists(st.sampled_from([0, 0, 1, 2, 17, 5000]), max_size=20))
def test_any_counts(device, counts):
    x = sample(len(counts), "float32")
    assert_same(accy.repeat(x, np.int32(counts), device=device), x.repeat(counts))


@pytest.mark.parametrize("dtype", some(["int8"], ["bool", "float16", "float64", "complex128"]))
def test_repeat_along_an_axis(device, dtype):
    x = whole_numbers((3, 4, 5), dtype)
    for repeats, axis in [([2, 0, 1, 3], 1), (3, -1), ([2], None), (0, 0)]:
        assert_same(accy.repeat(x, repeats, axis, device=device), x.repeat(repeats, axis))


def test_a_leading_zero_count(device):
    assert_same(accy.repeat([7, 8, 9], [0, 2, 1], device=device), np.int64([8, 8, 9]))


def test_bad_counts_are_refused_wherever_they_are(device):
    def on(values):
        return accy.asarray(np.int64(values), device)

    with pytest.raises(ValueError, match=r"accy\.bincount: x holds a negative"):
        accy.bincount(on([3, -1]))
    with pytest.raises(accy.DeviceLimitExceeded, match=r"accy\.unique"):
        accy.bincount(on([3, 2**40]))
    with pytest.raises(ValueError, match=r"accy\.repeat: repeats holds a negative"):
        accy.repeat(on([1, 2]), on([3, -1]))
    with pytest.raises(accy.DeviceLimitExceeded, match=r"accy\.repeat"):
        accy.repeat(on([1, 2, 3, 4]), on([2**62] * 4))


def test_any_number_but_zero_is_true_in_a_mask(device):
    mask = accy.asarray(np.int64([0, 2**32, -1, 0]), device)
    assert_same(accy.flatnonzero(mask), np.int64([1, 2]))
    assert_same(
        accy.compress(mask, accy.asarray(np.float32([1, 2, 3, 4]), device)), np.float32([2, 3])
    )


@pytest.mark.parametrize("bins", [7, 5000])
def test_bincount_takes_every_schedule_that_is_listed_for_it(device, thin, bins):
    x = np.random.default_rng(0).integers(bins, size=900)
    for schedule in thin(accy.schedules(accy.bincount, x, device=device)):
        assert_same(accy.bincount(x, device=device, schedule=schedule), np.bincount(x))
