"""`zeros`, `full`, `arange` and `where`."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_resident, assert_same, some, watch
from tests.support import sample


@pytest.mark.parametrize("dtype", some([None, "uint8", "complex64"], ["float16", "float64"]))
def test_they_are_numpys(device, dtype):
    made = (
        accy.zeros((3, 101), dtype, device=device),
        accy.full(303, 7, dtype, device=device),
        accy.arange(303, dtype, device=device),
    )
    assert_same(
        made, (np.zeros((3, 101), dtype), np.full(303, 7, dtype), np.arange(303, dtype=dtype))
    )
    assert_resident(made, device)


def test_no_axes_and_no_elements(device):
    assert_same(accy.full((), 0.5, device=device), np.array(0.5))
    assert_same(accy.zeros((0, 3), device=device), np.zeros((0, 3)))
    assert_same(accy.arange(-2, device=device), np.arange(-2))


def test_nothing_crosses_the_bus(gpu, monkeypatch):
    row = accy.asarray(np.float32([1, 2]), gpu)
    seen = watch(gpu, monkeypatch)
    made = accy.zeros(5, device=gpu), accy.arange(5, device=gpu), accy.full((2, 2), row)
    assert (seen["upload"], seen["download"]) == ([], [])
    assert_same(made[2], np.float32([[1, 2], [1, 2]]))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (sample((4, 1), "float32"), sample(5, "int8")),
        (sample(5, "float16"), 0.5),
        (1, 2.5),
        (sample(5, "complex64"), 1),
    ],
)
def test_where(device, x, y):
    condition = sample((4, 5), "bool")
    expected = np.where(condition, x, y)
    assert_same(accy.where(condition, x, y, device=device), expected)
    resident = (a if np.isscalar(a) else accy.asarray(a, device) for a in (condition, x, y))
    assert_same(result := accy.where(*resident), expected)
    assert_resident(result, device)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: accy.zeros(-1), ValueError, "zeros: shape cannot hold a negative"),
        (lambda: accy.zeros(1.5), TypeError, "zeros: shape must be an integer"),
        (lambda: accy.full(2, 300, "uint8"), OverflowError, "full: .*300"),
        (lambda: accy.full(2, [1, 2, 3]), ValueError, "full: .*broadcast"),
        (lambda: accy.full(2, 1j, "float32"), TypeError, "full: .*imaginary"),
        (lambda: accy.arange(2.5), TypeError, "arange: n must be an integer"),
        (lambda: accy.where([True] * 3, [1, 2], 0), ValueError, "where: .*broadcast"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=f"^accy.{message}"):
        call()
