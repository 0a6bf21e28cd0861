"""`monotone=` and `initial=` on the named scans."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, some, whole_numbers
from tests.oracle import UFUNCS, assert_scan
from tests.support import every_schedule


def weights(shape, dtype="float32"):
    random = np.random.default_rng(0)
    return (random.random(shape) * (random.random(shape) < 0.5)).astype(dtype)


def assert_monotone(sums, x):
    steps = np.diff(sums, axis=0, prepend=0)
    assert (steps >= 0).all()
    assert not steps[x == 0].any()


def test_sampling_never_picks_a_zero_weight(device, full):
    x = weights(2**20)
    options = {"monotone": True, "device": device}
    for schedule in every_schedule(accy.cumsum, x, **options)[: None if full else 1]:
        sums = accy.cumsum(x, **options, schedule=schedule)
        assert_scan(sums, "sum", x)
        assert_monotone(sums, x)
    draws = np.random.default_rng(1).random(x.size) * sums[-1]
    assert x[np.searchsorted(sums, draws, "right")].all()


def test_zeros_after_the_last_weight(device):
    sums = accy.cumsum(np.float32([0.1] * 33 + [0] * 33), monotone=True, device=device)
    assert len({*sums[32:]}) == 1


@pytest.mark.parametrize("dtype", some(["float32"], ["float16", "float64"]))
def test_monotone_along_an_axis_from_the_end(device, dtype):
    x, options = weights((3000, 3), dtype), {"reverse": True, "monotone": True, "device": device}
    sums = accy.cumsum(x, 0, **options)
    assert_scan(sums, "sum", x, 0, reverse=True)
    assert_monotone(sums[::-1], x[::-1])
    shifted = np.concatenate([sums[1:], np.zeros((1, 3), dtype)])
    assert_same(accy.cumsum(x, 0, exclusive=True, **options), shifted)


def test_a_negative_weight_spoils_the_rest_of_its_line(device):
    x = accy.asarray(np.float32([0, 2, -0.0, -1e-30, 0, 5]), device)
    assert_same(accy.cumsum(x, monotone=True), np.float32([0, 2, 2, *[np.nan] * 3]))
    assert accy.cumsum(x, out=x, initial=-3, monotone=True) is x
    assert_same(x, np.float32([-3, -1, -1, *[np.nan] * 3]))


def test_sums_of_integers_are_monotone_as_they_are(device):
    good, bad = (accy.asarray(np.int32(each), device) for each in ([1, 0, 2], [1, -1, 2]))
    assert_same(accy.cumsum(good, monotone=True), np.int64([1, 1, 3]))
    with pytest.raises(ValueError, match=r"^accy.cumsum: x has a negative weight"):
        accy.cumsum(bad, monotone=True)


@pytest.mark.parametrize(
    ("operator", "dtype", "shape", "initial"),
    [
        ("sum", "int32", (9001,), 2**40),
        ("max", "float32", (2, 5, 3), np.float32([-9, 2, 9])),
        ("sum", "complex64", (2, 5, 3), 1 - 2j),
        pytest.param(
            "sum", "complex64", (2, 5, 3), np.complex64([1j, 2, 3]), marks=pytest.mark.full
        ),
        pytest.param("prod", "float32", (9,), -0.5, marks=pytest.mark.full),
        pytest.param("min", "uint8", (2, 1, 3), np.uint8([[1], [2]]), marks=pytest.mark.full),
    ],
)
def test_initial_goes_before_the_first_element(device, operator, dtype, shape, initial):
    x, axis, scan = whole_numbers(shape, dtype), len(shape) // 2, getattr(accy, f"cum{operator}")
    reverse, lines = len(shape) > 1, np.moveaxis(x, axis, 0)
    step, dtype = -1 if reverse else 1, UFUNCS[operator].accumulate(x).dtype
    first = np.broadcast_to(initial, lines.shape[1:]).astype(dtype)[None]
    prefixes = UFUNCS[operator].accumulate(np.concatenate([first, lines[::step]]), dtype=dtype)
    for exclusive in (False, True):
        expected = np.moveaxis((prefixes[:-1] if exclusive else prefixes[1:])[::step], 0, axis)
        options = {"exclusive": exclusive, "reverse": reverse, "initial": initial}
        assert_same(scan(x, axis, **options, device=device), expected)


def test_initial_keeps_a_product_in_range():
    assert accy.cumprod([2.0**600] * 2, initial=2.0**-1000).tolist() == [2.0**-400, 2.0**200]
    assert accy.cumprod([1j, 1j], initial=1j).tolist() == [-1, -1j]


def test_an_array_of_initial_values_never_wraps(device):
    x = accy.asarray(np.uint8([[1, 2], [9, 3]]), device)
    started = accy.cummax(x, 0, initial=accy.asarray([5, 0], device))
    assert accy.to_numpy(started).tolist() == [[5, 2], [9, 3]]
    for stray in (-1, 256):
        with pytest.raises(ValueError, match=f"initial has {stray}, which uint8 cannot hold"):
            accy.cummax(x, 0, initial=accy.asarray([0, stray], device))
