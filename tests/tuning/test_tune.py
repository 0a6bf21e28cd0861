import numpy as np
import pytest

import accy
from accy.runtime import tuner
from accy.runtime.devices import backend_of
from tests.support import assert_cumsum, offsets_of, run_cleanly, sample

pytestmark = pytest.mark.usefixtures("records")

X = sample(100_000, "float32")


@pytest.fixture
def pretend(gpu, monkeypatch):
    """Sets the time of every run, by `seconds(schedule, operands)`. Returns the order of runs."""

    def set_times(seconds):
        order = []

        def time(plan, operands):
            order.append(plan.schedule)
            return seconds(plan.schedule, operands)

        monkeypatch.setattr(backend_of(gpu), "time", time)
        return order

    return set_times


def on_cuda_alone(*values):
    """In the quick form. Tuning builds every schedule, and no other test needs all of these."""
    return pytest.param(*values, marks=pytest.mark.full("vulkan"))


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        on_cuda_alone(accy.cumsum, [np.float16([1, np.nan, np.inf] * 300)]),
        (accy.cumsum, [sample(0, "int32")]),
        (accy.segment_sum, [sample(900, "int32"), offsets_of([500, 0, 400])]),
        pytest.param(
            accy.segment_sum, [sample(0, "int32"), offsets_of([])], marks=pytest.mark.full("vulkan")
        ),
        on_cuda_alone(accy.cummax, [sample((40, 3), "float32"), 0]),
        pytest.param(
            accy.cumprod, [sample((40, 3), "int32"), 0, "float32"], marks=pytest.mark.full
        ),
        pytest.param(
            accy.segment_mean,
            [sample(900, "complex64"), offsets_of([500, 0, 400])],
            marks=pytest.mark.full,
        ),
        on_cuda_alone(accy.segment_cumsum, [sample(900, "uint32"), offsets_of([500, 0, 400])]),
        (accy.transpose, [sample((70, 67), "uint8")]),
    ],
)
def test_the_winner_is_used_and_the_callers_arrays_are_not_changed(gpu, operation, arguments):
    resident = [accy.asarray(a, gpu) if isinstance(a, np.ndarray) else a for a in arguments]
    record = accy.tune(operation, *resident)
    plan = accy.explain(operation, *resident)
    assert (plan.tuned, plan.schedule) == (True, record.schedule)
    assert record.schedule in accy.schedules(operation, *resident)
    assert 0 < record.seconds <= record.default_seconds
    assert record.samples >= 9
    for array, original in zip(resident, arguments, strict=True):
        np.testing.assert_array_equal(accy.to_numpy(array), original)


def test_a_new_process_uses_the_record(vulkan):
    record = accy.tune(accy.cumsum, X, device=vulkan)
    program = """
import accy, numpy as np
for length in (90_000, 900_000):
    plan = accy.explain(accy.cumsum, np.ones(length, "float32"), device="vulkan")
    print(plan.tuned and plan.schedule)
"""
    assert run_cleanly("-c", program).splitlines() == [str(record.schedule), "False"]


@pytest.mark.parametrize(("seconds", "wins"), [(0.985, False), (0.975, True)])
def test_a_candidate_must_beat_the_default_by_two_percent(gpu, pretend, seconds, wins):
    default, *_, rival = accy.schedules(accy.cumsum, X, device=gpu)
    pretend(lambda schedule, _: {default: 1.0, rival: seconds}.get(schedule, 2.0))
    record = accy.tune(accy.cumsum, X, device=gpu)
    expected = (rival, seconds, 1.0) if wins else (default, 1.0, seconds)
    assert (record.schedule, record.seconds, record.runner_up_seconds) == expected
    assert record.gain == 1 / record.seconds
    assert_cumsum(accy.cumsum(X, device=gpu), X)


def test_candidates_take_turns_and_the_hopeless_drop_out(gpu, pretend):
    *close, hopeless = candidates = accy.schedules(accy.cumsum, X, device=gpu)
    order = pretend(lambda schedule, _: 9.0 if schedule == hopeless else 1.0)
    record = accy.tune(accy.cumsum, X, device=gpu)
    assert order == candidates * 2 + close * (record.samples - 2)


def test_segment_candidates_are_ranked_by_their_worst_workload(gpu, pretend):
    x, offsets = X[:6400], offsets_of([32] * 200)
    _, brittle, steady, *_ = accy.schedules(accy.segment_sum, x, offsets, device=gpu)
    longest = set()

    def seconds(schedule, operands):
        ends = accy.to_numpy(operands[1]).astype(int)
        assert (ends.size, ends[0], ends[-1]) == (201, 0, 6400)
        longest.add(np.diff(ends).max())
        return {brittle: 2.5 if np.diff(ends).max() == 6400 else 0.1, steady: 1.0}.get(schedule, 2)

    pretend(seconds)
    assert accy.tune(accy.segment_sum, x, offsets, device=gpu).schedule == steady
    even, zipf, huge = sorted(longest)
    assert (even, huge) == (32, 6400)
    assert zipf > 100


def test_a_wrong_candidate_cannot_win_however_fast(gpu, plant_fault, monkeypatch):
    """This one writes nothing, so its buffer holds the right answer that the last one left."""
    plant_fault("scan_each_tile", "#ifdef SCAN_EACH_TILE", f"{EMPTY[gpu.kind]}\n#if 0")
    plant_fault("add_prefixes", "#ifdef ADD_PREFIXES", f"{EMPTY[gpu.kind]}\n#if 0")
    monkeypatch.setattr(
        backend_of(gpu), "time", lambda plan, _: 2.0 - (plan.schedule.algorithm == "scan_then_add")
    )
    x = X[:70_000]
    with pytest.warns(RuntimeWarning, match="scan_then_add .* gives a wrong result"):
        record = accy.tune(accy.cumsum, x, device=gpu)
    assert record.schedule == accy.schedules(accy.cumsum, x, device=gpu)[0]


EMPTY = {"cuda": "KERNEL {}", "vulkan": "void main() {}"}


def test_nothing_is_stored_if_no_candidate_is_right(vulkan, records, monkeypatch):
    monkeypatch.setattr(tuner, "_is_right", lambda *_: False)
    with pytest.warns(RuntimeWarning), pytest.raises(accy.InvalidArtifact, match="accy check"):
        accy.tune(accy.cumsum, X, device=vulkan)
    assert not records.stored()
