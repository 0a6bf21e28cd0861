from functools import partial

import numpy as np
import pytest

import accy
from accy.primitives.segment.direct import RUN, SHORT_ROWS
from tests.properties import given, st
from tests.support import OTHER_DTYPES, assert_segment_sum, every_schedule, offsets_of, sample

random = np.random.default_rng(0)
LENGTHS = {
    "ones": [1] * 5000,
    "twos": [2] * 3000,
    "32": [32] * 400,
    "1000": [1000] * 20,
    "one segment": [50_001],
    "zipf": random.zipf(1.7, 2000).clip(max=30_000),
    "mostly empty": random.integers(1, 40, 6000) * (random.random(6000) < 0.1),
    "all empty": [0] * 9000,
    "one huge among tiny": [2] * 900 + [40_000] + [1] * 900,
}


def check_every_schedule(device, x, offsets, mode="raise", choose=list):
    resident = accy.asarray(x, device=device), accy.asarray(offsets, device=device)
    for schedule in choose(every_schedule(accy.segment_sum, *resident, mode=mode)):
        assert_segment_sum(accy.segment_sum(*resident, mode=mode, schedule=schedule), x, offsets)


@pytest.mark.parametrize(
    "dtype",
    [
        "float32",
        pytest.param("float16", marks=pytest.mark.full),
        pytest.param("int32", marks=pytest.mark.full),
    ],
)
def test_every_schedule_on_every_distribution(device, thin, dtype):
    choose = partial(thin, algorithms=None if dtype == "float32" else 2)
    for lengths in LENGTHS.values():
        offsets = offsets_of(lengths)
        check_every_schedule(device, sample(offsets[-1], dtype), offsets, choose=choose)


