"""A sum of weights never falls, and a zero leaves it as it was."""

import numpy as np
import pytest

import accy
from tests.support import every_schedule, offsets_of
from tests.weights import WALKS, assert_never_falls, weights

pytestmark = pytest.mark.on_both_gpus


def dtypes_for(device, full):
    """The CPU adds float32 in float64, which hides nearly every fall."""
    return ["float32", "float64"] if full else ["float64" if device.kind == "cpu" else "float32"]


@pytest.mark.parametrize("length", [3001, 400_001])
def test_flat(device, full, thin, length):
    for dtype in dtypes_for(device, full):
        host = weights(length, dtype)
        x = accy.asarray(host, device)
        for schedule in thin(every_schedule(accy.cumsum, x), algorithms=5):
            for walk in WALKS[:2]:
                sums = accy.cumsum(x, schedule=schedule, **walk)
                assert_never_falls(sums, host, **walk, note=schedule)


@pytest.mark.parametrize(
    ("shape", "axis", "reverse"),
    [
        ((3, 70_001), 1, False),
        ((150_001,), 0, True),
        ((40_001, 3), 0, False),
        ((2, 5001, 32), 1, True),
        pytest.param((2, 9001, 12), 1, False, marks=pytest.mark.full),
        pytest.param((250, 600), 0, False, marks=pytest.mark.full),
    ],
)
def test_along_an_axis(device, full, thin, shape, axis, reverse):
    for dtype in dtypes_for(device, full):
        host = weights(shape, dtype, axis)
        x = accy.asarray(host, device)
        for schedule in thin(every_schedule(accy.cumsum, x, axis, reverse=reverse), algorithms=3):
            for walk in WALKS[2 * reverse :][:2]:
                sums = accy.cumsum(x, axis, schedule=schedule, **walk)
                assert_never_falls(sums, host, axis, **walk, note=schedule)


@pytest.mark.parametrize(
    ("lengths", "features", "reverse"),
    [
        ([5, 0, 700, 1, 33, 1200], (), False),
        ([7, 60_001, 0, 3, 2048, 90_000, 250, 1, 9000], (), False),
        ([7, 60_001, 0, 3, 2048, 90_000, 250, 1, 9000], (), True),
        ([7, 30_001, 0, 3, 2048, 250, 1, 9000], (4,), False),
    ],
)
def test_in_segments(device, full, thin, lengths, features, reverse):
    offsets = offsets_of(lengths)
    for dtype in dtypes_for(device, full):
        host = weights((offsets[-1], *features), dtype)
        x = accy.asarray(host, device)
        schedules = every_schedule(accy.segment_cumsum, x, offsets, reverse=reverse)
        for schedule in thin(schedules, algorithms=3):
            for walk in WALKS[2 * reverse :][:2]:
                sums = accy.segment_cumsum(x, offsets, schedule=schedule, **walk)
                assert_never_falls(sums, host, 0, offsets, **walk, note=schedule)


def test_every_other_way_to_ask(device):
    x = weights(140_001, "float64" if device.kind == "cpu" else "float32")
    assert_never_falls(accy.scan(accy.Operator(np.add, 0), x, device=device), x)
    assert_never_falls(accy.cumsum(x, monotone=True, device=device), x)
    longer = accy.cumulative_sum(x, include_initial=True, device=device)
    assert_never_falls(longer, np.insert(x, 0, 0))
    steps = np.diff(accy.cumsum(x, initial=-5000, device=device))
    assert steps.min() == 0
    assert not steps[x[1:] == 0].any()


def test_a_later_huge_value_touches_no_earlier_sum(device, thin):
    """Prefixes are settled against later ones, which must not bring in their errors."""
    x = np.ones(140_000, "float64" if device.kind == "cpu" else "float32")
    for first in (5, 4099, 70_001):
        spoilt = x.copy()
        spoilt[first : first + 40 : 3], spoilt[first + 1 : first + 41 : 3] = 1e30, -1e30
        for last in (0, np.inf, np.nan):
            spoilt[first + 50] = last
            for schedule in thin(every_schedule(accy.cumsum, spoilt, device=device)):
                sums = accy.cumsum(spoilt, device=device, schedule=schedule)
                np.testing.assert_array_equal(sums[:first], np.arange(1, first + 1))
