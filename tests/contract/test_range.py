"""A result that fits its dtype is not lost to overflow, underflow or cancellation on the way."""

from fractions import Fraction
from itertools import accumulate, product

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, some
from tests.properties import given, st
from tests.support import every_schedule

pytestmark = pytest.mark.quick("compiled")

N = 2**14
FLOATS = some(["float32"], ["float64"])


def by_every_grouping(reduce, x, device, **options):
    """The reduction of all of x, beside an empty segment: by offsets, by ids, and as a column."""
    ids, columns = np.ones(len(x), "int32"), np.stack([x, x], 1)
    return [
        reduce(x, [0, 0, len(x)], device=device, **options)[1],
        reduce(x, segment_ids=ids, device=device, **options)[1],
        *reduce(columns, [0, 0, len(x)], device=device, **options)[1],
    ]


@pytest.mark.parametrize("dtype", some(["float32"], ["float64", "complex64"]))
@pytest.mark.parametrize("length", [6, N])
def test_a_product_that_leaves_the_range_only_in_another_order(device, dtype, length):
    large = 2.0 ** (np.finfo(dtype).maxexp - 2)
    for pair in ([4, 0.25], [2, 0.5], [large, 1 / large], [1 / large, large]):
        x = np.resize(np.array(pair, dtype), length)
        assert by_every_grouping(accy.segment_prod, x, device) == [1] * 4
        assert_same(
            accy.cumprod(x, device=device), np.resize(np.array([pair[0], 1], dtype), length)
        )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [400, N])
def test_a_product_comes_back_into_range(device, dtype, count):
    x = np.array([9] * count + [0], dtype)
    assert by_every_grouping(accy.segment_prod, x, device) == [0] * 4
    assert accy.cumprod(x, device=device)[-2:].tolist() == [np.inf, 0]
    for away in (16, 1 / 16):
        x = np.repeat(np.array([away, 1 / away, 3], dtype), [count, count, 1])
        assert by_every_grouping(accy.segment_prod, x, device) == [3] * 4
        assert accy.cumprod(x, device=device)[-1] == 3


