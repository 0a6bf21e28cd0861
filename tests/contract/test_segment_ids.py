import numpy as np
import pytest

import accy
from accy.runtime.devices import backend_of
from tests.emulator import cupy as emulated_cupy
from tests.oracle import assert_reduction
from tests.properties import given, st
from tests.support import offsets_of, sample


def assert_by_id(result, operator, x, ids, segments, **options):
    groups = [np.flatnonzero(ids == segment) for segment in range(segments)]
    rows = np.concatenate([np.zeros(0, int), *groups])
    assert_reduction(result, operator, x[rows], offsets_of([*map(len, groups)]), **options)


def random_ids(rows, low, high):
    return np.random.default_rng(rows).integers(low, high, rows)


@pytest.mark.parametrize(
    "mode", ["raise", pytest.param("drop", marks=pytest.mark.full("emulator"))]
)
@pytest.mark.parametrize("arrange", [np.sort, np.asarray], ids=["sorted", "unsorted"])
@pytest.mark.usefixtures("sorting_ids")
def test_lengths_around_each_tile_boundary(device, arrange, mode):
    for edge in (2, 4, 8, 1024, 2064, 4112, 6144, 32 * 2064):
        for rows in (edge - 2, edge - 1, edge, edge + 1):
            x, ids = sample(rows, "int32"), arrange(random_ids(rows, 0, 200) * 2)
            options = {"num_segments": 400, "mode": mode, "device": device}
            result = accy.segment_sum(x, segment_ids=accy.asarray(ids, device), **options)
            assert_by_id(result, "sum", x, ids, 400)


@pytest.mark.parametrize("position", [1, 3, 4, 8, 128, 1023, 1024, 2063, 2064, 2065, 4999])
def test_one_id_out_of_order_is_seen(device, position):
    x, ids = sample(5000, "int32"), np.full(5000, 3)
    ids[position:] = 1
    for mode in ("raise", "drop"):
        result = accy.segment_sum(x, segment_ids=ids, mode=mode, device=device)
        assert_by_id(result, "sum", x, ids, 4)


@pytest.mark.parametrize("segments", [0, 1, 2, 255, 256, 257, 65_536, 70_001])
def test_counts_of_segments_around_each_digit(device, segments):
    x = sample(9001, "int32")
    for mode, margin in [("drop", 2), *[("raise", 0)] * bool(segments)]:
        ids = random_ids(x.size, -margin, segments + margin)
        ids[[7, 9]] = segments - 1 + margin, -margin
        expected = np.zeros(segments + 1, np.int64)
        np.add.at(expected, np.where((ids < 0) | (ids >= segments), segments, ids), x)
        result = accy.segment_sum(
            x, segment_ids=ids, num_segments=segments, mode=mode, device=device
        )
        np.testing.assert_array_equal(result, expected[:-1], strict=True)


@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_ids_of_any_integer_dtype(device, dtype, resident):
    def total(ids, **options):
        ids = accy.asarray(np.array(ids, dtype), device if resident else "cpu")
        return accy.segment_sum(
            [1, 2, 4, 8, 16], segment_ids=ids, **options, device=device
        ).tolist()

    limits = np.iinfo(dtype)
    assert total([2, 0, 2, 2, 0]) == [18, 0, 13]
    # 2**32 + 1 has a harmless low word.
    for bad in {limits.min, limits.max, min(2**32 + 1, limits.max), max(-1, limits.min), 3} - {0}:
        assert total([2, bad, 0, 2, bad], num_segments=3, mode="drop") == [4, 0, 9]
        assert total([0, 0, 2, bad, bad], num_segments=3, mode="drop") == [3, 0, 4]
        for row in (0, 4):
            with pytest.raises(ValueError, match=rf"segment_ids\[{row}\] is {bad},.*mode='drop'"):
                total([bad if i == row else 1 for i in range(5)], num_segments=3)


@pytest.mark.usefixtures("sorting_ids")
def test_the_same_bits_on_every_run_and_by_every_way(gpu, thin):
    x, ids = sample(30_000, "float32"), random_ids(30_000, 0, 300) ** 2 // 300
    order = np.argsort(ids, kind="stable")
    offsets = offsets_of(np.bincount(ids))
    for schedule in thin(accy.schedules(accy.segment_sum, x, segment_ids=ids, device=gpu)):
        options = {"device": gpu, "schedule": schedule}
        runs = [accy.segment_sum(x[order], offsets, **options)]
        for mode in ("raise", "drop"):
            runs.append(accy.segment_sum(x, segment_ids=ids, mode=mode, **options))
            runs.append(accy.segment_sum(x[order], segment_ids=ids[order], mode=mode, **options))
        assert len({run.tobytes() for run in runs}) == 1
        assert_by_id(runs[0], "sum", x, ids, offsets.size - 1)


@pytest.mark.usefixtures("sorting_ids")
def test_only_the_digits_that_are_needed_are_sorted(gpu):
    def passes(segments, mode="raise"):
        rows = np.zeros(2**15, np.int32)  # More than one tile, which would take one launch.
        options = {"segment_ids": rows, "num_segments": segments, "mode": mode, "device": gpu}
        plan = accy.explain(accy.segment_sum, rows, **options)
        return sum(stage.kernel.entry in ("scatter", "onesweep") for stage in plan.stages)

    assert [passes(n) for n in (1, 256, 257, 2**16, 2**16 + 1)] == [1, 1, 2, 2, 3]
    assert passes(256, "drop") == 2


