"""An answer does not depend on the array's size or device, even for the special values.

tests/expressions/test_arithmetic.py takes the same values through every ufunc of `fuse`.
"""

from functools import partial
from itertools import accumulate, product

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, assert_same_with_signs, some
from tests.special import around_integer_limits, cast, extreme, special_values
from tests.support import REAL_DTYPES, every_schedule

pytestmark = pytest.mark.quick("compiled")

FLOATS = ["float32", "float64", "float16"]
INTEGERS = [each for each in REAL_DTYPES if "int" in each]
DTYPES = some(FLOATS[:1], [each for each in REAL_DTYPES if each != "float32"])
EXTREMES = {"min": np.minimum, "max": np.maximum}


@pytest.fixture(autouse=True)
def _numpy_is_quiet():
    with np.errstate(all="ignore"):
        yield


def pairs(dtype):
    """Each pair is a row. Two elements have only one order of combining."""
    return np.array([*product(special_values(dtype), repeat=2)], dtype)


def each_way_to_reduce(name, rows, device, **options):
    """The reduction of each row, by offsets and by ids in no order."""
    reduce, (count, length) = getattr(accy, f"segment_{name}"), rows.shape
    yield reduce(rows.ravel(), np.arange(count + 1) * length, device=device, **options)
    ids = np.tile(np.arange(count), length)
    yield reduce(rows.T.ravel(), segment_ids=ids, device=device, **options)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_sum_of_every_pair(device, dtype):
    """The sign of a zero sum is not promised."""
    x = pairs(dtype)
    assert_same(accy.cumsum(x, 1, device=device), x.cumsum(1))
    for result in each_way_to_reduce("sum", x, device):
        assert_same(result, x.cumsum(1)[:, 1])


@pytest.mark.full("compiled")
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_product_of_every_pair(device, dtype):
    x = pairs(dtype)
    expected = x.cumprod(1)[:, 1]
    scanned = accy.cumprod(x, 1, device=device)[:, 1]
    for result in (scanned, *each_way_to_reduce("prod", x, device)):
        if dtype == "float64":  # A GPU adds the rounding error back, and may break a tie otherwise.
            is_neighbour = (result != expected) & (np.nextafter(result, expected) == expected)
            is_ordinary = np.isfinite(expected) & (expected != 0)
            result = np.where(is_neighbour & is_ordinary, expected, result)
        assert_same_with_signs(result, expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EXTREMES)
def test_extremes_of_every_pair(device, name, dtype):
    x = pairs(dtype)
    expected = extreme(EXTREMES[name], *x.T)
    scanned = getattr(accy, f"cum{name}")(x, 1, device=device)
    assert_same_with_signs(scanned, np.stack([x[:, 0], expected], 1))
    for result in (*each_way_to_reduce(name, x, device), getattr(accy, name)(x, 1, device=device)):
        assert_same_with_signs(result, expected)
    places = getattr(accy, f"segment_arg{name}")(
        x.ravel(), np.arange(len(x) + 1) * 2, device=device
    )
    assert_same(places, getattr(np, f"arg{name}")(x, 1) + 2 * np.arange(len(x)))


