"""Each operator and function of `fuse` gives what NumPy gives, alone and in random expressions."""

import operator
from functools import partial
from itertools import product

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, assert_same_with_signs, some
from tests.special import around_integer_limits, cast, extreme, special_values
from tests.support import REAL_DTYPES, sample

pytestmark = pytest.mark.quick("compiled")

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
UNARY = [operator.neg, operator.pos, operator.invert, abs, np.isnan, np.isfinite, np.floor]
BINARY = [
    *(operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor),
    *(operator.lshift, operator.rshift, np.minimum, np.maximum, *COMPARISONS),
]
DIVISIONS = [operator.floordiv, operator.mod]
CARRIED = ["int32", "uint32", "int64", "uint64", "float32", "float64"]  # Kernels compute in these.
RELATIVE_ERROR = {"float32": 2e-5, "float64": 1e-12}


@pytest.fixture(autouse=True)
def _numpy_is_quiet():
    with np.errstate(all="ignore"):
        yield


def pairs(left, right):
    """Every pair of special values, and some random pairs."""
    grids = np.meshgrid(special_values(left), special_values(right))
    return [np.append(grid, sample(300, grid.dtype, seed)) for seed, grid in enumerate(grids)]


def takes(function, *operands):
    try:
        function(*operands)
    except (TypeError, OverflowError):
        return False
    return True


@pytest.mark.quick("plain_vulkan", dtype=["int8", "uint8", "int64", "uint64", "float16", "float64"])
@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_exact_operations_on_edge_values(device, dtype):
    x, y = pairs(dtype, dtype)
    unary = [each for each in UNARY if takes(each, x)]
    binary = [each for each in BINARY + DIVISIONS * (x.dtype.kind != "f") if takes(each, x, y)]

    def everything(x, y):
        return *(each(x) for each in unary), *(each(x, y) for each in binary)

    results = accy.fuse(everything)(x, y, device=device)
    for function, result, expected in zip(unary + binary, results, everything(x, y), strict=True):
        wanted = extreme(function, x, y) if function in (np.minimum, np.maximum) else expected
        assert_same_with_signs(result, wanted, function)


@pytest.mark.parametrize("dtype", some(["int8", "uint64"], ["uint16", "int32", "int64"]))
def test_integer_powers_wrap(device, dtype):
    def powers(x, y):
        return x ** np.maximum(y, 0), x**2, x**3

    assert_same(
        accy.fuse(powers)(*pairs(dtype, dtype), device=device), powers(*pairs(dtype, dtype))
    )


@pytest.mark.quick("plain_vulkan", dtype=["float64"])
@pytest.mark.parametrize(
    "dtype", some(CARRIED, [each for each in REAL_DTYPES if each not in CARRIED])
)
def test_astype(device, dtype):
    special = around_integer_limits if "float" in dtype else special_values
    x = np.append(special(dtype), sample(300, dtype))
    results = accy.fuse(lambda x: tuple(map(x.astype, REAL_DTYPES)))(x, device=device)
    for target, result in zip(REAL_DTYPES, results, strict=True):
        assert_same_with_signs(result, cast(x, target), target)


@pytest.mark.parametrize("dtype", some(["float32", "float64"], ["float16"]))
def test_a_constant_changes_no_sign(device, dtype):
    """Compilers know shortcuts for these, which are wrong for -0, an infinity or a NaN."""

    def shortcuts(x):
        zero = (x.astype("int32") & 0).astype(dtype)
        sums = x + 0.0, 0.0 + x, 0.0 - x, x - 0.0, x - -0.0, x + zero, x + (x < x), x - x, x + -x
        choices = np.where(x < 0, x, 0), np.where(x > 0, x, 0), np.where(x < 0, 0, x)
        return *sums, *choices, x * 0.0, x * -0.0, x * 1.0, x * zero, 0.0 / x, x / x, x / 0.0

    x = special_values(dtype)
    expected = shortcuts(x)
    for k, result in enumerate(accy.fuse(shortcuts)(x, device=device)):
        assert_same_with_signs(result, expected[k], k)


