"""A VulkanArray's arithmetic, indexing and pickling."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

import accy
from tests.contract.checks import assert_same, watch
from tests.support import sample

HOST = sample((4, 5, 6), "int32")


def test_arithmetic_is_numpys_and_stays_on_the_device(vulkan, monkeypatch):
    def arithmetic(x, y):
        compared = (x > y) & ~(y == 3)
        return 2 - x * y, abs(-x) // np.int8(3), compared, np.maximum(x, 0.5), x.astype("f2"), x.T

    host = HOST % 1000, sample(6, "int8")
    resident, seen = [accy.asarray(each, vulkan) for each in host], watch(vulkan, monkeypatch)
    results = arithmetic(*resident)
    assert (seen["upload"], seen["download"]) == ([], [])
    assert_same(results, arithmetic(*host))


def test_views_share_memory_and_copies_do_not(vulkan):
    x = accy.asarray(np.int32([1, 2, 3, 4]), vulkan)
    shared, apart = (x.reshape(2, 2), x.view("uint32")), (x.copy(), copy.copy(x), x[:], x.T)
    x += 1
    assert_same(shared, (np.int32([[2, 3], [4, 5]]), np.uint32([2, 3, 4, 5])))
    assert_same(apart, (np.int32([1, 2, 3, 4]),) * 4)
    assert (x.view("uint8").shape, x.nbytes) == ((16,), 16)


@given(basic_indices(HOST.shape, allow_newaxis=True))
def test_integers_and_slices(vulkan, key):
    assert_same(accy.asarray(HOST, vulkan)[key], HOST[key])


@pytest.mark.parametrize(
    "key",
    [
        [3, -1, 0],
        (slice(None), np.array([[0, 4], [1, 1]])),
        (1, slice(None), [5, 0]),
        HOST > 0,
        (..., HOST[0] > 0),
    ],
    ids=["list", "matrix", "parted from an integer", "mask", "mask of the last axes"],
)
def test_an_array_or_a_mask(vulkan, key):
    x, items = accy.asarray(HOST, vulkan), key if isinstance(key, tuple) else (key,)
    resident = tuple(accy.asarray(a, vulkan) if np.ndim(a) else a for a in items)
    assert_same((x[key], x[resident]), (HOST[key],) * 2)


def test_slices_of_wide_and_narrow_dtypes(vulkan):
    for dtype in ("bool", "complex128"):
        x = sample((5, 7), dtype)
        assert_same(accy.asarray(x, vulkan)[::-2, 1:], x[::-2, 1:])


def test_one_element_can_be_read(vulkan):
    x = accy.asarray(np.float32([0, 2.5]), vulkan)
    assert (float(x[1]), int(x[1:]), bool(x[0]), accy.sum(x).item()) == (2.5, 2, False, 2.5)


def test_it_pickles(vulkan):
    x = pickle.loads(pickle.dumps(accy.asarray(HOST, vulkan)))
    assert (type(x), x.device) == (accy.VulkanArray, vulkan)
    assert_same(x, HOST)


def test_no_write_is_lost_in_silence(vulkan):
    x = accy.asarray(np.int32([1, 2, 3]), vulkan)
    with pytest.raises(ValueError, match="read-only copy"):
        accy.cumsum(x[1:], out=x[1:])
    with pytest.raises(ValueError, match="read-only copy"):
        x[1:] += 1
    with pytest.raises(TypeError, match="cannot be assigned"):
        x[0] = 1
    with pytest.raises(TypeError, match="float64, which cannot be written to int32"):
        x += 0.5
    assert_same(x, np.int32([1, 2, 3]))


@pytest.mark.parametrize("key", [3, -4, (0, 0), 0.5, [3], [True, False]], ids=str)
def test_a_bad_index(vulkan, key):
    with pytest.raises(IndexError, match=r"^accy.VulkanArray: "):
        accy.asarray(np.int32([1, 2, 3]), vulkan)[key]


def test_numpys_other_functions(vulkan):
    x = accy.asarray(np.float32([1, 2]), vulkan)
    assert (np.dot(x, x), np.concatenate([x, x]).tolist()) == (5, [1, 2, 1, 2])
    with pytest.raises(TypeError, match=r"numpy.cbrt does not run on the device.*to_numpy"):
        np.cbrt(x)
