"""Recurrences, sums of exponentials, variances and best rows, against loops in float64."""

from itertools import pairwise

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, some, whole_numbers
from tests.forms import covering
from tests.support import every_schedule, offsets_of, sample

NAN, INF = np.nan, np.inf
ERRORS = {"float16": 1e-3, "float32": 2e-5, "float64": 1e-12}
FLOATS = some(["float32"], ["float16", "float64"])
OFFSETS = offsets_of([3, 0, 1, 700, *[2, 5, 0, 1] * 300, 9001, 40])

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about infinities.


def assert_close(result, exact, dtype, scale=0):
    """Relative to the answer, or to a scale if that is larger."""
    result = accy.to_numpy(result)
    assert (result.dtype, result.shape) == (dtype, exact.shape)
    error = ERRORS[np.finfo(dtype).dtype.name]
    np.testing.assert_allclose(result, exact, rtol=error, atol=error * scale)


def by_segment(reduce, x, offsets, empty):
    rows = [x[begin:end] for begin, end in pairwise(offsets)]
    return np.array([reduce(r, axis=0) if len(r) else np.full(x.shape[1:], empty) for r in rows])


def looped(a, b, axis=-1, initial=0, step=1):
    a, b = (np.moveaxis(each, axis, 0)[::step] for each in np.broadcast_arrays(a, b))
    h = initial
    states = np.array([h := factor * h + term for factor, term in zip(a, b, strict=True)])
    return np.moveaxis(states[::step], 0, axis)


def softmax(x, ids):
    y = np.zeros(x.shape)
    for each in {*ids} - {-1}:
        powers = np.exp((own := x[ids == each].astype(float)) - own.max(0))
        y[ids == each] = powers / powers.sum(0)
    return y


@pytest.mark.parametrize("dtype", some(["float32"], ["float16", "float64", "complex64"]))
def test_linear_scan(device, dtype):
    a, b = sample(20_001, dtype) / 2, sample(20_001, dtype, 1)
    exact = looped(a.astype(np.result_type(a, float)), b)
    assert_close(accy.linear_scan(a, b, device=device), exact, dtype, scale=1)


@pytest.mark.parametrize(
    ("shape", "axis"),
    covering([(8,), (2, 1, 1), (1, 300, 8), (2, 1, 8), ()], [1, 0, 2]),
)
def test_linear_scan_broadcasts_a(device, shape, axis):
    a, b = sample(shape, "int32") | 1, sample((2, 300, 8), "int32", 1)
    initial = b.take(0, axis)
    result = accy.linear_scan(a, b, axis, initial=initial, reverse=True, device=device)
    assert_same(result, looped(a, b, axis, initial, step=-1))


def test_a_product_that_overflows_makes_no_nan(device):
    a, b = np.full(20_001, 2, np.float32), np.zeros(20_001, np.float32)
    b[-3] = 1
    assert_same(accy.linear_scan(a, b, device=device), looped(a, b))
    a[5000], b[0] = 0, 2.0**-120  # Nor does it lose what a product that underflows carries.
    a[200:400], a[600:5000] = 0.5, 1
    a[400:600:2] = 0.5
    assert_same(accy.linear_scan(a, b, device=device), looped(a, b))


def test_linear_scan_in_every_schedule(device, thin):
    a, b = sample(20_001, "int32") | 1, sample(20_001, "int32", 1)
    for schedule in thin(every_schedule(accy.linear_scan, a, b, device=device)):
        assert_same(accy.linear_scan(a, b, device=device, schedule=schedule), looped(a, b))


@pytest.mark.parametrize("dtype", FLOATS)
def test_logcumsumexp(device, dtype):
    for scale in (1, 1000):
        x = sample(20_001, dtype) * scale
        x[:3] = -INF
        exact = np.logaddexp.accumulate(x.astype(np.longdouble))
        assert_close(accy.logcumsumexp(x, device=device), exact, dtype, scale=1)


def test_logcumsumexp_of_infinities_along_an_axis(device):
    x = np.float32([[0, NAN, INF, -INF], [INF, 1, INF, -INF], [3e38, 0, 0, -INF]])
    result = accy.logcumsumexp(x, 0, exclusive=True, reverse=True, device=device)
    exact = np.array([[INF, np.logaddexp(0, 1), INF, -INF], x[2], [-INF] * 4])
    assert_close(result, exact, "float32")


def test_complex_products(device):
    turns = np.exp(1j * sample(3000, "float64")).astype(np.complex64)
    exact = np.cumprod(turns.astype(complex))
    np.testing.assert_allclose(accy.cumprod(turns, device=device), exact, rtol=1e-4)
    x = whole_numbers((9, 2), "complex64")
    expected = by_segment(np.prod, x, [0, 4, 4, 9], 1).astype(x.dtype)
    assert_same(accy.segment_prod(x, [0, 4, 4, 9], device=device), expected)


