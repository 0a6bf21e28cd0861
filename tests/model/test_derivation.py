import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accy import DeviceLimitExceeded, LaunchArgumentMismatch
from accy.model.derivation import Calculator, Scalar, ceil_div, extent, maximum, minimum
from accy.model.launch import Launch, fold_grid

A, B = Scalar(0), Scalar(1)
GRID = (65535, 65535, 65535)


def evaluate(derivation, scalars):
    calculator = Calculator(len(scalars))
    slot = calculator.add(derivation)
    return calculator.run(scalars)[slot]


def grid_of(launch, scalars):
    return fold_grid(*(extent(axis, scalars) for axis in launch.grid), GRID)


@pytest.mark.parametrize(
    ("derivation", "scalars", "expected"),
    [
        (A, [5000], 5000),
        (ceil_div(A, 64), [5000], 79),
        (ceil_div(A, 64) * 16, [5000], 1264),
        (ceil_div(A, 64) * B, [5000, 64], 5056),
        (ceil_div(A + B, 64), [5000, 120], 80),
        (ceil_div(A + B, 2), [2**32 - 1, 2**32 - 1], 2**32 - 1),
        (minimum(A, 7), [5000], 7),
        (maximum(A, 7), [0], 7),
    ],
)
def test_values(derivation, scalars, expected):
    assert extent(derivation, scalars) == evaluate(derivation, scalars) == expected


@pytest.mark.parametrize("value", [2.5, -3])
def test_forwarding_takes_any_type(value):
    assert evaluate(A, [value]) == value


@pytest.mark.parametrize(
    ("derivation", "scalars", "message"),
    [
        (ceil_div(A, 1) * (2**32 - 1), [5000], "32 bits"),
        (A, [2**32], "32 bits"),
        (ceil_div(A, 64), [5000.0], "non-negative integer"),
        (ceil_div(A, 64), [-1], "non-negative integer"),
        (ceil_div(B, 64), [5000], "index 1 is out of range"),
        (ceil_div(A, B), [5000, 0], "divisor is zero"),
    ],
)
def test_mismatches(derivation, scalars, message):
    with pytest.raises(LaunchArgumentMismatch, match=message):
        extent(derivation, scalars)


@given(st.integers(0, 2**32 - 1), st.integers(1, 2**32 - 1))
def test_ceil_div_is_exact(dividend, divisor):
    assert extent(ceil_div(A, divisor), [dividend]) == math.ceil(Fraction(dividend, divisor))


def test_a_fixed_launch_needs_no_scalars():
    assert grid_of(Launch((ceil_div(3, 2), ceil_div(2, 2), 1), (2, 2, 1)), []) == (2, 1, 1)


@given(st.integers(0, 65535**2))
def test_folding_covers_every_group_with_few_to_spare(groups):
    x, y, z = grid_of(Launch.derived(A, 32), [groups])
    assert max(x, y) <= 65535
    assert z == 1
    assert groups <= x * y < groups + y


@pytest.mark.parametrize("grid", [(65535**2 + 1, 1, 1), (70_000, 2, 1), (1, 1, 70_000)])
def test_a_grid_that_cannot_be_folded(grid):
    with pytest.raises(DeviceLimitExceeded, match="65535"):
        grid_of(Launch(grid, (32, 1, 1)), [])
