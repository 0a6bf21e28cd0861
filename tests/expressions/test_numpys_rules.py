"""A fused function has the dtypes, the errors and the values of the function undecorated."""

import operator
from functools import partial

import numpy as np
import pytest

import accy
from accy.expressions.tracing import COMPARISONS, UFUNCS
from tests.contract.checks import assert_same, some, watch
from tests.support import COMPLEX_DTYPES, REAL_DTYPES

DTYPES = [*REAL_DTYPES, *COMPLEX_DTYPES, "longdouble"]
OPERATORS = [
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod),
    *(operator.pow, operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift),
    *COMPARISONS.values(),
]
BY_NAME = sorted(UFUNCS, key=lambda ufunc: ufunc.__name__)
UNARY = [operator.neg, operator.pos, operator.invert, abs, *(f for f in BY_NAME if f.nin == 1)]
BINARY = [
    *OPERATORS,
    *(ufunc for ufunc in BY_NAME if ufunc.nin == 2),
    lambda x, y: np.where(x, x, y),
    lambda x, y: np.where(y, 2, x),
]
NUMBERS = [
    *(True, False, 0, 1, 2, 3, -1, -2, 128, 300, -300, 2**31, 2**63, 2**64, -(2**70), 2**1100),
    *(0.0, -0.0, 0.5, 1.0, 2.0, -1.0, 2.5, 1e300, np.inf, np.nan, 2j),
    *(np.True_, np.int8(-1), np.uint64(2), np.int64(2), np.float16(0.5), np.float32(0.5)),
    *(np.float64(2), np.array(0.5, "float32"), np.array(-1, "int16"), np.complex64(2)),
]


@pytest.fixture(autouse=True)
def _numpy_is_quiet():
    with np.errstate(all="ignore"):
        yield


def values_of(dtype, shift=0):
    kind = np.dtype(dtype).kind
    floats = [-np.inf, -0.0, np.nan, 0.5, 2, -1.5]
    values = floats if kind in "fc" else [0, 1, 2, 3, 5, 100 if kind in "bu" else -2]
    return np.roll(np.array(values).astype(dtype), shift)


def assert_identical(result, expected, note=""):
    assert_same(result, expected, note)
    if expected.dtype.kind == "f":
        signs = (
            np.signbit(each)[~np.isnan(expected)] for each in (accy.to_numpy(result), expected)
        )
        assert_same(*signs, note)


def assert_as_undecorated(function, *arguments):
    note = function, arguments
    try:
        expected = function(*arguments)
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else type(error)
        with pytest.raises(kind):
            pytest.fail(f"{note} gave {accy.fuse(function)(*arguments)}, and not {error!r}")
    else:
        assert_same(accy.fuse(function)(*arguments), expected, note)


def test_any_python_integer_chooses_between_complex_numbers():
    assert_as_undecorated(lambda z, n: np.where(n, 2, z), np.array([1j, 3]), 2**63)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_function_of_every_kind_of_operand(dtype, full):
    """The rules are settled before a device is involved, so the CPU is enough."""
    x, random = values_of(dtype), np.random.default_rng(DTYPES.index(dtype))
    for function in UNARY:
        assert_as_undecorated(function, x)
    for function in BINARY:
        for y in [*NUMBERS, *(values_of(other, 1) for other in DTYPES)]:
            if full or random.random() < (0.5 if function in (operator.pow, np.power) else 0.03):
                assert_as_undecorated(function, x, y)
                assert_as_undecorated(function, y, x)
                if not np.ndim(y):  # A partial is a function of its own, so y is a constant.
                    assert_as_undecorated(partial(with_second, function, y), x)
                    assert_as_undecorated(partial(function, y), x)


def with_second(function, y, x):
    return function(x, y)


@pytest.mark.parametrize("dtype", some(["float32", "float16"], ["float64"]))
def test_the_exponents_for_which_numpy_takes_a_shortcut(device, dtype):
    def literals(x):
        return x**0.5, x**2, x**1, x**0, x**2.0, x ** x.dtype.type(1), x**-1

    x = np.array([-np.inf, -0.0, 0.0, np.inf, np.nan, -4, 0.25, 16], dtype)
    for result, expected in zip(accy.fuse(literals)(x, device=device), literals(x), strict=True):
        assert_identical(result, expected)
    special, fused = x[:5], accy.fuse(lambda x, n: (x**n, np.power(x, n)))
    for n in (0.5, 2.0, -1.0, 0.0, 1.0, 3.0, x.dtype.type(0.5), np.array(0.5, dtype)):
        for result, expected in zip(
            fused(special, n, device=device), (special**n, np.power(special, n)), strict=True
        ):
            assert_identical(result, expected, n)
    rough = np.random.default_rng(0).uniform(-9, 9, 99).astype(dtype)
    for n in (2.0, 1.0, 0.0):
        assert_identical(fused(rough, n, device=device)[0], rough**n, n)


