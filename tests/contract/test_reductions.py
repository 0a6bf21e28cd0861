"""`sum`, `min`, `max` and `vecdot`."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_resident, assert_same, some, whole_numbers
from tests.oracle import assert_reduction
from tests.support import every_schedule, sample


def test_a_long_sum_is_accurate_under_every_schedule(device, thin):
    x = abs(sample(300_001, "float32"))
    for schedule in thin(every_schedule(accy.sum, x, device=device)):
        total = accy.sum(x, device=device, schedule=schedule)
        assert_reduction(total.reshape(1), "sum", x, [0, x.size])


@pytest.mark.parametrize("axis", some([None, 1, (0, 2)], [0, -1, (1, 2), ()]), ids=str)
def test_any_axes(device, axis):
    x = whole_numbers((3, 70, 5), "float32")
    result = accy.sum(accy.asarray(x, device), axis)
    assert_same(result, x.sum(axis))
    assert_resident(result, device)
    assert_same(accy.sum(x, axis, keepdims=True, device=device), x.sum(axis, keepdims=True))


@pytest.mark.parametrize("dtype", some(["int8", "float64"], ["bool", "uint64", "float16"]))
@pytest.mark.parametrize("name", ["sum", "min", "max"])
def test_numpys_dtypes(device, name, dtype):
    x = whole_numbers(200, dtype)
    assert_same(getattr(accy, name)(x, device=device), getattr(np, name)(x))


def test_nans_and_no_elements(device):
    assert np.isnan(accy.max(np.float32([1, np.nan, 3]), device=device))
    assert_same(accy.sum(np.zeros((2, 0), "float32"), 1, device=device), np.float32([0, 0]))
    assert_same(accy.max(np.zeros((0, 2), "float32"), 1, device=device), np.float32([]))
    with pytest.raises(ValueError, match=r"^accy.min: .*no elements"):
        accy.min(np.zeros((2, 0)), 1, device=device)


@pytest.mark.parametrize(
    ("shapes", "axis", "dtypes"),
    [
        (((9001,), (9001,)), -1, ("float64", "float64")),
        (((4, 1, 6), (3, 6)), -1, ("int8", "float32")),
        (((6, 5), (6, 1)), 0, ("complex64", "complex64")),
        pytest.param(((6,), (6,)), 0, ("complex64", "float64"), marks=pytest.mark.full),
        pytest.param(((2, 0), (0,)), -1, ("int32", "int32"), marks=pytest.mark.full),
    ],
)
def test_vecdot(device, shapes, axis, dtypes):
    x, y = map(whole_numbers, shapes, dtypes, (0, 1))
    assert_same(accy.vecdot(x, y, axis=axis, device=device), np.vecdot(x, y, axis=axis))


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"^accy.vecdot: .*3 elements.*2"):
        accy.vecdot(np.ones(3), np.ones(2))
    with pytest.raises(ValueError, match=r"^accy.sum: axis names an axis twice"):
        accy.sum(np.ones((2, 2)), (0, -2))
    with pytest.raises(TypeError, match=r"^accy.max: complex numbers have no order"):
        accy.max([1j])


def test_importing_everything_leaves_pythons_own_names():
    exec("from accy import *", names := {})
    assert "vecdot" in names
    assert names.keys().isdisjoint(["sum", "min", "max"])