@pytest.mark.parametrize("dtypes", [("int64", "uint64"), ("uint64", "int8"), ("int32", "uint32")])
def test_integers_of_mixed_signedness_compare_exactly(device, dtypes):
    x, y = pairs(*dtypes)
    results = accy.fuse(lambda x, y: tuple(f(x, y) for f in COMPARISONS))(x, y, device=device)
    for compare, result in zip(COMPARISONS, results, strict=True):
        assert result.tolist() == [*map(compare, x.tolist(), y.tolist())], compare


@pytest.mark.parametrize("dtype", some(["int8", "uint64"], ["uint32", "int64"]))
def test_any_python_integer_compares_exactly(device, dtype):
    def compared(x, n):
        frozen = x < -(2**70), x != 2**64, x > -1
        return *(f(x, n) for f in COMPARISONS), n < x, *frozen

    x, fused = special_values(dtype), accy.fuse(compared)
    for n in (-(2**70), -(2**63), -129, -1, 0, 1, 127, 128, 2**32, 2**63, 2**64 - 1, 2**64):
        expected = tuple(each.astype(bool) for each in compared(x.astype(object), n))
        assert_same(fused(x, n, device=device), expected, n)


def test_a_product_is_rounded_before_it_is_added(device):
    def step(x, y):
        return x * y - 1, (x + 4096) - 4096

    for dtype in ("float16", "float32", "float64"):
        x = sample(500, dtype) + 2
        assert_same(accy.fuse(step)(x, 1 / x, device=device), step(x, 1 / x))


def random_steps(random, values, count):
    """Steps that NumPy takes, each a function and the places of its operands among the values."""
    steps, values = [], list(values)
    while len(steps) < count:
        dtype, number = random.choice(REAL_DTYPES), [3, -2, 0.75, True][random.integers(4)]
        binary = (BINARY + DIVISIONS)[random.integers(len(BINARY + DIVISIONS))]
        binary = partial(extreme, binary) if binary in (np.minimum, np.maximum) else binary
        function, arity = [
            (UNARY[random.integers(len(UNARY))], 1),
            (lambda x, dtype=dtype: cast(x, dtype), 1),
            (lambda x, f=binary, n=number: f(x, n), 1),
            (lambda x, f=binary, n=number: f(n, x), 1),
            *[(binary, 2)] * 4,
            (np.where, 3),
        ][random.integers(9)]
        places = random.integers(len(values), size=arity)
        operands = [values[place] for place in places]
        if takes(function, *operands):
            result = function(*operands)
            if not (binary in DIVISIONS and result.dtype.kind == "f"):  # Those may round otherwise.
                steps.append((function, places))
                values.append(result)
    return steps


@pytest.mark.parametrize("seed", some(range(4), range(4, 60)))
def test_random_expressions(device, seed):
    random = np.random.default_rng(seed)
    dtypes = [REAL_DTYPES[seed % len(REAL_DTYPES)], *random.choice(REAL_DTYPES, 3)]
    inputs = [
        random.choice(np.append(special_values(each), sample(20, each)), 1001) for each in dtypes
    ]
    steps = random_steps(random, inputs, 24)

    def expression(*values):
        for function, places in steps:
            values = (*values, function(*(values[place] for place in places)))
        return values

    results, values = accy.fuse(expression)(*inputs, device=device), expression(*inputs)
    for k, step in enumerate(steps, len(inputs)):
        assert_same_with_signs(results[k], values[k], (k, step))


def spread(dtype, count, seed):
    """Floats of both signs: of every magnitude, of those where exp is finite, and near 1."""
    random, limits = np.random.default_rng(seed), np.finfo(dtype)
    ranges = (limits.minexp - limits.nmant, limits.maxexp), (-9, 9.6)
    exponents = [random.uniform(*ends, count) for ends in ranges]
    near_one = 1 + random.uniform(-1, 1, count) * 2 ** random.uniform(-limits.nmant, 0, count)
    magnitudes = np.concatenate([*np.exp2(exponents), near_one])
    return random.permutation(magnitudes * random.choice([-1, 1], 3 * count)).astype(dtype)


def hard_pairs(dtype):
    both = zip(pairs(dtype, dtype), range(2), strict=True)
    return [np.append(each, spread(dtype, 4000, seed)) for each, seed in both]


