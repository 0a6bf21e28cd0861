"""`dtype=` casts each element first, and float64 is IEEE's on every device."""

import numpy as np
import pytest

import accy
from tests.oracle import assert_reduction, assert_scan
from tests.support import offsets_of, sample


def any_bits(dtype, count, seed=0):
    """Floats of every exponent, with NaNs and the values at each edge."""
    limits = np.finfo(dtype)
    edges = np.array([0, limits.smallest_subnormal, limits.tiny, 1, limits.max, np.inf], dtype)
    values = sample(count, f"uint{limits.bits}", seed).view(dtype)
    return np.concatenate([values, edges, -edges])


def near_ties(dtype):
    """float64s on, just above and just below the midpoints between a narrower float's values."""
    low = any_bits(dtype, 3000)
    with np.errstate(all="ignore"):
        middle = (low.astype(float) + np.nextafter(low, np.inf, dtype=dtype).astype(float)) / 2
    return np.concatenate([middle, np.nextafter(middle, 0), np.nextafter(middle, np.inf)])


def integers(dtype):
    return sample(4000, dtype) >> (np.arange(4000) % (8 * np.dtype(dtype).itemsize)).astype(dtype)


@pytest.mark.parametrize(
    ("x", "dtype"),
    [
        (near_ties("float32"), "float32"),
        (near_ties("float16"), "float16"),
        (any_bits("float32", 4000), "float64"),
        (any_bits("float16", 4000), "float64"),
        (any_bits("float64", 4000), "bool"),
        (integers("int64"), "float64"),
        (integers("uint64"), "float32"),
        (integers("int32"), "float16"),
        (integers("int64"), "bool"),
        (integers("int64"), "int8"),
        (integers("int64") * 0.7, "int64"),
        (integers("uint64") * np.float64(0.99), "uint64"),
        (integers("int16") * np.float32(0.7), "int16"),
        (integers("int32"), "complex128"),
    ],
    ids=lambda value: str(getattr(value, "dtype", value)),
)
def test_a_cast_is_numpys(device, x, dtype):
    with np.errstate(all="ignore"):
        expected = x.astype(dtype)
    result = accy.segment_sum(x, np.arange(x.size + 1), dtype=dtype, device=device)
    np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize(
    ("operator", "given", "dtype"),
    [
        ("sum", "float32", "float64"),
        ("sum", "float64", "float16"),
        ("sum", "float32", "complex64"),
        ("sum", "complex128", "complex64"),
        ("sum", "int64", "uint8"),
        ("sum", "int8", "bool"),
        ("prod", "int8", "bool"),
        ("prod", "int64", "int16"),
    ],
)
def test_a_scan_casts_first(device, operator, given, dtype):
    x = sample(1001, given)
    x[[0, 500]] = operator == "prod", 0
    result = getattr(accy, f"cum{operator}")(x, dtype=dtype, device=device)
    assert_scan(result, operator, x, dtype=dtype)


@pytest.mark.parametrize(("operator", "dtype"), [("max", "int8"), ("mean", "float32")])
def test_a_reduction_casts_first(device, operator, dtype):
    x, offsets = sample(1001, "int32"), offsets_of([1000, 0, 1])
    result = getattr(accy, f"segment_{operator}")(x, offsets, dtype=dtype, device=device)
    assert_reduction(result, operator, x, offsets, dtype)


def test_float64_addition_is_rounded_correctly(device):
    a = any_bits("float64", 20_000)
    random = np.random.default_rng(1)
    with np.errstate(all="ignore"):
        near = a * random.uniform(-2, 2, a.size) * 2.0 ** -random.integers(0, 60, a.size)
        partners = [any_bits("float64", 20_000, seed=1), a[::-1], near, -a, a, np.spacing(a) / 2]
        for b in [*partners, -np.nextafter(a, 0)]:
            x = np.stack([a, b], axis=1).reshape(-1)
            result = accy.segment_sum(x, np.arange(0, x.size + 1, 2), device=device)
            np.testing.assert_array_equal(result, a + b)


def test_float64_division_is_rounded_correctly(device):
    totals = any_bits("float64", 3000)
    offsets = offsets_of(np.arange(totals.size) % 97 + 1)
    x = np.zeros(offsets[-1])
    x[offsets[:-1]] = totals
    with np.errstate(all="ignore"):
        expected = totals / np.diff(offsets)
    np.testing.assert_array_equal(accy.segment_mean(x, offsets, device=device), expected)
