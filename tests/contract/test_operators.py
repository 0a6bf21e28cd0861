"""Products, minima and maxima, in every dtype."""

import numpy as np
import pytest

import accy
from tests.forms import covering
from tests.oracle import assert_reduction, assert_scan
from tests.support import REAL_DTYPES, every_schedule, factors, offsets_of, sample

FLOATS = ["float16", "float32", "float64"]


@pytest.mark.parametrize(("operator", "dtype"), covering(["prod", "min", "max"], REAL_DTYPES))
def test_dtypes(device, operator, dtype):
    x = (factors if operator == "prod" else sample)(1001, dtype)
    for exclusive in (False, True):
        result = getattr(accy, f"cum{operator}")(x, exclusive=exclusive, device=device)
        assert_scan(result, operator, x, exclusive=exclusive)


@pytest.mark.parametrize(
    ("operator", "dtype"),
    [
        ("prod", "float32"),
        pytest.param("prod", "float64", marks=pytest.mark.full("vulkan")),
        ("max", "int8"),
    ],
)
def test_partial_results_pass_between_tiles(device, thin, operator, dtype):
    """A product's have a form of their own, and a narrow maximum's identity must stay in range."""
    operation = getattr(accy, f"cum{operator}")
    if operator == "prod":  # These multiply exactly.
        x = np.tile(np.array([2, -0.25, 2], dtype), 24_000)
    else:
        x = np.sort(sample(72_000, dtype))
    for shaped in (x, x.reshape(-1, 5)):
        schedules = every_schedule(operation, shaped, 0, device=device)
        for schedule in thin(schedules):
            result = operation(shaped, 0, exclusive=True, device=device, schedule=schedule)
            assert_scan(result, operator, shaped, 0, exclusive=True)


@pytest.mark.parametrize(
    "dtype", ["float32", pytest.param("float64", marks=pytest.mark.full("vulkan"))]
)
def test_a_part_of_a_product_may_overflow_where_no_prefix_does(device, dtype):
    huge, tiny = 2.0 ** (np.finfo(dtype).maxexp - 2), 2.0 ** (2 - np.finfo(dtype).maxexp)
    for x in ([0, *[huge] * 99_999], [tiny, huge, huge, tiny, tiny, huge] * 500):
        x = np.array(x, dtype)
        np.testing.assert_array_equal(accy.cumprod(x, device=device), np.cumprod(x), strict=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_products(device, dtype):
    limits = np.finfo(dtype)
    for x in (
        [2, -np.inf, -3, 0, 1],
        [-1, np.nan, 0],
        [limits.max, -2, 3],
        [limits.tiny, limits.tiny, 2],
        [-0.0, 5, -5],
    ):
        x = np.array(x, dtype)
        with np.errstate(all="ignore"):
            result, expected = accy.cumprod(x, device=device), np.cumprod(x)
        np.testing.assert_array_equal(result, expected)
        zeros = expected == 0  # They are equal whatever their signs.
        np.testing.assert_array_equal(np.signbit(result[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("operator", ["min", "max"])
def test_a_nan_of_either_sign_spreads(device, operator, dtype):
    for nan in (np.nan, -np.nan):
        for position in (0, 1, 500):
            x = sample(1001, dtype)
            x[[position, 700, 800]] = nan, np.inf, -np.inf
            assert_scan(getattr(accy, f"cum{operator}")(x, device=device), operator, x)


@pytest.mark.parametrize("dtype", ["complex64", pytest.param("complex128", marks=pytest.mark.full)])
def test_complex_sums(device, dtype):
    x, offsets = accy.asarray(sample((3000, 2), dtype), device), offsets_of([1, 0, 2999])
    host = accy.to_numpy(x)
    assert_scan(accy.cumsum(x), "sum", host)
    assert_scan(accy.cumsum(host, 0, device=device), "sum", host, 0)
    assert_reduction(accy.segment_sum(x, offsets), "sum", host, offsets)
    assert_reduction(accy.segment_mean(x, offsets, fill=1 - 2j), "mean", host, offsets, fill=1 - 2j)
    empty = accy.to_numpy(accy.segment_mean(x, offsets))[1]
    assert np.isnan([empty.real, empty.imag]).all()