def test_cumulative_prod_starts_from_one(device):
    result = accy.cumulative_prod(np.int32([[2, 3]]), axis=1, include_initial=True, device=device)
    assert_same(result, np.int64([[1, 2, 6]]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_logsumexp(device, dtype):
    x = sample(OFFSETS[-1], dtype) * 10 + 1000
    x[:4], x[10] = -INF, -INF
    exact = by_segment(np.logaddexp.reduce, x.astype(np.longdouble), OFFSETS, -INF)
    assert_close(accy.segment_logsumexp(x, OFFSETS, device=device), exact, dtype)


@pytest.mark.parametrize("dtype", some(["float32"], ["float16", "float64", "int32"]))
def test_variance_far_from_zero(device, dtype):
    mean = {"float16": 100, "float32": 1e6, "float64": 1e14, "int32": 2e9}[dtype]
    x = (mean + 9 * sample(OFFSETS[-1], float)).astype(dtype)
    for ddof in (0, 1):
        exact = by_segment(
            lambda rows, axis, ddof=ddof: np.var(rows - rows[0], ddof=ddof),
            x.astype(float),
            OFFSETS,
            NAN,
        )
        result = accy.segment_var(x, OFFSETS, ddof=ddof, device=device)
        assert_close(result, exact, np.var(x[:1]).dtype)


def test_variance_of_huge_and_infinite_values(device):
    x = np.float32([3e38, 3e38, 3e38, INF, 1, NAN, -2e38])
    result = accy.segment_var(x, [0, 3, 5, 6, 7], device=device)
    assert_same(result, np.float32([0, NAN, NAN, 0]))


@pytest.mark.parametrize(
    ("find", "dtype"),
    covering(["argmax", "argmin"], ["float32", "int64"])
    + [
        pytest.param("argmax", each, marks=pytest.mark.full)
        for each in ("bool", "uint8", "float16")
    ],
)
def test_the_first_best_row(device, find, dtype):
    x = whole_numbers(OFFSETS[-1], dtype)
    if x.dtype.kind == "f":
        x[:3], x[3], x[[600, 650]] = -INF, INF, NAN
    elif x.dtype.kind == "i":
        x[:3], x[3] = np.iinfo(dtype).min, np.iinfo(dtype).max
    found = by_segment(getattr(np, find), x, OFFSETS, -1)
    expected = np.where(found < 0, -1, OFFSETS[:-1] + found)
    assert_same(getattr(accy, f"segment_{find}")(x, OFFSETS, device=device), expected)


def test_the_best_row_by_ids_and_indices(device):
    x, ids = np.float32([[1, 5], [4, 5], [4, 0]]), np.int32([2, 0, 2, 2, 0])
    result = accy.segment_argmax(x, segment_ids=ids, indices=[0, 2, 2, 1, 1], device=device)
    assert_same(result, np.int64([[1, 4], [-1, -1], [2, 0]]))


@pytest.mark.parametrize(
    ("dtype", "features"),
    covering(["float32"], [(), (4,)])
    + [pytest.param(each, (33,), marks=pytest.mark.full) for each in ("float16", "float64")],
)
def test_softmax(device, dtype, features):
    x = sample((OFFSETS[-1], *features), dtype) * 3 + 200
    ids = np.repeat(np.arange(OFFSETS.size - 1), np.diff(OFFSETS))
    result = accy.segment_softmax(x, OFFSETS, device=device)
    assert_close(result, softmax(x, ids), dtype, scale=1e-4 * (dtype == "float16"))


@pytest.mark.parametrize("held", [False, True])
def test_softmax_by_ids_keeps_the_rows_order(device, held):
    x, ids = sample(3000, "float32"), np.random.default_rng(0).integers(-1, 50, 3000)
    segments = {"segment_ids": ids, "num_segments": 50, "mode": "drop"}
    if held:
        segments = {"offsets": accy.segments(**segments)}
    assert_close(accy.segment_softmax(x, **segments, device=device), softmax(x, ids), "float32")


def test_each_segment_has_its_own_maximum(device):
    x, ids = np.float32([1001, 1000, -200, -200, 3e38, -3e38, -INF, 0]), np.arange(8) // 2
    result = accy.to_numpy(accy.segment_softmax(x, segment_ids=ids, device=device))
    np.testing.assert_allclose(result, [0.7310586, 0.2689414, 0.5, 0.5, 1, 0, 0, 1], rtol=2e-5)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_segment_with_no_finite_sum_has_no_shares(device, dtype):
    x = np.array([[1, INF], [INF, INF], [NAN, 2], [-INF, -INF], [-INF, 3]], dtype).ravel()
    result = accy.segment_softmax(x, np.arange(0, 11, 2), device=device)
    assert_same(result, np.array([*[NAN] * 8, 0, 1], dtype))