@pytest.mark.usefixtures("sorting_ids")
def test_sorted_ids_are_neither_sorted_nor_gathered(gpu, monkeypatch):
    backend, launched = backend_of(gpu), []

    def run(plan, *given, run=backend.run, **options):
        launched.extend(stage.kernel for stage in plan.stages)
        return run(plan, *given, **options)

    monkeypatch.setattr(backend, "run", run)
    accy.segment_sum([1, 2, 3], segment_ids=[0, 2, 2], device=gpu)
    assert [kernel.entry for kernel in launched] == ["find_ends", "scan_block", "reduce_short"]
    assert "order" not in [buffer.name for buffer in launched[-1].buffers]
    accy.segment_sum([1, 2, 3], segment_ids=[2, 0, 2], device=gpu)
    assert "order" in [buffer.name for buffer in launched[-1].buffers]


def test_dropping_with_a_count_reads_nothing_back_from_cuda(emulator, monkeypatch):
    x, ids = accy.asarray([1, 2, 3], emulator), accy.asarray([1, 0, 9], emulator)
    with monkeypatch.context() as patched:
        patched.delattr(emulated_cupy, "asnumpy")
        result = accy.segment_sum(x, segment_ids=ids, num_segments=2, mode="drop")
    assert accy.to_numpy(result).tolist() == [2, 1]


def test_out_may_be_the_input_and_a_refusal_leaves_it(device):
    x = accy.asarray(np.array([1, 2, 4]), device)
    for ids, expected in [([2, 0, 2], [2, 0, 5]), ([0, 0, 1], [2, 5, 0]), ([0, 3, 1], [2, 5, 0])]:
        options = {"segment_ids": accy.asarray(ids, device), "num_segments": 3, "out": x}
        if 3 in ids:
            with pytest.raises(ValueError, match=r"segment_ids\[1\] is 3"):
                accy.segment_sum(x, **options)
        else:
            assert accy.segment_sum(x, **options) is x
        assert accy.to_numpy(x).tolist() == expected


@pytest.mark.parametrize(
    ("ids", "options", "error", "message"),
    [
        ([0, 1], {}, ValueError, "an id for each of the 3 rows.*offsets="),
        ([[0, 1, 2]], {}, ValueError, "segment_ids must be 1-D"),
        ([0.0, 1.0, 2.0], {}, TypeError, "segment_ids must be integers"),
        ([True] * 3, {}, TypeError, "segment_ids must be integers"),
        ([0, -1, 0], {}, ValueError, r"segment_ids\[1\] is -1"),
        ([-2, -1, -1], {}, ValueError, r"segment_ids\[0\] is -2"),
        ([0, 0, 0], {"mode": "clip"}, ValueError, "mode must be 'raise' or 'drop'"),
        ([0, 0, 0], {"num_segments": -1}, ValueError, "num_segments must be at least 0"),
        ([0, 0, 0], {"num_segments": 2.0}, TypeError, "num_segments must be an integer"),
        ([0, 0, 0], {"num_segments": 2**40}, accy.DeviceLimitExceeded, "num_segments is 1,099"),
        ([0, 2**40, 0], {}, accy.DeviceLimitExceeded, "segment_ids holds 1,099.*mode='drop'"),
    ],
)
def test_bad_ids(device, ids, options, error, message):
    for placed in (ids, accy.asarray(ids, device)):
        with pytest.raises(error, match=f"^accy.segment_sum: .*{message}"):
            accy.segment_sum([1, 2, 3], segment_ids=placed, **options, device=device)


@pytest.mark.usefixtures("sorting_ids")
def test_tuning_by_ids_that_are_sorted_serves_offsets_too(emulator, records):
    x, ids = sample(900, "float32"), random_ids(900, 0, 30)
    record = accy.tune(accy.segment_sum, x, segment_ids=ids, device=emulator)
    for marks in ({"segment_ids": ids}, {"offsets": offsets_of([30] * 30)}):
        plan = accy.explain(accy.segment_sum, x, **marks, device=emulator)
        assert (plan.tuned, plan.schedule) == (True, record.schedule)


@given(
    rows=st.integers(0, 9) | st.integers(0, 9000),
    segments=st.integers(1, 300),
    trailing=st.sampled_from([(), (), (3,), (0,), (2, 5)]),
    operator=st.sampled_from(["sum", "mean", "min", "max"]),
    dtype=st.sampled_from(["int8", "float16", "float64"]),
    arrange=st.sampled_from([np.asarray, np.sort, lambda ids: np.sort(ids)[::-1]]),
    dropping=st.booleans(),
    counted=st.booleans(),
)
def test_matches_the_oracle(
    device, rows, segments, trailing, operator, dtype, arrange, dropping, counted
):
    x = sample((rows, *trailing), dtype)
    ids = arrange(random_ids(rows, -dropping, segments + dropping))
    options = {
        "mode": "drop" if dropping else "raise",
        "num_segments": segments if counted else None,
    }
    operation = getattr(accy, f"segment_{operator}")
    result = operation(accy.asarray(x, device), segment_ids=accy.asarray(ids, device), **options)
    assert_by_id(result, operator, x, ids, segments if counted else ids.max(initial=-1) + 1)