@pytest.mark.parametrize("name", ["cpu", "compiled"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_a_sum_that_overflows_only_in_another_order(request, name, dtype):
    cpu, most = request.getfixturevalue(name), 2.0 ** (np.finfo(dtype).maxexp - 1)
    for pattern in ([most, -most], [-most, most, most, -most], [0, -most, most, most, -most]):
        x = np.resize(np.array(pattern, dtype), 20 * 1000)
        assert by_every_grouping(accy.segment_sum, x, cpu) == [0] * 4
        assert accy.sum(x) == accy.vecdot(x, np.ones_like(x)) == 0
        assert_same(accy.cumsum(x), np.cumsum(x))
        assert_same(accy.segment_cumsum(x, [0, x.size]), np.cumsum(x))
        assert_same(accy.cumsum(np.stack([x, x], 1), 0)[:, 1], np.cumsum(x))


@pytest.mark.parametrize(
    ("dtype", "gap"),
    [("float32", 20), pytest.param("float64", 45, marks=pytest.mark.full("vulkan"))],
)
def test_a_small_term_beside_the_greatest(device, dtype, gap):
    for length in (2, N):
        x = np.full(length, -gap, dtype)
        x[0] = 0
        exact = np.log1p(np.arange(length) * np.exp(-float(gap)))
        error = 2e-5 if dtype == "float32" else 1e-12
        np.testing.assert_allclose(accy.logcumsumexp(x, device=device), exact, error)
        totals = by_every_grouping(accy.segment_logsumexp, x[::-1], device)
        np.testing.assert_allclose(totals, exact[-1], error)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_variance_is_finite_if_it_fits_and_else_infinite(device, dtype):
    most, root = 0.9 * np.finfo(dtype).max, 2.0 ** (np.finfo(dtype).maxexp // 2)
    cases = [
        ([-most, -most, most, 1, most], np.inf),
        ([most] * 5, 0),
        ([root / 2, -root / 2] * (N // 2), (root / 2) ** 2),
        ([16 * root] + [0] * (N - 1), (16 * root / N) ** 2 * (N - 1)),
        ([4 * root, -4 * root] * 3, np.inf),
        ([16 / root, -16 / root] * 3, (16 / root) ** 2),
        ([1, np.inf, 2], np.nan),
        ([np.inf], np.nan),
        ([most, -most, np.nan], np.nan),
    ]
    for x, variance in cases:
        results = by_every_grouping(accy.segment_var, np.array(x, dtype), device)
        np.testing.assert_allclose(results, variance, 1e-5, err_msg=str(x[:5]))


@pytest.mark.parametrize("dtype", some(["int64"], ["uint64"]))
def test_integers_are_centred_before_they_are_rounded(device, dtype):
    limits = np.iinfo(dtype)
    for origin in (17 * 10**17, limits.min, limits.max - 200):
        x = np.resize(np.array([origin, origin + 100, origin + 200], dtype), 3 * 6000)
        for rows in (x[:3], x):
            variances = by_every_grouping(accy.segment_var, rows, device)
            np.testing.assert_allclose(variances, 20_000 / 3, 1e-12)
        shares = accy.segment_softmax(
            np.array([origin + 1, origin], dtype), [0, 0, 2], device=device
        )
        np.testing.assert_allclose(shares, np.array([np.e, 1]) / (np.e + 1), 1e-12)
    ends = np.array([limits.min, limits.max], dtype)
    np.testing.assert_allclose(accy.segment_var(ends, [0, 2], device=device), 2.0**126, 1e-12)
    assert accy.segment_softmax(ends, [0, 2], device=device).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("x", "weight"),
    [
        (17 * 10**17 + np.int64([0, 100, 200]), 1),
        (17 * 10**17 + np.int64([0, 100, 200]), -10),
        (np.int32([2**31 - 1, 2**31 - 2, 2**31 - 3]), 2**31 - 1),
        (np.int64([-(2**62), 0, 2**62]), 2**40),
    ],
)
def test_weighted_integers_are_centred_before_they_are_rounded(device, x, weight):
    result = accy.segment_var(x, [0, 3], weights=np.full(3, weight, x.dtype), device=device)
    np.testing.assert_allclose(result, (int(x[1] - x[0]) * weight) ** 2 * 2 / 3, 1e-12)


@pytest.mark.parametrize("dtype", some(["float64"], ["float32"]))
@pytest.mark.parametrize("length", [9, 20_000])
def test_a_prefix_that_overflows_is_not_replaced_by_a_later_one(device, dtype, length):
    unit = 2.0 ** (np.finfo(dtype).maxexp - 1)
    for stride, start in product({1, length // 9, min(length // 9, 4)}, range(3)):
        x = np.zeros(length)
        x[start::stride][:7] = [0, 1, 0, 1, 0, -1.5, 1]
        exact, given = x.cumsum(), (x * unit).astype(dtype)
        for result in (
            accy.cumsum(given, device=device),
            accy.segment_cumsum(given, [0, length], device=device),
        ):
            is_finite = np.isfinite(result)
            np.testing.assert_array_equal(result[is_finite] / unit, exact[is_finite])


@pytest.mark.parametrize(
    ("reduce", "expected"),
    [
        (accy.segment_sum, 10**10 + 6),
        (accy.segment_mean, 5 * 10**9 + 3.0),
        (accy.segment_prod, 6 * 10**10),
        (accy.segment_logsumexp, 1e10),
        (accy.segment_var, (5 * 10**9 - 3.0) ** 2),
    ],
)
def test_a_row_and_its_weight_are_multiplied_in_the_results_dtype(device, reduce, expected):
    x, weights = np.int32([100_000, 2]), np.int32([100_000, 3])
    result = reduce(x, [0, 2], weights=weights, device=device)
    assert result.dtype == np.array(expected).dtype
    np.testing.assert_allclose(result, [expected], 1e-15)


def looped(a, b, h=0):
    with np.errstate(all="ignore"):
        states = accumulate(
            zip(a, b, strict=True), lambda h, t: t[0] * h + t[1], initial=b.dtype.type(h)
        )
        return np.array([*states][1:])


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_recurrence_meets_infinity(device, thin, dtype):
    a, b = np.ones((2, N), dtype)
    a[1] = np.inf
    for schedule in thin(every_schedule(accy.linear_scan, a, b, device=device)):
        assert_same(accy.linear_scan(a, b, device=device, schedule=schedule), looped(a, b))
    # An unstable one overflows, and the plain loop then keeps its sign.
    a, b = np.full(N, 2, dtype), np.random.default_rng(0).choice([-1, 1], N).astype(dtype)
    b[:2] = 8
    np.testing.assert_allclose(accy.linear_scan(a, b, device=device), looped(a, b), 1e-5)


SPECIAL = st.sampled_from([np.inf, -np.inf, np.inf, -np.inf, np.nan, 0])


@given(
    st.sampled_from([9, 70, 5000]),
    st.lists(st.tuples(st.integers(0, 1), st.floats(0, 0.999), SPECIAL), max_size=4),
    st.integers(0, 100),
)
def test_a_recurrence_has_the_plain_loops_special_values(device, length, specials, seed):
    """Its finite steps are exact, so that the signs that meet an infinity are certain."""
    random = np.random.default_rng(seed)
    lines = np.float32([random.choice(each, (16, length)) for each in ([-1, 1], [-1, 0, 0, 1])])
    for which, place, value in specials:
        lines[which, :, int(place * length)] = value
    expected = np.array([looped(a, b, 1) for a, b in zip(*lines, strict=True)])
    assert_same(accy.linear_scan(*lines, initial=1, device=device), expected)


EXACT = {
    "segment_prod": lambda rows: np.prod(rows),
    "segment_mean": lambda rows: sum(rows) / len(rows),
    "segment_var": lambda rows: sum(x * x for x in rows) / len(rows) - (sum(rows) / len(rows)) ** 2,
    "segment_max": max,
    "segment_min": min,
}


@pytest.mark.parametrize("name", EXACT)
@given(exponents=st.lists(st.integers(-120, 127), min_size=1, max_size=40), seed=st.integers(0, 9))
def test_any_magnitudes_against_exact_fractions(device, name, exponents, seed):
    x = np.ldexp(np.random.default_rng(seed).uniform(1, 1.99, len(exponents)), exponents)
    x, limits = x.astype("float32"), np.finfo("float32")
    exact = EXACT[name]([Fraction(each) for each in x.tolist()])
    (result,) = getattr(accy, name)(x, [0, x.size], device=device).tolist()
    if exact > float(limits.max):
        assert result == np.inf
    else:
        assert abs(result - float(exact)) <= 1e-5 * float(exact) + float(limits.smallest_normal)
