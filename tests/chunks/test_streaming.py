"""Host arrays that are past a device's limits. Most tests make those limits tiny."""

import itertools
import signal
import threading
import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import accy
from accy.cli.examples import AFFINE
from accy.program.chunks import stream, streaming
from accy.program.chunks.work import Work
from accy.runtime.devices import backend_of
from tests.chunks.cases import BY_IDS, CASES, OFFSETS, ROWS, WIDE, X, assert_right, call, cases
from tests.properties import given, st
from tests.support import offsets_of, run_cleanly
from tests.weights import WALKS, assert_never_falls, weights


@pytest.mark.parametrize(
    ("name", "arguments"),
    cases("scan", "segment_cumsum", "segment_argmax", "segment_var", "segment_mean by ids"),
)
def test_every_operation(device, name, arguments, cramped):
    assert_right(call(accy, name, arguments, device=device), name, arguments)


@pytest.mark.parametrize(("name", "arguments"), cases(*CASES))
def test_every_operation_can_be_explained(gpu, name, arguments, cramped):
    explaining = SimpleNamespace(**{name: partial(accy.explain, getattr(accy, name))})
    assert call(explaining, name, arguments, device=gpu).chunks > 1


@pytest.mark.usefixtures("cramped")
class TestInTinyChunks:
    @given(st.lists(st.sampled_from([0, 0, 1, 2, 63, 64, 65, 200]), max_size=12), st.booleans())
    def test_any_segments_under_an_operator_that_does_not_commute(self, lengths, reverse):
        offsets = offsets_of(lengths)
        x = tuple(np.random.default_rng(0).choice([-1, 1], (2, offsets[-1])))
        for name, options in [("segment_reduce", {}), ("segment_scan", {"reverse": reverse})]:
            arguments = {"operator": AFFINE, "x": x, "offsets": offsets, **options}
            assert_right(call(accy, name, arguments), name, arguments)

    def test_initial(self):
        start = np.float32([10, 20])
        expected = np.cumsum(WIDE[:, ::-1], 1, float)[:, ::-1] + start
        result = accy.cumsum(WIDE, 1, initial=start, reverse=True)
        np.testing.assert_allclose(result, expected, atol=1e-5)
        assert accy.cummax(X, initial=9, exclusive=True).tolist() == [9] * ROWS
        assert accy.linear_scan(-1, np.zeros(201, int), initial=3)[-2:].tolist() == [3, -3]

    @pytest.mark.parametrize("walk", WALKS, ids=str)
    def test_a_sum_of_weights_never_falls(self, walk):
        x, offsets = weights((3000, 2), "float64"), [0, 7, 7, 1500, 1530, 3000]
        assert_never_falls(accy.cumsum(x[:, 0], **walk), x[:, 0], **walk)
        assert_never_falls(accy.cumsum(x, 0, **walk), x, **walk)
        assert_never_falls(accy.segment_cumsum(x, offsets, **walk), x, 0, offsets, **walk)
        longer = accy.cumulative_sum(x[:, 1], include_initial=True)
        assert_never_falls(longer, np.insert(x[:, 1], 0, 0))

    def test_a_negative_weight_is_marked_and_a_negative_start_is_not(self):
        x = np.ones(200)
        x[100] = -1
        expected = np.where(np.arange(200) < 100, np.arange(-4, 196), np.nan)
        np.testing.assert_array_equal(accy.cumsum(x, monotone=True, initial=-5), expected)

    def test_no_chunk_overflows_on_its_own(self):
        x = np.resize([-1e308, 1e308, 1e308, -1e308, 0], 500)
        np.testing.assert_array_equal(accy.cumsum(x), np.cumsum(x))
        a, b = np.ones((2, 500))
        a[70], b[:70] = np.inf, np.arange(70) == 0
        assert accy.linear_scan(a, b)[69:].tolist() == [1] + [np.inf] * 430

    def test_a_row_whose_index_is_out_of_range_is_dropped(self):
        given = {"segment_ids": np.zeros(200, int), "indices": np.resize([1, -1, 3, 2], 200)}
        assert accy.segment_mean([1.0, 10, 100], **given, mode="drop").tolist() == [55]

    @pytest.mark.parametrize("times", [1, 3])
    def test_ctrl_c_waits_while_an_input_is_being_overwritten(self, monkeypatch, times):
        x, calls, result = np.ones(1000), itertools.count(), Work.result

        def interrupting(*arguments):
            if 3 <= next(calls) < 3 + times:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                time.sleep(0.05)  # So that the main thread has taken it before the next.
            return result(*arguments)

        monkeypatch.setattr(Work, "result", interrupting)
        with pytest.raises(KeyboardInterrupt):
            accy.cumsum(x, out=x)
        assert (x == np.arange(1, 1001)).all()

    def test_the_carry_keeps_the_accumulators_precision(self):
        assert accy.cumsum(np.ones(3000, "float16"))[-1] == 3000
        assert accy.cumsum(np.float32([2**25, *[0.01] * 6400]))[-1] == 2**25 + 64
        x = np.float64([1e-300, *[1] * 100, 1e300, 1e300, *[1] * 100])
        np.testing.assert_allclose(accy.cumprod(x)[-1], 1e300)

    def test_segments_that_were_sorted_once(self):
        groups = accy.segments(**BY_IDS)
        assert_right(accy.segment_argmin(X, groups), "segment_argmin", {"x": X, **BY_IDS})
        ids, expected = BY_IDS["segment_ids"], np.zeros(ROWS)
        for segment in range(150):
            expected[ids == segment] = X[ids == segment].cumsum()
        np.testing.assert_allclose(accy.segment_cumsum(X, groups), expected, atol=1e-6)

    @pytest.mark.parametrize("view", [np.s_[:-1], np.s_[1:], np.s_[:0:-1]], ids=str)
    def test_out_may_overlap_x(self, view):
        memory = np.arange(301)
        expected, out = memory[:-1].cumsum(), memory[view]
        assert accy.cumsum(memory[:-1], out=out) is out
        assert (out == expected).all()

    @pytest.mark.parametrize(
        "options",
        [
            {"offsets": np.array([*range(299), 298, 297, 300])},
            {"segment_ids": np.array([*range(299), 301]), "num_segments": 301},
            {"offsets": np.arange(-1, 301).clip(0), "indices": np.array([*range(299), 300])},
        ],
    )
    def test_a_late_fault_is_found_before_the_first_write(self, options):
        out = np.full(301, 7.0)
        with pytest.raises((ValueError, IndexError), match=r"\[(299|300)\] is"):
            accy.segment_sum(np.ones(300), out=out, **options)
        assert (out == 7).all()

    def test_offsets_that_decrease(self):
        with pytest.raises(accy.DeviceLimitExceeded, match="offsets that decrease"):
            accy.segment_sum(X, [0, 300, 100], mode="clip")
        assert accy.segment_cumsum(X, [0, 300, 100, 500, 2], mode="clip").shape == X.shape

    def test_what_a_gpu_cannot_compute_is_refused(self, vulkan):
        with pytest.raises(TypeError, match="long doubles"):
            accy.cumsum(X.astype(np.longdouble), device=vulkan)

    def test_resident_offsets(self, vulkan):
        for offsets in (
            accy.asarray(OFFSETS, vulkan),
            accy.segments(accy.asarray(OFFSETS, vulkan)),
        ):
            result = accy.segment_cumsum(X, offsets, device=vulkan)
            assert_right(result, "segment_cumsum", {"x": X, "offsets": OFFSETS})


