"""Random operators, and the longest functions. tests/expressions has random functions."""

import numpy as np
import pytest

import accy
from tests.contract.checks import some
from tests.support import offsets_of


def matrix_product(a, b):
    return tuple(a[2 * i] * b[j] + a[2 * i + 1] * b[2 + j] for i in (0, 1) for j in (0, 1))


# Each is exact in integers that wrap, and none commutes.
MONOIDS = [
    (lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]), (1, 0)),
    (lambda a, b: (np.where(b[0] != 0, b[0], a[0]),), (0,)),
    (lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2] + a[0] * b[1]), (0, 0, 0)),
    (matrix_product, (1, 0, 0, 1)),
]


def random_operator(random, seed, dtype):
    """One of those, seen through a random one-to-one code, which keeps it associative."""
    combine, identity = MONOIDS[seed % len(MONOIDS)]
    mask, shift = random.integers(np.iinfo(dtype).max, size=2, dtype=dtype)

    def coded(a, b):
        plain = ([(each ^ mask) + shift for each in side] for side in (a, b))
        return tuple((each - shift) ^ mask for each in combine(*plain))

    return coded, tuple((np.array(identity, dtype) - shift) ^ mask)


def prefixes(combine, x, ids):
    """By doubling, in NumPy. Rows combine only within a segment."""
    x, step = [each.copy() for each in x], 1
    while step < len(ids):
        joined = combine([each[:-step] for each in x], [each[step:] for each in x])
        for each, new in zip(x, joined, strict=True):
            each[step:] = np.where(ids[:-step] == ids[step:], new, each[step:])
        step *= 2
    return x


@pytest.mark.parametrize("seed", some(range(1), range(1, 24)))
def test_random_operators(device, seed):
    random = np.random.default_rng(seed)
    dtype = np.dtype(random.choice(["int8", "uint16", "int32", "uint32", "int64"]))
    combine, identity = random_operator(random, seed, dtype)
    operator = accy.Operator(combine, identity)
    lengths = random.permutation(
        [0, 1, *random.integers(9, size=99), *random.integers(9e4, size=3)]
    )
    offsets, ids = offsets_of(lengths), np.arange(lengths.size).repeat(lengths)
    x = tuple(random.integers(128, size=ids.size).astype(dtype) for _ in identity)

    whole = accy.scan(operator, x, device=device)
    np.testing.assert_array_equal(whole, prefixes(combine, x, 0 * ids))
    expected = prefixes(combine, x, ids)
    np.testing.assert_array_equal(accy.segment_scan(operator, x, offsets, device=device), expected)
    totals = np.where(lengths, np.array(expected)[:, offsets[1:] - 1], np.c_[[*identity]])
    np.testing.assert_array_equal(accy.segment_reduce(operator, x, offsets, device=device), totals)


def of_steps(count):
    def function(x, y):
        for _ in range(count // 4):
            x, y = (x ^ y) + y, y * x - x
        return x + y if count % 4 else y

    return function


@pytest.mark.full
def test_a_function_of_10_000_steps(device):
    x, y = np.random.default_rng(0).integers(2**31, size=(2, 999), dtype="int32")
    function = of_steps(10_000)
    np.testing.assert_array_equal(accy.fuse(function)(x, y, device=device), function(x, y))


def test_at_and_past_the_limit_on_steps():
    x = np.int32([3, 5])
    assert accy.fuse(of_steps(12_000))(x, x).tolist() == of_steps(12_000)(x, x).tolist()
    with pytest.raises(accy.DeviceLimitExceeded, match=r"accy\.fuse: .* 12,001 steps.* 12,000"):
        accy.fuse(of_steps(12_001))(x, x)
    assert accy.scan(accy.Operator(of_steps(500), 0), x).shape == x.shape
    with pytest.raises(accy.DeviceLimitExceeded, match=r"accy\.scan: .* 501 steps.* 500"):
        accy.scan(accy.Operator(of_steps(501), 0), x)
    with pytest.raises(accy.DeviceLimitExceeded, match="12,050 steps"):
        accy.fuse(lambda x: [x := np.tanh(x) for _ in range(241)][-1])(np.ones(2))


def test_numbers_that_change_do_not_take_a_function_past_the_limit_on_steps():
    def function(x, first):
        for _ in range(220):  # These count as 11,000 steps.
            x = np.tanh(x)
        for k in range(600):
            x = x + (first + k + 0.5)
        return x

    fused = accy.fuse(function)
    for first in (0, 7):
        assert fused(np.zeros(1), first) == function(np.zeros(1), first)
