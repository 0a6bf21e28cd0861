"""Two rules, over every differentiable function.

A gradient that fits its dtype is not lost to overflow, underflow or cancellation of our making; and
an output that nobody used contributes nothing. The oracle is a plain loop in mpmath, whose numbers
have no ends to their range.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import accy
import accy.torch as at
from accy.torch import scatter
from tests.torch.cases import AFFINE, LOG_SUM

mp = mpmath.mp.clone()
mp.prec = 300

OFFSETS = [0, 2, 2, 3, 6, 10]  # With an empty segment, and one of one row.
ROWS, SEGMENTS = OFFSETS[-1], len(OFFSETS) - 1
IDS = torch.tensor([0, 0, 2, 3, 3, 3, 4, 4, 4, 4])
SHUFFLE = [7, 0, 3, 9, 2, 5, 1, 8, 4, 6]
FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64
PRODUCT = accy.Operator(np.multiply, 1)
LENGTH = accy.Operator(lambda a, b: np.sqrt(a**2 + b**2), 0)
PARALLEL = accy.Operator(lambda a, b: 1 / (1 / a + 1 / b), np.inf)


def mean(rows):
    return mp.fsum(rows) / len(rows)


def extreme(pick, rows):
    best = pick(each.real for each in rows)
    return mean([each for each in rows if each.real == best])


def variance(rows, ddof=0):
    centre = mean(rows)
    return mp.fsum((each - centre) ** 2 for each in rows) / (len(rows) - ddof)


def heights(rows):
    peak = max(each.real for each in rows)
    return [each - peak if each.real - peak > -5000 else mp.mpf(-5000) for each in rows]


def log_softmax(rows):
    total = mp.log(mp.fsum(map(mp.exp, heights(rows))))
    return [each - max(row.real for row in rows) - total for each in rows]


def logsumexp(rows):
    return max(each.real for each in rows) + mp.log(mp.fsum(map(mp.exp, heights(rows))))


def softmax(rows):
    powers = [*map(mp.exp, heights(rows))]
    return [each / mp.fsum(powers) for each in powers]


def deviation(rows):
    return mp.sqrt(variance(rows, 1)) if len({each.real for each in rows}) > 1 else mp.zero


@cache
def reducing(fold):
    return lambda x: [fold(x[a:b]) if a < b else mp.zero for a, b in pairwise(OFFSETS)]


def within(function):
    return lambda x: [y for a, b in pairwise(OFFSETS) if a < b for y in function(x[a:b])]


def scanning(fold):
    return lambda x: [fold(x[: t + 1]) for t in range(len(x))]


def recurring(x):
    return [*accumulate(x, lambda h, a: a * h + a)]


def ids_beside(x):
    return IDS.to(x.device)


class Function(NamedTuple):
    ours: Callable  # Of ROWS elements.
    loop: Callable
    # Where a plain loop's own states stay in range, if it needs them to.
    regimes: tuple = ("far", "rounded", "spread", "huge", "tiny", "mixed")


FOLDS = {
    "sum": mp.fsum,
    "prod": mp.fprod,
    "mean": mean,
    "min": partial(extreme, min),
    "max": partial(extreme, max),
    "var": variance,
    "logsumexp": logsumexp,
}
WAYS = {
    "offsets": lambda f, x: f(x, OFFSETS),
    "ids": lambda f, x: f(x[SHUFFLE], segment_ids=ids_beside(x)[SHUFFLE]),
    "gathered": lambda f, x: f(x, at.segments(segment_ids=ids_beside(x)[SHUFFLE]), indices=SHUFFLE),
    "as weights": lambda f, x: f(x.new_ones(ROWS), OFFSETS, weights=x),
    "as weights, gathered": lambda f, x: f(x.new_ones(1), OFFSETS, indices=[0] * ROWS, weights=x),
}
FUNCTIONS = {
    f"{kind}, {way}": Function(partial(call, getattr(at, f"segment_{kind}")), reducing(fold))
    for kind, fold in FOLDS.items()
    for way, call in WAYS.items()
}
for kind in ("sum", "prod", "min", "max", "logsumexp"):
    ours = getattr(at, "logcumsumexp" if kind == "logsumexp" else f"cum{kind}")
    FUNCTIONS[ours.__name__] = Function(ours, loop := scanning(FOLDS[kind]))
    if kind != "logsumexp":
        FUNCTIONS[f"{ours.__name__}, backwards from initial"] = Function(
            lambda x, f=ours: f(
                x.roll(-1).flip(0), initial=x[0], exclusive=True, reverse=True
            ).flip(0),
            loop,
        )
FUNCTIONS |= {
    "softmax": Function(partial(WAYS["offsets"], at.segment_softmax), within(softmax)),
    "segment_cumsum": Function(
        partial(WAYS["offsets"], at.segment_cumsum), within(scanning(mp.fsum))
    ),
    "linear_scan": Function(
        lambda x: at.linear_scan(torch.cat([x[:1].detach() * 0, x[1:]]), x), recurring, ("spread",)
    ),
    "scan": Function(lambda x: at.scan(AFFINE, (x, x))[1], recurring, ("spread",)),
    "scan of logaddexp": Function(partial(at.scan, LOG_SUM), scanning(logsumexp), ("spread",)),
    "scan of roots": Function(
        partial(at.scan, LENGTH),
        scanning(lambda x: mp.sqrt(mp.fsum(each**2 for each in x)) if x[1:] else x[0]),
        ("far", "spread"),
    ),
    "scan of quotients": Function(
        partial(at.scan, PARALLEL),
        scanning(lambda x: 1 / mp.fsum(1 / each for each in x)),
        ("far",),
    ),
    "segment_scan": Function(
        lambda x: at.segment_scan(PRODUCT, x, OFFSETS),
        within(scanning(mp.fprod)),
        ("far", "spread"),
    ),
    "segment_reduce": Function(
        lambda x: at.segment_reduce(PRODUCT, x, OFFSETS), reducing(mp.fprod), ("far", "spread")
    ),
}
for name, loop in {
    "mul": reducing(mp.fprod),
    "mean": reducing(mean),
    "std": reducing(deviation),
    "logsumexp": reducing(logsumexp),
    "softmax": within(softmax),
    "log_softmax": within(log_softmax),
}.items():
    ours = getattr(scatter, f"scatter_{name}")
    FUNCTIONS[ours.__name__] = Function(lambda x, f=ours: f(x, ids_beside(x)), loop)


def sample(regime, dtype, random):
    info = torch.finfo(dtype)
    signs, sizes = random.choice([-1, 1], ROWS), random.uniform(0.5, 1, ROWS)
    values = {
        "far": signs[0] * min(1e9, info.max / 2) * (1 + info.eps * random.integers(2, size=ROWS)),
        "rounded": 1 / info.eps + random.integers(4, size=ROWS),  # No mean of them can be held.
        "spread": signs * sizes * random.choice([0.25, 16], ROWS),
        "huge": signs * sizes * info.max,
        "tiny": signs * sizes * info.tiny**0.8,
        "mixed": signs * sizes * random.choice([info.max**0.8, info.tiny**0.8], ROWS),
    }
    return torch.tensor(values[regime]).to(dtype)


@cache
def jacobian(loop, values):
    """By complex steps, which subtract nothing. It has a row for each input."""
    step = mp.ldexp(1, -100_000)
    stepped = ([mp.mpc(v, step * (k == i)) for k, v in enumerate(values)] for i in range(ROWS))
    return [[mp.im(y) / step for y in loop(x)] for x in stepped]


def check_range(name, dtype, place="cpu"):
    function, info, random = FUNCTIONS[name], torch.finfo(dtype), np.random.default_rng(0)
    # Half precision is worked out in single, and then rounded.
    eps, least = 64 * min(info.eps, 2**-23) + 2 * info.eps, 4 * info.tiny * info.eps
    checked = 0
    for regime in function.regimes:
        x = sample(regime, dtype, random).to(place).requires_grad_()
        y, slopes = function.ours(x), jacobian(function.loop, (*x.tolist(),))
        for used in (np.ones(len(y)), np.eye(len(y))[-1], np.eye(len(y))[0]):
            g = torch.tensor(used * random.uniform(-1, 1, len(y))).to(y)
            terms = [
                [a * b for a, b in zip(row, g.tolist(), strict=True) if a and b] for row in slopes
            ]
            expected = [(float(mp.fsum(t)), float(mp.fsum(t, absolute=True))) for t in terms]
            for create_graph in (False, True):
                (found,) = torch.autograd.grad(y, x, g, True, create_graph)
                for value, (exact, size) in zip(found.tolist(), expected, strict=True):
                    if size < info.max:
                        checked += 1
                        assert abs(value - exact) <= eps * size + least, (regime, x, g, found)
    assert checked >= ROWS


def _is_quick(name, dtype):
    """The ways to give rows share their arithmetic, and the two halves are widened alike."""
    is_a_variant = name.endswith(("ids", "as weights", "weights, gathered"))
    return dtype == torch.float32 or not (is_a_variant or dtype == torch.bfloat16)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        pytest.param(n, d, marks=() if _is_quick(n, d) else pytest.mark.full)
        for n in FUNCTIONS
        for d in FLOATS
    ],
    ids=str,
)
def test_a_gradient_that_fits_is_not_lost(name, dtype):
    check_range(name, dtype)


def derivatives(function, values, g, direction):
    x = values.clone().requires_grad_()
    y = function(x)
    (first,) = torch.autograd.grad(y, x, g, retain_graph=True)
    (again,) = torch.autograd.grad(y, x, g.requires_grad_(), create_graph=True)
    second = torch.autograd.grad(again, x, direction, allow_unused=True, materialize_grads=True)
    return first, again.detach(), *second


def check_unused(name, place="cpu"):
    """The first three rows are used. Whatever the others hold, the derivatives are the same."""
    function, random = FUNCTIONS[name].ours, np.random.default_rng(0)
    x, direction = (torch.tensor(random.normal(size=ROWS), device=place).float() for _ in range(2))
    g = torch.zeros_like(function(x))
    g[[0, 2] if len(g) == SEGMENTS else [0, 1, 2]] = 1.5
    g[0] = -1
    expected = derivatives(function, x, g, direction)
    assert expected[0][:3].any()
    for bad in (math.inf, -math.inf, math.nan, 3e38):
        x[3:6], x[7], x[8] = bad, bad, 0
        assert_close(derivatives(function, x, g, direction), expected)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_unused_output_contributes_nothing(name):
    check_unused(name)


_ONE_OF_EACH_KERNEL = [
    *("prod, gathered", "var, as weights, gathered", "logsumexp, offsets", "softmax"),
    *("cumprod", "logcumsumexp"),
]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=() if n in _ONE_OF_EACH_KERNEL else pytest.mark.full)
        for n in FUNCTIONS
    ],
)
def test_both_rules_in_the_cpus_kernels(name, compiled):
    check_range(name, torch.float32)
    check_unused(name)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n == "softmax" else pytest.mark.full) for n in FUNCTIONS],
)
@pytest.mark.parametrize("place", ["emulator", "cuda"], indirect=True)
def test_both_rules_on_cuda(name, place):
    check_range(name, torch.float32, place)
    check_unused(name, place)


def gradient(function, values, g=None, dtype=torch.float32):
    x = torch.tensor(values, dtype=dtype, requires_grad=True)
    y = function(x)
    return torch.autograd.grad(y, x, torch.ones_like(y) if g is None else y.new_tensor(g))[0]


def assert_near(found, expected):
    assert_close(found, found.new_tensor(expected), rtol=1e-6, atol=0, equal_nan=True)


def whole(function, **options):
    return lambda x: function(x, [0, len(x)], **options)


def of_two(combine):
    return lambda x: at.scan(accy.Operator(combine, 0), x)[1]


@pytest.mark.parametrize("gathers", [False, True])
@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("logsumexp", [-1e9, -1e9], [0.5, 0.5]),
        ("logsumexp", [math.inf, 1, math.inf], [0.5, 0, 0.5]),
        ("logsumexp", [math.nan, 1], [math.nan, math.nan]),
        ("prod", [1e-30, 1e-30], [1e-30, 1e-30]),
        ("prod", [1e30, 1e30], [1e30, 1e30]),
        ("prod", [math.inf, -2, 3], [-6, math.inf, -math.inf]),
        ("prod", [math.nan, 2, 3], [6, math.nan, math.nan]),
        ("prod", [math.inf, 0, 3], [0, math.inf, math.nan]),
        ("prod", [9] * 400 + [0], [0] * 400 + [math.inf]),
        ("prod", [2.0**100] * 50 + [2.0**-100] * 50, [2.0**-100] * 50 + [2.0**100] * 50),
        ("var", [1e7, 1e7 + 1], [-0.5, 0.5]),
        ("var", [-3e38, 3e38, 3e38], [-8e38 / 3, 4e38 / 3, 4e38 / 3]),
    ],
)
def test_reductions_at_the_edges(kind, values, expected, gathers):
    indices = [*range(len(values))] if gathers else None
    assert_near(gradient(whole(getattr(at, f"segment_{kind}"), indices=indices), values), expected)


@pytest.mark.parametrize(
    ("function", "values", "g", "expected"),
    [
        (at.logcumsumexp, [1, math.inf, math.inf], None, [1, 1.5, 0.5]),
        (at.cummax, [1, 2, 0], [1, math.inf, 1], [1, math.inf, 0]),
        (at.cumprod, [2, math.inf, 2], [1, 0, 1], [math.inf, 4, math.inf]),
        (whole(at.segment_softmax), [0, -math.inf, 0], [1, math.inf, 0], [0.25, 0, -0.25]),
        (whole(at.segment_softmax), [math.nan, 0], None, [math.nan, math.nan]),
        (lambda x: at.segment_var(x, [0, 1, 3], ddof=1), [5, 1, 2], [0, 1], [0, -1, 1]),
        (lambda x: at.linear_scan(x[0], x[1:]), [math.inf, 1, 1, 1], [1, 0, 0], [0, 1, 0, 0]),
        (partial(at.scan, LOG_SUM), [-1e9] * 4, [0, 0, 0, 1], [0.25] * 4),
        (of_two(np.logaddexp), [-1e30, -1e30], None, [0.5, 0.5]),
        (of_two(lambda a, b: np.tanh(a + b)), [20, 10], None, [1 / math.cosh(30) ** 2] * 2),
        (of_two(lambda a, b: a / b), [1e-30, 1e20], 1e38, [1e18, -1e-32]),
        (of_two(np.maximum), [2, 1], math.inf, [math.inf, 0]),
    ],
)
def test_others_at_the_edges(function, values, g, expected):
    assert_near(gradient(function, values, g), expected)


def test_an_unused_field_contributes_nothing():
    a, b = torch.tensor([2, math.inf, 2], requires_grad=True), torch.ones(3, requires_grad=True)
    both = accy.Operator(lambda p, q: (p[0] * q[0], p[1] + q[1]), identity=(1, 0))
    at.scan(both, (a, b))[1].sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([0, 0, 0], [3, 2, 1])


def test_steep_slopes_past_the_last_use():
    a, b = torch.full((3000,), 2.0), torch.zeros(3000, requires_grad=True)
    at.scan(AFFINE, (a, b))[1][2].backward()
    assert b.grad.tolist() == [4, 2, 1] + [0] * 2997


def test_complex_products_at_the_ends_of_the_range():
    for function in (whole(at.segment_prod), lambda x: at.cumprod(x)[-1]):
        found = gradient(function, [1e-200j, 1e-200, 1e200], dtype=torch.complex128)
        assert_near(found, [1, -1j, 0])


def test_half_precision_holds_neither_counts_nor_states():
    found = gradient(whole(at.segment_mean), [1] * 2**17, [2**10], torch.float16)
    assert {*found.tolist()} == {2**-7}
    found = gradient(partial(at.cumsum, dtype=torch.float16), [0, 0], [60000, 60000])
    assert found.tolist() == [120000, 60000]
    b = torch.tensor([1024, 0, 0], dtype=torch.float16)
    found = gradient(lambda a: at.linear_scan(a, b), [0, 1024, 1], [0, 0, 2**-10], torch.float16)
    assert found.tolist() == [0, 1, 1024]


def test_second_derivatives_of_a_product_that_underflows():
    x = torch.full((3,), 1e-200, dtype=torch.float64)
    for function in (whole(at.segment_prod), lambda x: at.cumprod(x)[-1:]):
        assert_near(
            torch.autograd.functional.hessian(function, x), (1e-200 * (1 - np.eye(3))).tolist()
        )


def test_a_mean_into_out_whose_sum_overflows():
    x, index = torch.tensor([3e38, 3e38]), torch.tensor([0, 0])
    assert_close(
        scatter.scatter_mean(x, index, out=torch.tensor([-2e38, 5.0])), torch.tensor([2e38, 5.0])
    )


def test_a_standard_deviation_of_zero_has_no_derivatives():
    x, offsets = torch.tensor([3, 1, 1, 1e-170, -1e-170], dtype=torch.float64), [0, 1, 3, 5]
    for derivative in (torch.autograd.functional.jacobian, torch.autograd.functional.hessian):
        assert derivative(lambda x: at.segment_std(x, offsets).sum(), x).count_nonzero() == 0