def test_past_a_real_binding(vulkan, monkeypatch):
    x = np.broadcast_to(np.int32(1), vulkan.limits.buffer_bytes // 4 + 1)
    plan = accy.explain(accy.cumsum, x, dtype="int32", device=vulkan)
    assert plan.chunks > 4
    assert f"for each of {plan.chunks} chunks" in repr(plan)
    assert accy.explain(accy.cumsum, x[1:], dtype="int32", device=vulkan).chunks == 1
    backend, planned = backend_of(vulkan), []
    run = backend.run
    monkeypatch.setattr(backend, "run", lambda p, *a, **k: planned.append(p) or run(p, *a, **k))
    result = accy.cumsum(x, dtype="int32", device=vulkan)
    assert (result == np.arange(1, x.size + 1, dtype="int32")).all()
    assert sum(each.target.endswith("cumsum") for each in planned) == 2 * plan.chunks - 1


def test_past_half_the_memory_but_within_a_binding(vulkan):
    small = replace(vulkan, memory_bytes=2**20, exports=True)
    by_ids = {"segment_ids": np.zeros(2**17, int), "num_segments": 3}
    assert accy.explain(accy.segment_sum, np.ones(2**17), **by_ids, device=small).chunks == 128
    assert accy.explain(accy.cumsum, np.ones(2**15), device=small).chunks == 1


@pytest.mark.parametrize("operation", [accy.sort, accy.argsort, accy.unique, accy.flatnonzero])
def test_what_cannot_stream_names_the_argument_and_the_limit(vulkan, operation):
    limit = vulkan.limits.buffer_bytes
    x = np.broadcast_to(np.float32(1), limit // (8 if operation is accy.argsort else 4) + 1)
    with pytest.raises(accy.DeviceLimitExceeded, match=rf": (x|mask) is too large: .* {limit:,}"):
        operation(x, device=vulkan)


def test_a_resident_array_is_not_streamed(vulkan):
    x = accy.zeros(vulkan.limits.buffer_bytes // 8 + 1, "int8", device=vulkan)
    with pytest.raises(accy.DeviceLimitExceeded, match=r"accy\.cumsum: x is too large"):
        accy.cumsum(x)


def test_the_cpu_streams_in_place_of_a_large_copy(monkeypatch):
    monkeypatch.setattr(streaming, "_LARGEST_COPY", 1000)
    monkeypatch.setattr(stream, "CHUNK_BYTES", 800)
    x, apart = np.ones(1000), np.empty(1000)
    chunks = [accy.explain(accy.cumsum, x, out=each).chunks for each in (apart, x, apart[::-1])]
    assert chunks == [1, 20, 20]  # A chunk's accumulators have two float64 each.


@pytest.mark.full("cpu", "vulkan")
@pytest.mark.parametrize("name", ["cpu", "vulkan"])
def test_a_memory_map_of_4_gib_is_scanned_in_place_in_little_memory(name, tmp_path):
    program = f"""
import re, threading, time, numpy as np, accy
x = np.memmap({str(tmp_path / "x")!r}, "int32", "w+", shape=2**30)
x[:] = 1
peaks = []
def watch():
    while time.sleep(0.002) is None:
        kinds = re.findall(r"Rss(?:Anon|Shmem):\\s*(\\d+)", open("/proc/self/status").read())
        peaks.append(sum(map(int, kinds)))
threading.Thread(target=watch, daemon=True).start()
accy.cumsum(x, dtype="int32", out=x, device={name!r})
assert (x[::4099] == np.arange(1, 2**30 + 1, 4099)).all()
print(max(peaks) // 1024)
"""
    assert int(run_cleanly("-c", program)) < 512


@pytest.mark.parametrize("in_place", [False, True])
def test_floats_are_cast_into_out_by_the_usual_rule(cramped, in_place):
    x = np.float32([-np.inf, 1.5, 3e9, np.nan]).repeat(100)
    out = x.view(np.int32) if in_place else np.ones(400, np.int32)
    assert accy.cummax(x, out=out)[::100].tolist() == [-(2**31), 1, 2**31 - 1, 0]
