"""`out=` is returned, may have another dtype or layout, and may overlap the input."""

import numpy as np
import pytest

import accy
from tests.support import offsets_of, sample

X = sample((90, 90), "int32")
OFFSETS = offsets_of([0, 2] * 45)
CALLS = {
    "flat": lambda x, **given: accy.cumsum(x, dtype="int32", **given),
    "axis": lambda x, **given: accy.cummax(x, 0, reverse=True, **given),
    "reduction": lambda x, **given: accy.segment_min(x, OFFSETS, fill=7, **given),
    "segment scan": lambda x, **given: accy.segment_cumsum(x, OFFSETS, dtype="int32", **given),
    "transpose": accy.transpose,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("resident", [False, True])
def test_out_is_filled_and_returned_and_may_be_the_input(device, call, resident):
    expected, home = call(X), device if resident else "cpu"
    x, out = accy.asarray(X.copy(), home), accy.asarray(np.zeros_like(expected), home)
    assert call(x, out=out, device=device) is out
    np.testing.assert_array_equal(accy.to_numpy(out), expected)
    np.testing.assert_array_equal(accy.to_numpy(x), X)
    call(x, out=x.reshape(expected.shape), device=device)
    np.testing.assert_array_equal(accy.to_numpy(x).reshape(expected.shape), expected)


@pytest.mark.parametrize("name", ["cpu", "emulator", "cuda"])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.s_[:-1], np.s_[1:]),
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:], np.s_[::-1]),
        (np.s_[::2], np.s_[1::2]),
        (np.s_[:19_999], np.s_[20_001:]),
    ],
)
def test_views_of_one_array(name, request, source, target):
    expected = sample(40_000, "int64")
    array = accy.asarray(expected.copy(), request.getfixturevalue(name))
    accy.cumsum(array[source], out=array[target])
    expected[target] = np.cumsum(expected[source])
    np.testing.assert_array_equal(accy.to_numpy(array), expected)


def test_any_layout_on_the_host(device):
    for out in (np.zeros((90, 90), ">i8"), np.zeros((90, 180), int)[:, ::2].T):
        assert accy.cumsum(X, 1, out=out, device=device) is out
        np.testing.assert_array_equal(out, np.cumsum(X, 1))


@pytest.mark.parametrize(
    ("x", "dtype", "out"),
    [
        (np.float32([0.6, 0.6, 0.6]), None, "int32"),
        (np.float32([2**24, 1, 1]), None, "float64"),
        (np.float64([2**24, 1, 1]), None, "float32"),
        (np.int8([100, 100, 100]), None, "int8"),
        (np.int8([100, 100, 100]), None, "int16"),
        (np.int8([100, 100, 100]), "int8", "int64"),
        (np.int64([1, -1, 1]), None, "bool"),
        (np.array([True, True, False]), None, "bool"),
        (np.float32([1, 2, 3]), "int32", "complex128"),
        (np.complex128([1, 2j, 3]), None, "complex64"),
    ],
)
def test_another_dtype_is_as_in_numpy(device, x, dtype, out):
    expected = np.cumsum(x, dtype=dtype, out=np.zeros(3, out))
    for home in ("cpu", device):
        result = accy.asarray(np.zeros(3, out), home)
        accy.cumsum(x, dtype=dtype, out=result, device=device)
        np.testing.assert_array_equal(accy.to_numpy(result), expected, strict=True)


def test_a_call_that_raises_leaves_out_as_it_was(device):
    x, out, offsets = (accy.asarray(a, device) for a in (np.ones(4), np.full(2, 7.0), [0, 3, 2]))
    with pytest.raises(ValueError, match=r"offsets\[2\]"):
        accy.segment_sum(x, offsets, out=out)
    assert accy.to_numpy(out).tolist() == [7, 7]


def test_an_identity_or_a_fill_is_one_that_out_can_hold(device):
    x, out = np.int64([-5, -3]), accy.asarray(np.zeros(2, "int8"), device)
    assert accy.to_numpy(accy.segment_min(x, [0, 2, 2], out=out, device=device)).tolist() == [
        -5,
        127,
    ]
    with pytest.raises(TypeError, match="identity of int64, which out cannot hold"):
        accy.cummax(x, out=out, exclusive=True, device=device)
    for fill in (None, 2**63 - 1, 2**53 + 1):
        with pytest.raises(ValueError, match="float64, which the work is done in, cannot hold"):
            accy.segment_min([1.0], [0, 0, 1], fill=fill, out=np.zeros(2, "int64"), device=device)
    wide = np.ones(2, "int64")
    assert accy.cummax(np.uint64([1, 2]), out=wide, exclusive=True, device=device).tolist() == [
        0,
        1,
    ]
    accy.segment_max(x, [0, 2, 2], dtype="int8", out=wide, device=device)
    assert wide.tolist() == [-3, -128]
    with pytest.raises(ValueError, match="fill is 1000, which int8 cannot hold"):
        accy.segment_mean(x, [0, 2, 2], fill=1000, out=out, device=device)


def test_a_fill_past_64_bits(device):
    result = accy.segment_min(np.float32([1]), [0, 0, 1], fill=10**30, device=device)
    assert result.tolist() == [np.float32(1e30), 1]


@pytest.mark.parametrize(
    ("x", "out"),
    [
        (np.int32([5, -1, 1]), "uint32"),
        (np.int64([2**60 + 1, -1, 1]), "uint64"),
        (np.int64([5, 7 - 2**40, 1]), "int32"),
        (np.float32([5, -np.inf, 1]), "int32"),
    ],
)
def test_a_loser_that_out_cannot_hold_still_loses(device, x, out):
    running, greatest = (accy.asarray(np.zeros(size, out), device) for size in (3, 2))
    accy.cummax(x, out=running, device=device)
    accy.segment_max(x, [0, 3, 3], out=greatest, device=device)
    assert accy.to_numpy(running).tolist() == [int(x[0])] * 3
    assert accy.to_numpy(greatest).tolist() == [int(x[0]), np.iinfo(out).min]
