"""The ufuncs that kernels put together from other steps give what NumPy gives."""

import functools
import platform
import re

import numpy as np
import pytest

import accy
from accy.cuda.ptx import compile_ptx
from accy.errors import DeviceLimitExceeded
from accy.runtime.reference import H100
from tests.conftest import GPUS
from tests.contract.checks import assert_same, assert_same_with_signs, some
from tests.expressions.test_arithmetic import (
    RELATIVE_ERROR,
    assert_within,
    hard_pairs,
    pairs,
    takes,
)
from tests.gpus import Described, blank
from tests.special import extreme, special_values
from tests.support import REAL_DTYPES

EXACT = [
    *(np.square, np.sign, np.ceil, np.trunc, np.rint, np.isinf, np.signbit, np.fabs, np.copysign),
    *(np.fmin, np.fmax, np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
]
CIRCULAR = [np.sin, np.cos, np.tan]
INVERSE = [np.arcsin, np.arccos, np.arctan, np.arctan2]
EXPONENTIAL = [np.expm1, np.exp2, np.log2, np.log10, np.sinh, np.cosh, np.hypot]
APPROXIMATE = [*CIRCULAR, *INVERSE, *EXPONENTIAL]
FAMILIES = {"circular": CIRCULAR, "inverse": INVERSE, "exponential": EXPONENTIAL}
# Units in the last place, far fewer than the manual allows. Vulkan's float64 exp needs the most.
UNITS = {"circular": 5, "inverse": 5, "exponential": 100}


pytestmark = pytest.mark.quick("compiled")


@pytest.fixture(autouse=True)
def _numpy_is_quiet():
    with np.errstate(all="ignore"):
        yield


def each_of(ufuncs):
    return lambda x, y: tuple(ufunc(*(x, y)[: ufunc.nin]) for ufunc in ufuncs)


def is_left_to_numpy(request):
    """So is a small call on the CPU, unless the test has asked for the compiled kernels."""
    return request.node.callspec.params["device"] == "cpu"


def with_neighbours(x):
    both = np.concatenate([x, np.nextafter(x, 0), np.nextafter(x, np.inf)])
    return np.concatenate([both, -both])


def near_quarter_turns(dtype):
    """For each exponent, a float that is very near a multiple of pi / 2, by continued fractions."""
    import mpmath

    limits, found = np.finfo(dtype), []
    with mpmath.workprec(1400):
        for place in range(-limits.nmant, limits.maxexp - limits.nmant):
            rest, (earlier, best) = mpmath.frac(mpmath.ldexp(2 / mpmath.pi, place)), (0, 1)
            while (later := int(1 / rest) * best + earlier) < 2 ** (limits.nmant + 1):
                rest, earlier, best = mpmath.frac(1 / rest), best, later
            found.append(np.ldexp(float(best), place))
    return np.array(found, dtype)


@functools.cache
def arguments(dtype):
    """Those that are hard for any function, then those that are for these, and then plain ones."""
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    greatest = np.longdouble(limits.max)
    overflows = [np.log(greatest), np.arccosh(greatest), limits.maxexp]
    seams = np.array([*overflows, *np.arange(1, 9) / 8, 0.5**0.5, 40], dtype)
    turns = (np.arange(1, 200) * np.pi / 4).astype(dtype)
    edges = with_neighbours(np.concatenate([seams, turns, near_quarter_turns(dtype)]))
    x = np.concatenate([edges, *(random.uniform(-end, end, 2000) for end in (1, 8, 1e4))])
    plain = x, random.permutation(x)
    return [np.append(*both).astype(dtype) for both in zip(hard_pairs(dtype), plain, strict=True)]


@pytest.mark.parametrize(
    "dtype",
    some(
        quick := ["int8", "uint64", "float16", "float32", "float64"],
        [each for each in REAL_DTYPES if each not in quick],
    ),
)
def test_exact_operations(device, dtype):
    x, y = pairs(dtype, dtype)
    ufuncs = [each for each in EXACT if takes(each_of([each]), x, y)]
    if x.dtype.kind == "f":
        halves = np.arange(-4, 5) / 2 + 2.0 ** np.array([[0], [np.finfo(dtype).nmant]])
        ties = np.append(with_neighbours(halves.ravel().astype(dtype)), -x[np.isnan(x)][0])
        x, y = np.append(x, ties), np.append(y, ties[::-1])
    else:
        ufuncs.append(np.reciprocal)
    results = accy.fuse(each_of(ufuncs))(x, y, device=device)
    for ufunc, result, expected in zip(ufuncs, results, each_of(ufuncs)(x, y), strict=True):
        if ordered := {np.fmin: np.minimum, np.fmax: np.maximum}.get(ufunc):
            expected = np.where(x == y, extreme(ordered, x, y), expected)
        assert_same_with_signs(result, expected, ufunc)


@pytest.mark.parametrize("dtype", some(["float32", "float64"], ["float16"]))
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.quick("plain_vulkan", dtype=["float64"])
def test_accuracy(request, device, family, dtype):
    ufuncs, (x, y) = FAMILIES[family], arguments(dtype)
    fused = accy.fuse(each_of(ufuncs))
    results, exact = fused(x, y, device=device), each_of(ufuncs)(*np.longdouble([x, y]))
    for ufunc, result, wanted in zip(ufuncs, results, exact, strict=True):
        assert result.dtype == dtype
        unit = np.spacing(np.nextafter(abs(wanted).astype(dtype), 0))
        allowed = (2 if dtype == "float16" else UNITS[family]) * unit
        if is_left_to_numpy(request) and dtype != "float16":
            allowed = RELATIVE_ERROR[dtype] * (1 if ufunc in (np.sin, np.cos) else abs(wanted))
        assert_within(result, wanted, allowed, ufunc)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("device", ["compiled", *GPUS], indirect=True)
def test_whole_answers_are_exact(device, dtype):
    """NumPy's own are not: with AVX-512, its float32 log10 of 100 is not 2."""

    def call(ufunc, x, y=1):
        x, y = (np.array(each, dtype) for each in np.broadcast_arrays(x, y))
        return accy.fuse(each_of(EXPONENTIAL))(x, y, device=device)[EXPONENTIAL.index(ufunc)]

    limits = np.finfo(dtype)
    twos = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    assert_same(call(np.exp2, twos), np.ldexp(1.0, twos).astype(dtype))
    assert_same(call(np.log2, np.ldexp(1.0, twos)), twos.astype(dtype))
    tens = np.arange(-(most := int(np.log10(limits.max))) + 1, most + 1)
    assert_same(call(np.log10, [float(f"1e{n}") for n in tens]), tens.astype(dtype))
    assert_same(call(np.hypot, [3, 5, 8, 20], [4, 12, 15, 21]), np.array([5, 13, 17, 29], dtype))
    assert_same(call(np.cosh, [0, limits.eps]), np.ones(2, dtype))


@pytest.mark.parametrize("dtype", ["complex64", "complex128", "longdouble"])
def test_the_dtypes_that_only_numpy_has(compiled, dtype):
    x = np.tile(special_values("float32"), 300).astype(dtype)
    if x.dtype.kind == "c":
        x.imag = np.random.default_rng(0).permutation(x.real)
    ufuncs = [f for f in (*EXACT, *APPROXIMATE, np.reciprocal) if takes(each_of([f]), x, x)]
    assert_same(accy.fuse(each_of(ufuncs))(x, x[::-1]), each_of(ufuncs)(x, x[::-1]))


def test_in_an_operator(device):
    def combine(a, b):
        return np.hypot(a[0], b[0]), np.fmax(a[1], b[1])

    x = np.random.default_rng(0).uniform(-1e30, 1e30, 3000).astype("float32")
    gappy = np.where(x > 0, np.nan, x)
    lengths, most = accy.scan(accy.Operator(combine, (0, np.nan)), (abs(x), gappy), device=device)
    np.testing.assert_allclose(lengths, np.hypot.accumulate(np.float64(abs(x))), 2e-5)
    assert_same(most, np.fmax.accumulate(gappy))


def test_on_a_vulkan_array(vulkan):
    x = np.int16([-3, 0, 30_000])
    result = np.sin(accy.asarray(x, vulkan))
    assert result.device == vulkan
    np.testing.assert_allclose(accy.to_numpy(result), np.sin(x), 1e-6, strict=True)


def test_each_approximation_counts_as_a_long_step():
    for ufunc in APPROXIMATE:

        def combine(a, b, ufunc=ufunc):
            return functools.reduce(lambda x, _: each_of([ufunc])(x, b)[0], range(11), a)

        with pytest.raises(DeviceLimitExceeded, match="550 steps"):
            accy.scan(accy.Operator(combine, 0), np.ones(2))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nvrtc_builds_them_with_no_spills(dtype):
    call = Described(accy.fuse(each_of(EXACT + APPROXIMATE)), blank(9, dtype), blank(9, dtype))
    (stage,) = call.plan(H100).stages
    _, log = compile_ptx(stage.kernel, "sm_90", "--ptxas-options=-v", "--no-cache")
    assert "warning" not in log
    assert " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log


def test_on_cuda_only_exp_and_log_have_instructions_that_flush_subnormals():
    """The emulator shows that those two come to no harm."""
    ufuncs = [*EXACT, *CIRCULAR, *INVERSE, np.hypot]
    (stage,) = Described(accy.fuse(each_of(ufuncs)), blank(9), blank(9)).plan(H100).stages
    assert not re.findall(r"\S+\.ftz\S*", compile_ptx(stage.kernel, "sm_90")[0])


@pytest.mark.full("compiled")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_instruction_set_gives_the_same_bits(monkeypatch, compiled, default_compiler, dtype):
    def run():
        return accy.fuse(each_of([*APPROXIMATE, np.rint, np.ceil]))(*arguments(dtype))

    expected = run()
    older = ["-march=x86-64", "-march=x86-64-v3"] if platform.machine() == "x86_64" else ["-O2"]
    for option in older:
        monkeypatch.setenv("ACCY_CXXFLAGS", option)
        default_compiler()
        assert_same_with_signs(run(), expected, option)
