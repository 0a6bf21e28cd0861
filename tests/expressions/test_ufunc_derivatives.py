"""The derivatives of the ufuncs that kernels put together from other steps."""

import mpmath
import numpy as np
import pytest

from accy.expressions.derivatives import gradients
from accy.expressions.evaluation import evaluate
from accy.expressions.tracing import constant, freeze, parameters
from tests.expressions.test_arithmetic import pairs


@pytest.fixture(autouse=True)
def _numpy_is_quiet():
    with np.errstate(all="ignore"):
        yield


def slopes(ufunc, *values, order=1, given=1):
    """Along each operand. A second derivative is that of the slope along the first."""
    inputs = parameters(["float64"] * ufunc.nin)
    results = [ufunc(*inputs)]
    for _ in range(order):
        results = gradients(results[:1], [constant(given, "float64")], inputs)
    return evaluate(freeze(results), *map(np.float64, values))


SMOOTH = {
    **{np.sin: mpmath.sin, np.cos: mpmath.cos, np.tan: mpmath.tan, np.sinh: mpmath.sinh},
    **{np.arcsin: mpmath.asin, np.arccos: mpmath.acos, np.arctan: mpmath.atan},
    **{np.cosh: mpmath.cosh, np.expm1: mpmath.expm1, np.log10: mpmath.log10},
    **{np.arctan2: mpmath.atan2, np.hypot: mpmath.hypot, np.fabs: abs, np.fmin: min, np.fmax: max},
    np.exp2: lambda x: 2**x,
    np.log2: lambda x: mpmath.log(x, 2),
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.copysign: lambda x, y: abs(x) * mpmath.sign(y),
}


@pytest.mark.parametrize("ufunc", SMOOTH, ids=lambda ufunc: ufunc.__name__)
def test_first_and_second_derivatives(ufunc):
    points = [(0.3, 0.7), (-0.6, 2), (0.9, -3), (-50, -0.1), (7, 7.5), (1 - 2**-30, 0.5)]
    for point in (each[: ufunc.nin] for each in points if np.isfinite(ufunc(*each[: ufunc.nin]))):
        for order in (1, 2):
            for k, slope in enumerate(slopes(ufunc, *point, order=order)):
                orders = [(order - 1) * (j == 0) + (j == k) for j in range(ufunc.nin)]
                with mpmath.workdps(60):
                    exact = float(mpmath.diff(SMOOTH[ufunc], point, orders))
                assert slope == pytest.approx(exact, rel=1e-9, abs=1e-40), (point, order, k)


@pytest.mark.parametrize(
    ("ufunc", "point", "expected"),
    [
        *((ufunc, [1.3], [0]) for ufunc in (np.sign, np.ceil, np.trunc, np.rint)),
        (np.fmin, [2, 2], [0.5, 0.5]),
        (np.fmin, [np.nan, 2], [0, 1]),
        (np.fmax, [2, np.nan], [1, 0]),
        (np.copysign, [0, -1], [0, 0]),
        (np.copysign, [2, -0.0], [-1, 0]),
        (np.hypot, [0, 0], [0, 0]),
        (np.hypot, [1.2e308, -1.6e308], [0.6, -0.8]),
        (np.arctan2, [0, 0], [0, 0]),
        (np.arctan2, [1, np.inf], [0, 0]),
        (np.arctan2, [3e200, 4e200], [1.6e-201, -1.2e-201]),
        (np.arctan2, [3e-200, 4e-200], [1.6e199, -1.2e199]),
        (np.arcsin, [1], [np.inf]),
    ],
)
def test_gradients_at_corners_and_extremes(ufunc, point, expected):
    np.testing.assert_allclose(slopes(ufunc, *point), expected, 1e-14)


def test_a_gradient_of_zero_stays_zero():
    x, y = pairs("float64", "float64")
    for ufunc in SMOOTH:
        assert not any(map(np.any, slopes(ufunc, x, y, given=0))), ufunc
