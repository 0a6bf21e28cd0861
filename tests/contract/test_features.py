"""Every segment reduction, with trailing axes."""

import numpy as np
import pytest

import accy
from accy.primitives.scan.columns import tile_rows
from accy.primitives.segment.direct import RUN, SHORT_ROWS
from tests.forms import covering
from tests.layouts import LAYOUTS
from tests.oracle import assert_reduction
from tests.properties import given, st
from tests.support import REAL_DTYPES, every_schedule, offsets_of, sample

random = np.random.default_rng(0)
ZIPF = random.zipf(1.7, 700).clip(max=3000) - 1


@pytest.mark.on_both_gpus
@pytest.mark.parametrize("width", [3, 16, pytest.param(33, marks=pytest.mark.full("vulkan"))])
def test_every_schedule_around_each_tile_boundary(gpu, thin, width):
    options = {"dtype": "int32", "device": gpu}
    schedules = accy.schedules(accy.segment_sum, sample((1, width), "int32"), [0, 1], **options)
    for schedule in thin(schedules, unless=width == 3):
        share = SHORT_ROWS if schedule.algorithm == "thread" else tile_rows(schedule, width)
        cases = [ZIPF, [0] * 5000, [5, 9 * share + RUN, 2]]
        for edge in (share - 2, share - 1, share, share + 1):
            cases += [[edge], [edge, 0, 0, share, 3], [1] * (edge // 2), [0] * edge + [5]]
        for offsets in map(offsets_of, cases):
            x = sample((offsets[-1], width), "int32")
            result = accy.segment_sum(x, offsets, **options, schedule=schedule)
            assert_reduction(result, "sum", x, offsets, "int32")


@pytest.mark.parametrize("trailing", [(0,), (1,), (2,), (2, 2), (5,), (8,), (20,), (128,), (3, 67)])
def test_every_kind_of_width(device, trailing):
    offsets = offsets_of(ZIPF)
    x = sample((offsets[-1], *trailing), "float32")
    assert_reduction(accy.segment_sum(x, offsets, device=device), "sum", x, offsets)


@pytest.mark.parametrize(
    "width", [pytest.param(1, marks=pytest.mark.full), 3, pytest.param(32, marks=pytest.mark.full)]
)
def test_accuracy_on_long_positive_segments(device, width):
    rows = 2**24 // width
    x, offsets = np.full((rows, width), 0.1, "float32"), [0, 250, 2300, rows]
    assert_reduction(accy.segment_sum(x, offsets, device=device), "sum", x, offsets)


@pytest.mark.parametrize("width", [1, 4])
def test_float64_accuracy_on_the_host(width):
    x, offsets = np.full((2**24 // width, width), 0.1), [0, 2**24 // width]
    assert_reduction(accy.segment_sum(x, offsets), "sum", x, offsets)


@pytest.mark.parametrize("operator", ["sum", pytest.param("mean", marks=pytest.mark.full), "max"])
def test_clip_takes_any_offsets(device, thin, operator):
    x, operation = sample((9000, 5), "float32"), getattr(accy, f"segment_{operator}")
    for offsets in ([700, 701, 701, 8000], [9000, 0], [-5, 9001, 3, 9000, 2**40], [17]):
        resident = accy.asarray(x, device), accy.asarray(offsets, device)
        schedules = thin(every_schedule(operation, *resident, mode="clip"))
        for schedule in schedules if operator == "sum" else schedules[:1]:
            result = operation(*resident, mode="clip", schedule=schedule)
            assert_reduction(result, operator, x, offsets)


@pytest.mark.parametrize(("operator", "dtype"), covering(["min", "mean", "max"], REAL_DTYPES))
def test_dtypes_and_empty_segments(device, operator, dtype):
    x, offsets = sample((100, 3), dtype), offsets_of([0, 1, 70, 0, 29, 0])
    operation = getattr(accy, f"segment_{operator}")
    assert_reduction(operation(x, offsets, device=device), operator, x, offsets)
    if operator != "min":
        fill = x[0, 0].item()
        result = operation(x, offsets, fill=fill, device=device)
        assert_reduction(result, operator, x, offsets, fill=fill)


def test_a_float16_mean_is_not_held_to_float16s_range(device):
    x = np.full(5000, 60_000, "float16")
    assert accy.segment_mean(x, [0, 5000], device=device).tolist() == [60_000]


@pytest.mark.parametrize("operator", ["sum", "min"])
def test_a_poison_touches_only_its_own_segment_and_column(device, thin, operator):
    offsets = offsets_of([3, 1, 5000, 1, 2, 5000, 5])
    operation = getattr(accy, f"segment_{operator}")
    x = np.ones((offsets[-1], 3), "float32")
    x[3], x[6000, 1] = (-np.inf, np.nan, -1e30), np.nan
    for schedule in thin(every_schedule(operation, x, offsets, device=device)):
        assert_reduction(
            operation(x, offsets, device=device, schedule=schedule), operator, x, offsets
        )


def test_the_same_bits_on_every_run(gpu):
    offsets = offsets_of([*ZIPF, 30_000])
    arguments = accy.asarray(sample((offsets[-1], 3), "float32"), gpu), offsets
    for schedule in accy.schedules(accy.segment_sum, *arguments):
        runs = [accy.segment_sum(*arguments, schedule=schedule) for _ in range(4)]
        assert len({accy.to_numpy(run).tobytes() for run in runs}) == 1


@given(
    runs=st.lists(
        st.tuples(st.integers(0, 5), st.integers(1, 300))
        | st.tuples(st.integers(0, 3000), st.integers(1, 2)),
        max_size=5,
    ),
    trailing=st.lists(st.integers(0, 6), max_size=2),
    operator=st.sampled_from(["sum", "mean", "min", "max"]),
    dtype=st.sampled_from(REAL_DTYPES),
    layout=st.sampled_from(list(LAYOUTS)),
    shift=st.none() | st.integers(-500, 500),
    data=st.data(),
)
def test_matches_the_oracle(device, thin, runs, trailing, operator, dtype, layout, shift, data):
    offsets = offsets_of([length for length, repeats in runs for _ in range(repeats)])
    x, operation = sample((offsets[-1], *trailing), dtype), getattr(accy, f"segment_{operator}")
    offsets += shift or 0
    arguments = LAYOUTS[layout](x), LAYOUTS[layout](offsets)
    options = {"mode": "raise" if shift is None else "clip", "device": device}
    schedules = thin(every_schedule(operation, *arguments, **options))
    schedule = data.draw(st.sampled_from(schedules))
    assert_reduction(operation(*arguments, **options, schedule=schedule), operator, x, offsets)