def boundaries(schedule):
    """Lists of lengths that put a segment's end on either side of each of a schedule's edges."""
    if schedule.algorithm in ("thread", "warp"):
        edges = [32, 16 * 32, SHORT_ROWS, 5 * RUN]
        per_group = [schedule.threads, schedule.threads // 32]
    else:
        serial = schedule.algorithm.endswith("serial")
        share = schedule.items if serial else schedule.threads * schedule.items - 4
        edges, per_group = [share, 2 * share], [share // 2, share]
    for step in (-2, -1, 0, 1):
        for edge in edges:
            yield [edge + step]
            yield [edge + step, 0, 0, edge, 3]
        for count in per_group:
            yield [1] * (count + step)
            yield [0] * (count + step) + [5]


@pytest.mark.quick("plain_vulkan")
@pytest.mark.on_both_gpus
@pytest.mark.parametrize("dtype", [pytest.param("float16", marks=pytest.mark.full), "int32"])
def test_every_schedule_around_each_tile_boundary(gpu, thin, dtype):
    schedules = accy.schedules(accy.segment_sum, sample(1, dtype), [0, 1], device=gpu)
    assert {"thread", "warp", "merge_path"} <= {schedule.algorithm for schedule in schedules}
    for schedule in thin(schedules, unless=dtype == "int32"):
        for lengths in boundaries(schedule):
            offsets = offsets_of(lengths)
            x = sample(offsets[-1], dtype)
            result = accy.segment_sum(x, accy.asarray(offsets, gpu), device=gpu, schedule=schedule)
            assert_segment_sum(result, x, offsets)


def test_segments_that_cross_groups_of_tiles_and_runs_of_runs(gpu, thin):
    offsets = offsets_of([7, 2 * RUN * RUN + 5, 0, 128 * 1020, 1, 600_000, 3])
    choose = partial(thin, algorithms=None)
    check_every_schedule(gpu, sample(offsets[-1], "int32"), offsets, choose=choose)


@pytest.mark.parametrize("values", [pytest.param("random", marks=pytest.mark.full), "constant"])
def test_accuracy_on_long_positive_segments(device, thin, values):
    offsets = offsets_of([2**22, SHORT_ROWS, 2000])
    rows = offsets[-1]
    x = np.abs(sample(rows, "float32")) if values == "random" else np.full(rows, 0.1, "float32")
    check_every_schedule(device, x, offsets, choose=partial(thin, algorithms=None))


@pytest.mark.parametrize("dtype", ["uint32", *OTHER_DTYPES])
def test_other_dtypes(device, dtype):
    for lengths in ([3, 0, 70], LENGTHS["zipf"]):
        offsets = offsets_of(lengths)
        x = sample(offsets[-1], dtype)
        assert_segment_sum(accy.segment_sum(x, offsets, device=device), x, offsets)


def test_float64(device, thin):
    offsets = offsets_of([2**20, *LENGTHS["zipf"]])
    x = np.abs(sample(offsets[-1], "float64"))
    check_every_schedule(device, x, offsets, choose=thin)


def test_every_float16_survives_and_rounds_as_in_numpy(device):
    every = np.arange(2**16, dtype="uint16").view("float16")
    for partner in (np.zeros_like(every), np.roll(every, 1), np.roll(every, 5 * 1024 + 1)):
        x = np.stack([every, partner], axis=1).reshape(-1)
        with np.errstate(all="ignore"):
            expected = (every.astype("float32") + partner).astype("float16")
        result = accy.segment_sum(x, np.arange(0, x.size + 1, 2), device=device)
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize("dtype", ["int32", "uint32", *OTHER_DTYPES[1:-1]])
def test_offsets_of_any_integer_dtype(device, dtype, resident):
    def place(values):
        return accy.asarray(np.array(values, dtype), device if resident else "cpu")

    x, limits = sample(100, "int32"), np.iinfo(dtype)
    good = [0, 3, 3, 100]
    assert_segment_sum(accy.segment_sum(x, place(good), device=device), x, good)
    # 2**32 + 7 has a harmless low word.
    beyond = min(2**32 + 7, limits.max)
    wild = [limits.min, 5, limits.max, 9, beyond, max(7 - 2**32, limits.min), 50]
    assert_segment_sum(accy.segment_sum(x, place(wild), mode="clip", device=device), x, wild)
    for bad in {limits.min, limits.max, beyond} - {0}:
        with pytest.raises(ValueError, match=rf"offsets\[1\] is {bad},"):
            accy.segment_sum(x, place([0, bad, 100]), device=device)


@pytest.mark.parametrize("dtype", ["float16", "int32"])
def test_clip_takes_any_offsets(device, thin, dtype):
    x, choose = sample(30_000, dtype), partial(thin, algorithms=None if dtype == "int32" else 1)
    for offsets in (
        [7000, 7001, 7001, 20_000],  # Rows at both ends are in no segment.
        [-5, -1, 0, 30_000, 30_001, 2**40],
        [12_345],
        [30_000, 0],
        [0, 30_000] * 40,
        random.integers(-2000, 32_000, 300),
        [*range(0, 30_000, 3), 29_000],  # The one decrease comes last.
    ):
        check_every_schedule(device, x, np.array(offsets), mode="clip", choose=choose)
        assert_segment_sum(accy.segment_sum(x, offsets, mode="clip", device=device), x, offsets)


@pytest.mark.full("cpu", "emulator")
def test_overlapping_long_segments_stay_within_any_loop_limit(device):
    x, offsets = np.ones(2**22, "int32"), np.array([1, 2**22 - 1] * 150)
    resident = accy.asarray(x, device), accy.asarray(offsets, device)
    result = accy.to_numpy(accy.segment_sum(*resident, mode="clip"))
    assert result.tolist() == ([2**22 - 2, 0] * 150)[:-1]


@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize("position", [0, 1, 15, 16, 17, 127, 128, 2047, 2048, 2049, 4095, 4096])
def test_raise_names_the_first_bad_position(device, resident, position):
    x, offsets = sample(8192, "float32"), np.arange(0, 8193, 2)
    offsets[position] += {0: 1, 4096: -1}.get(position, -3)
    given = accy.asarray(offsets, device if resident else "cpu")
    with pytest.raises(ValueError, match=rf"^accy.segment_sum: offsets\[{position}\] is") as error:
        accy.segment_sum(x, given, device=device)
    assert "segment_ids=" in str(error.value)
    assert "mode='clip'" in str(error.value)


def test_the_same_bits_on_every_run(gpu):
    offsets = offsets_of(LENGTHS["zipf"])
    arguments = accy.asarray(sample(offsets[-1], "float32"), gpu), accy.asarray(offsets, gpu)
    for schedule in accy.schedules(accy.segment_sum, *arguments):
        runs = [accy.segment_sum(*arguments, schedule=schedule) for _ in range(4)]
        assert len({accy.to_numpy(run).tobytes() for run in runs}) == 1


@pytest.mark.parametrize("poison", [np.inf, np.nan, 1e30])
def test_a_poison_touches_only_its_own_segment(device, poison):
    lengths = np.array([3, 1, 9000, 1, 2, 9000, 5])
    x = np.ones(lengths.sum(), "float32")
    x[[3, 9004]] = poison
    expected = np.where(lengths == 1, poison, lengths).astype("float32")
    offsets = accy.asarray(offsets_of(lengths), device)
    for schedule in every_schedule(accy.segment_sum, x, offsets, device=device):
        result = accy.segment_sum(x, offsets, device=device, schedule=schedule)
        np.testing.assert_array_equal(result, expected)


@given(
    runs=st.lists(
        st.tuples(st.integers(0, 5), st.integers(1, 1500))
        | st.tuples(st.integers(0, 9000), st.integers(1, 3)),
        max_size=6,
    ),
    dtype=st.sampled_from(["float16", "int32"]),
    shift=st.none() | st.integers(-5000, 5000),
    swap=st.booleans(),
    data=st.data(),
)
def test_matches_the_oracle(device, thin, runs, dtype, shift, swap, data):
    offsets = offsets_of([length for length, repeats in runs for _ in range(repeats)])
    x, mode = sample(offsets[-1], dtype), "raise" if shift is None else "clip"
    if mode == "clip":
        offsets += shift
        if swap:
            offsets[[0, offsets.size // 2]] = offsets[[offsets.size // 2, 0]]
    resident = accy.asarray(x, device), accy.asarray(offsets, device)
    schedules = thin(every_schedule(accy.segment_sum, *resident, mode=mode))
    schedule = data.draw(st.sampled_from(schedules))
    assert_segment_sum(accy.segment_sum(*resident, mode=mode, schedule=schedule), x, offsets)
