"""Scans along an axis."""

import numpy as np
import pytest

import accy
from accy.primitives.scan.columns import WALKED_ROWS, tile_rows
from tests.layouts import LAYOUTS
from tests.oracle import assert_scan
from tests.properties import given, st
from tests.support import REAL_DTYPES, every_schedule, factors, sample


@pytest.mark.on_both_gpus
@pytest.mark.parametrize(("width", "reverse"), [(1, False), (3, True), (12, False), (33, True)])
def test_every_schedule_around_each_tile_boundary(gpu, thin, width, reverse):
    schedules = accy.schedules(accy.cumsum, sample((2, 2, width), "int32"), 1, "int32", device=gpu)
    assert len({schedule.algorithm for schedule in schedules}) >= 2
    for schedule in thin(schedules, unless=width == 3):
        tile = tile_rows(schedule, width)
        lines = [(7, 2), (3, 33), (2, tile // 2), (2, tile // 2 - 1)]
        if schedule.algorithm != "column_walk":
            lines += [(2, tile - 1), (2, tile), (3, tile + 1), (2, 5 * tile + 3), (tile, 5)]
        for shape in lines:
            x, flags = sample((*shape, width), "int32"), {"reverse": reverse}
            flags["exclusive"] = shape[0] == 3
            result = accy.cumsum(x, 1, "int32", **flags, device=gpu, schedule=schedule)
            assert_scan(result, "sum", x, 1, "int32", **flags)


@pytest.mark.parametrize("width", [2, 4, 5, 8, 16, 20, 64, 1001])
def test_every_kind_of_width(device, width):
    x = sample((3, 1501, width), "float32")
    assert_scan(accy.cumsum(x, 1, device=device), "sum", x, 1)


@pytest.mark.parametrize("reverse", [False, True])
def test_totals_of_totals(gpu, reverse):
    """Three stages nest twice, and look-back's tree has three levels or more."""
    x = sample((2, 35_001, 17), "int32")
    for schedule in accy.schedules(accy.cumsum, x, 1, "int32", device=gpu)[::2]:
        result = accy.cumsum(x, 1, "int32", reverse=reverse, device=gpu, schedule=schedule)
        assert_scan(result, "sum", x, 1, "int32", reverse=reverse)


@pytest.mark.parametrize(
    ("shape", "values"),
    [
        pytest.param((2**24, 1), "constant", marks=pytest.mark.full("emulator")),
        pytest.param((2**19, 32), "random", marks=pytest.mark.full("vulkan")),
    ],
)
def test_accuracy_on_long_positive_lines(device, shape, values):
    x = np.abs(sample(shape, "float32")) if values == "random" else np.full(shape, 0.1, "float32")
    assert_scan(accy.cumsum(x, 0, reverse=True, device=device), "sum", x, 0, reverse=True)


@pytest.mark.parametrize("shape", [(2**20, 4), (2**13, 512)])
def test_float64_accuracy_on_the_host(shape):
    x, axis = np.full(shape, 0.1), len(shape) - 2
    assert_scan(accy.cumsum(x, axis), "sum", x, axis)


def test_the_longest_walk_is_accurate(gpu):
    x = np.full((WALKED_ROWS, 40), 0.1, "float32")
    for schedule in accy.schedules(accy.cumsum, x, 0, device=gpu):
        assert_scan(accy.cumsum(x, 0, device=gpu, schedule=schedule), "sum", x, 0)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_poison_touches_only_the_sums_that_cover_it(device, thin, reverse):
    x = np.ones((3, 5000, 3), "float32")
    x[0, 2500] = x[1, 0] = x[1, -1] = np.inf, np.nan, 1e30
    for schedule in thin(every_schedule(accy.cumsum, x, 1, device=device)):
        flags = {"exclusive": True, "reverse": reverse}
        assert_scan(
            accy.cumsum(x, 1, **flags, device=device, schedule=schedule), "sum", x, 1, **flags
        )


def test_the_same_bits_on_every_run(gpu):
    x = accy.asarray(sample((100_000, 3), "float32"), gpu)
    for schedule in accy.schedules(accy.cumsum, x, 0):
        runs = {accy.to_numpy(accy.cumsum(x, 0, schedule=schedule)).tobytes() for _ in range(4)}
        assert len(runs) == 1


@pytest.mark.parametrize("shape", [(), (0,), (1,), (64,), (9000,), (3, 0, 2), (0, 2), (5, 70, 3)])
def test_cumulative_sum(device, shape):
    x = sample(shape, "int32")
    for axis in range(len(shape)) if len(shape) > 1 else [None]:
        for initial in (False, True):
            result = accy.cumulative_sum(x, axis=axis, include_initial=initial, device=device)
            assert_scan(result, "sum", x, axis, include_initial=initial)


def test_include_initial_on_every_schedule(gpu):
    for shape in [(1, 9001), (3, 70)]:
        x, options = sample(shape, "float32"), {"axis": 1, "include_initial": True}
        for schedule in accy.schedules(accy.cumulative_sum, x, **options, device=gpu)[::2]:
            result = accy.cumulative_sum(x, **options, device=gpu, schedule=schedule)
            assert_scan(result, "sum", x, **options)


@given(
    shape=st.lists(st.integers(0, 6) | st.sampled_from([16, 33, 300]), max_size=4).filter(
        lambda shape: np.prod(shape) < 300_000
    ),
    operator=st.sampled_from(["sum", "prod", "min", "max"]),
    dtype=st.sampled_from(REAL_DTYPES),
    layout=st.sampled_from(list(LAYOUTS)),
    flags=st.fixed_dictionaries({"exclusive": st.booleans(), "reverse": st.booleans()}),
    data=st.data(),
)
def test_matches_the_oracle(device, thin, shape, operator, dtype, layout, flags, data):
    x = (factors if operator == "prod" else sample)(shape, dtype)
    rank, operation = max(len(shape), 1), getattr(accy, f"cum{operator}")
    axis = data.draw(st.integers(-rank, rank - 1) | st.none())
    given, options = LAYOUTS[layout](np.asarray(x)), flags | {"device": device}
    schedule = data.draw(st.sampled_from(thin(every_schedule(operation, given, axis, **options))))
    assert_scan(operation(given, axis, **options, schedule=schedule), operator, x, axis, **flags)