@pytest.mark.parametrize("dtype", some(FLOATS[:1], FLOATS[1:]))
@pytest.mark.parametrize("name", some(["max"], ["min"]))
def test_one_zero_of_the_winning_sign_decides(device, thin, name, dtype):
    """Wherever it lies, and on both sides of the lengths at which the NumPy form changes."""
    winner = np.array(-0.0 if name == "min" else 0.0, dtype)
    scan, reduce = getattr(accy, f"cum{name}"), getattr(accy, name)
    for length in (3, 70, 20_000):
        for schedule in thin(every_schedule(scan, np.zeros(length, dtype), device=device)):
            for at in (0, length // 2, length - 1):
                x = np.where(np.arange(length) == at, winner, -winner)
                expected = np.where(np.arange(length) >= at, winner, -winner)
                assert_same_with_signs(scan(x, device=device, schedule=schedule), expected)
                assert_same_with_signs(reduce(x, device=device), winner)
        rows = np.where(np.eye(4, length, -1), winner, -winner)  # The first has no winner.
        for result in each_way_to_reduce(name, rows, device):
            assert_same_with_signs(result, np.array([-winner, winner, winner, winner]))


@pytest.mark.parametrize("dtype", [*FLOATS, "longdouble"])
@pytest.mark.parametrize("name", EXTREMES)
def test_zeros_with_a_scans_options(cpu, name, dtype):
    ufunc, scan = EXTREMES[name], getattr(accy, f"cum{name}")
    x = np.array([*product([0.0, -0.0], repeat=4)], dtype).T
    forwards = np.array([*accumulate(x, partial(extreme, ufunc))])
    assert_same_with_signs(scan(x, 0), forwards)
    assert_same_with_signs(scan(x[::-1], 0, reverse=True)[::-1], forwards)
    assert_same_with_signs(scan(x, 0, exclusive=True)[1:], forwards[:-1])
    assert_same_with_signs(scan(x[1:], 0, initial=x[0]), forwards[1:])
    assert_same_with_signs(accy.scan(accy.Operator(ufunc, -ufunc(np.inf, -np.inf)), x, 0), forwards)


@pytest.mark.parametrize("dtype", some(FLOATS[:1], FLOATS[1:]))
def test_subnormals_add_up(device, thin, dtype):
    """Such sums are exact, in any order."""
    for length in (2, 20_000):
        units = np.random.default_rng(0).integers(-3, 4, length) | 1
        x = units.astype(dtype) * np.finfo(dtype).smallest_subnormal
        expected = units.cumsum().astype(dtype) * np.finfo(dtype).smallest_subnormal
        for schedule in thin(every_schedule(accy.cumsum, x, device=device)):
            assert_same(accy.cumsum(x, device=device, schedule=schedule), expected)
        assert_same(accy.sum(x, device=device), expected[-1])
    assert_same(accy.segment_mean(x[[0, 0]], [0, 2], device=device), x[:1])


@pytest.mark.full("compiled")
@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_and_searches(device, dtype):
    values = special_values(dtype)
    x = np.random.default_rng(0).permutation(np.tile(values, 3))
    ordered = np.sort(x, stable=True)
    assert_same_with_signs(accy.sort(x, device=device), ordered)
    assert_same(accy.argsort(x, device=device), np.argsort(x, stable=True))
    for side in ("left", "right"):
        found = accy.searchsorted(ordered, values, side=side, device=device)
        assert_same(found, ordered.searchsorted(values, side))
    assert_same(accy.unique(x, device=device), np.unique(x))
    assert_same(accy.flatnonzero(x, device=device), np.flatnonzero(x))
    best, places = accy.top_k(x, x.size // 2 + 3, device=device)
    assert_same(best, ordered[::-1][: best.size])
    assert_same_with_signs(best, x[places])


CASTS = [("float32", "int32"), ("float64", "uint64"), ("float16", "uint8")]
EVERY_CAST = [
    pytest.param(*each, marks=() if each in CASTS else pytest.mark.full)
    for each in product(FLOATS, INTEGERS)
]


@pytest.mark.parametrize(("source", "target"), EVERY_CAST)
def test_floats_become_integers_by_one_rule(device, source, target):
    x = around_integer_limits(source)
    expected, alone = cast(x, target), np.arange(x.size + 1)
    assert_same(accy.segment_sum(x, alone, dtype=target, device=device), expected)
    assert_same(accy.cumsum(x, dtype=target, device=device), expected.cumsum(dtype=target))
    assert_same(accy.full(x.shape, x, target, device=device), expected)
    for place in ("cpu", device):
        given, out = (accy.asarray(each, place) for each in (x, np.ones_like(expected)))
        assert_same(accy.segment_sum(given, alone, out=out, device=device), expected)
        assert_same(accy.full(x.shape, given, target, device=device), expected)


@pytest.mark.parametrize(("source", "target"), [*product([*FLOATS, "longdouble"], INTEGERS)])
def test_a_cast_on_the_host_is_the_same_for_an_element_alone(cpu, source, target):
    """NumPy's own has one answer in its vector loop, and another for the elements left over."""
    x = around_integer_limits("float64" if source == "longdouble" else source)
    for number, expected in zip(x.astype(source), cast(x, target), strict=True):
        assert_same(accy.full(1, number, target), expected[None])
        assert_same(accy.cummax(number[None], out=np.ones(1, target)), expected[None])