def test_an_array_of_exponents_takes_the_shortcut_only_if_it_is_one_number(device):
    x, fused = np.float32([-np.inf, -0.0]), accy.fuse(lambda x, n: x**n)
    for shape in ((), (1,), (2,)):
        n = np.full(shape, 0.5, "float32")
        assert_identical(fused(accy.asarray(x, device), accy.asarray(n, device)), x**n, shape)


def test_a_column_of_exponents_takes_no_shortcut_at_any_width(device):
    """NumPy's own answer depends on the length of the rows."""
    fused, n = accy.fuse(lambda x, n: x**n), np.full((2, 1), 0.5, "float32")
    for width in (4, 5000):
        x = np.full((2, width), -np.inf, "float32")
        assert_same(fused(x, n, device=device), -x)


def test_a_root_in_an_operator(device):
    x = np.float32([-np.inf, -np.inf])
    roots = accy.Operator(lambda a, b: np.maximum(a, np.where(np.isnan(b**0.5), b, 7)), -np.inf)
    assert_same(accy.scan(roots, x, device=device), x)


def test_the_square_of_bools(device):
    x, fused = np.array([True, False]), accy.fuse(lambda x, n: (x**2, x**n, np.power(x, 2)))
    for n in (2, 3, 2):
        assert_same(fused(x, n, device=device), (x**2, x**n, np.power(x, 2)))


def test_the_powers_of_a_vulkan_array(vulkan):
    halves, bools = np.float16([-np.inf, -0.0, 4]), np.array([True, False])
    assert_identical(accy.asarray(halves, vulkan) ** 0.5, halves**0.5)
    assert_identical(np.power(accy.asarray(halves[:2], vulkan), 0.5), np.power(halves[:2], 0.5))
    assert_same(accy.asarray(bools, vulkan) ** 2, bools**2)
    x = same = accy.asarray(halves, vulkan)
    x **= 0.5
    assert_identical(same, halves**0.5)


def test_a_negative_power_of_an_integer_is_refused(device):
    x, message = accy.asarray(np.int32([2, 1, 3]), device), "^accy.fuse: Integers to negative"
    power, less_one = accy.fuse(lambda x, n: x**n), accy.fuse(lambda x, n: 2 ** (x - n))
    for _ in range(2):  # A repeat must look again.
        assert_same(power(x, x), np.int32([4, 1, 27]))
        assert_same(less_one(x, 1), np.int32([2, 1, 4]))
        for n in (-1, np.int8(-1), *(accy.asarray(np.int32(n), device) for n in ([1, 1, -1], -1))):
            with pytest.raises(ValueError, match=message):
                power(x, n)
        with pytest.raises(ValueError, match=message):
            less_one(x, 2)
    with pytest.raises(ValueError, match=message):
        accy.fuse(lambda x: x**-1)(x)
    assert power(np.int32([]), np.int32([-1]), device=device).shape == (0,)


def test_a_refused_power_leaves_out_as_it_was(vulkan):
    x = accy.asarray(np.int32([2, 3]), vulkan)
    for n in (-1, accy.asarray(np.int32([2, -1]), vulkan)):
        with pytest.raises(ValueError, match="negative integer powers"):
            x **= n
        assert_same(x, np.int32([2, 3]))


def test_only_an_array_of_signed_exponents_is_looked_through(gpu, monkeypatch):
    x = accy.asarray(np.int32([2, 3]), gpu)
    seen = watch(gpu, monkeypatch)
    accy.fuse(lambda x, n: (x**n, x**3, x ** x.astype(np.uint8), x**0.5))(x, 2)
    assert (len(seen["run"]), len(seen["download"])) == (1, 0)


def test_in_an_operator_a_negative_power_of_an_integer_is_its_whole_part(device):
    def combine(a, b):
        """It keeps the latest base that is not 0, with its exponent, and their power."""
        latest = b[0], b[1], b[0] ** b[1]
        return tuple(np.where(b[0] != 0, *pair) for pair in zip(latest, a, strict=True))

    bases, exponents = np.int32([1, 2, -1, -1, 1, -3, 3]), np.int32([0, -1, -3, -2, -5, -2, 2])
    fields = bases, exponents, np.ones_like(bases)
    powers = accy.scan(accy.Operator(combine, (0, 0, 0)), fields, device=device)[2]
    assert_same(powers, np.int32([1, 0, -1, 1, 1, 0, 9]))
    with pytest.raises(ValueError, match="negative integer powers"):
        accy.scan(accy.Operator(lambda a, b: a + b**-1, 0), bases, device=device)