def assert_within(result, exact, allowed, note):
    """`exact` is in long double. Infinities, NaNs and the signs of zeros must be NumPy's."""
    rounded = exact.astype(result.dtype)
    is_special = ~np.isfinite(rounded) | (exact == 0)
    assert_same_with_signs(result[is_special], rounded[is_special], note)
    allowed = np.maximum(allowed, 2 * np.finfo(result.dtype).smallest_subnormal)
    wrong = np.flatnonzero(~is_special & ~(abs(result - exact) <= allowed))[:5]
    assert not wrong.size, f"{note} at {wrong}: {result[wrong]} for {exact[wrong]}"


@pytest.mark.quick("plain_vulkan", dtype=["float64"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_division_and_sqrt_are_within_four_units(device, dtype):
    def both(x, y):
        return x / y, np.sqrt(x)

    x, y = hard_pairs(dtype)
    results, exact = accy.fuse(both)(x, y, device=device), both(*np.longdouble([x, y]))
    for name, result, wanted in zip(["/", "sqrt"], results, exact, strict=True):
        assert result.dtype == dtype
        unit = np.spacing(np.nextafter(abs(wanted).astype(dtype), 0))
        assert_within(result, wanted, 4 * unit, name)


@pytest.mark.parametrize("dtype", some(["float32", "float64"], ["float16"]))
def test_floor_division_and_remainder_of_floats(device, dtype):
    x, y = hard_pairs(dtype)
    quotient, remainder = accy.fuse(lambda x, y: (x // y, x % y))(x, y, device=device)
    assert_same_with_signs(remainder, x % y, "%")
    # A quotient too large to have a fraction may round as a division does.
    is_large = np.isfinite(x // y) & (abs(x // y) >= 2 ** (np.finfo(dtype).nmant - 2))
    assert_same_with_signs(quotient[~is_large], (x // y)[~is_large], "//")
    np.testing.assert_allclose(quotient[is_large], (x // y)[is_large], 4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", RELATIVE_ERROR)
def test_the_accuracy_of_exp_and_its_kin(device, dtype):
    def kin(x, y):
        return np.exp(x), np.log(x), np.log1p(x), np.tanh(x), x**y, np.logaddexp(x, y)

    x, y = hard_pairs(dtype)
    results, exact = accy.fuse(kin)(x, y, device=device), kin(*np.longdouble([x, y]))
    scales = [*map(abs, exact)]
    # Near its zero, logaddexp is the difference of two larger terms, in NumPy too.
    scales[-1] = np.maximum(scales[-1], abs(np.maximum(x, y)))
    names = "exp", "log", "log1p", "tanh", "**", "logaddexp"
    for name, result, wanted, scale in zip(names, results, exact, scales, strict=True):
        assert result.dtype == dtype
        assert_within(result, wanted, RELATIVE_ERROR[dtype] * scale, name)


@pytest.mark.parametrize(
    "dtype", some(["uint8"], sorted({*REAL_DTYPES} - {"uint8", *RELATIVE_ERROR}))
)
def test_float_functions_of_other_dtypes_have_numpys_dtype(device, dtype):
    def functions(x):
        return np.sqrt(x), np.exp(x), np.log(x), np.log1p(x), np.tanh(x), np.logaddexp(x, x), x / 3

    x = special_values(dtype)
    for result, expected in zip(accy.fuse(functions)(x, device=device), functions(x), strict=True):
        error = RELATIVE_ERROR.get(expected.dtype.name, 2**-10)  # float16 may round the other way.
        np.testing.assert_allclose(result, expected, error, strict=True)


@pytest.mark.parametrize("left", REAL_DTYPES)
def test_every_pair_of_dtypes_promotes_as_in_numpy(left, full):
    """The tracer settles dtypes for every device, so the CPU is enough."""
    functions = [*BINARY, *DIVISIONS, operator.truediv, operator.pow, np.logaddexp]
    x, others = np.array([1, 0, 5]).astype(left), [True, 3, 0.5, np.int8(3), np.float32(3)]
    others += [np.array([2, 1, 1]).astype(right) for right in REAL_DTYPES]
    others = others if full else others[: 6 + REAL_DTYPES.index(left)]  # Each pair once.
    for function, y in product([*functions, lambda x, y: np.where(x, x, y)], others):
        for operands in ((x, y), (y, x)):
            if takes(function, *operands):
                result, expected = accy.fuse(function)(*operands), function(*operands)
                assert_same(result, expected, (function, operands))
            else:
                with pytest.raises(TypeError):
                    accy.fuse(function)(*operands)
