import numpy as np
import pytest

import accy
from accy.primitives.scan.columns import tile_rows
from tests.oracle import assert_segment_scan
from tests.properties import given, st
from tests.support import every_schedule, offsets_of, sample

ZIPF = np.random.default_rng(0).zipf(1.7, 700).clip(max=9000) - 1


@pytest.mark.on_both_gpus
@pytest.mark.parametrize(("width", "reverse"), [(1, True), (5, False)])
def test_every_schedule_around_each_tile_boundary(gpu, thin, width, reverse):
    options = {"dtype": "int32", "reverse": reverse}
    one_row = sample((1, width), "int32"), [0, 1]
    schedules = accy.schedules(accy.segment_cumsum, *one_row, **options, device=gpu)
    for schedule in thin(schedules, algorithms=None):
        tile = tile_rows(schedule, width)
        cases = [[1] * 70, [31, 0, 1, 33], [0, tile, 0], [tile - 1, 1]]
        if schedule.algorithm != "column_walk":
            cases += [ZIPF, [tile, tile + 1, 2], [tile - 1, 3 * tile + 2, 1]]
        for offsets in map(offsets_of, cases):
            x, options["exclusive"] = sample((offsets[-1], width), "int32"), offsets.size == 4
            result = accy.segment_cumsum(x, offsets, **options, device=gpu, schedule=schedule)
            assert_segment_scan(result, x, offsets, **options)


@pytest.mark.parametrize("reverse", [False, True])
def test_clip_gives_zero_to_rows_in_no_segment(device, reverse):
    x = np.full(9001, np.nan, "float32")
    x[700:8000] = 1
    for offsets in ([700, 701, 701, 8000], [17], [-5, -1], [9001, 2**40]):
        for placed in (offsets, accy.asarray(offsets, device)):
            options = {"mode": "clip", "reverse": reverse, "device": device}
            for schedule in every_schedule(accy.segment_cumsum, x, placed, **options)[::2]:
                result = accy.segment_cumsum(x, placed, **options, schedule=schedule)
                assert_segment_scan(result, x, offsets, reverse=reverse)


def test_offsets_that_decrease_stay_in_bounds(device, request):
    """The emulator's guard pages check the CUDA kernels, and `strayed` the shaders."""
    strayed = request.getfixturevalue("strayed") if device.kind == "vulkan" else None
    offsets = accy.asarray(np.random.default_rng(0).integers(-99, 9100, 500), device)
    result = accy.segment_cumsum(np.ones(9001, "float32"), offsets, mode="clip", device=device)
    assert result.shape == (9001,)
    assert 0 <= result.min() <= result.max() <= 9001
    assert not (strayed and strayed())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_accuracy_on_long_positive_segments(device, full, dtype):
    rows = (2**24 if full else 2**22) if device.kind == "cpu" or dtype == "float32" else 2**20
    x, offsets = np.full(rows, 0.1, dtype), [0, 2300, rows]
    assert_segment_scan(accy.segment_cumsum(x, offsets, device=device), x, offsets)


@given(
    runs=st.lists(
        st.tuples(st.integers(0, 5), st.integers(1, 300))
        | st.tuples(st.integers(0, 3000), st.integers(1, 3)),
        max_size=5,
    ),
    trailing=st.sampled_from([(), (), (0,), (2, 3)]),
    dtype=st.sampled_from(["bool", "float16", "float32", "complex64"]),
    shift=st.none() | st.integers(-500, 500),
    flags=st.fixed_dictionaries({"exclusive": st.booleans(), "reverse": st.booleans()}),
)
def test_matches_the_oracle(device, runs, trailing, dtype, shift, flags):
    offsets = offsets_of([length for length, repeats in runs for _ in range(repeats)])
    x, mode = sample((offsets[-1], *trailing), dtype), "raise" if shift is None else "clip"
    offsets += shift or 0
    result = accy.segment_cumsum(x, offsets, **flags, mode=mode, device=device)
    assert_segment_scan(result, x, offsets, **flags)
