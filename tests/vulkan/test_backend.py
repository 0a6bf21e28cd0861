import pickle
import sys
import threading
import time
import weakref
from dataclasses import replace

import numpy as np
import pytest

import accy
from accy.runtime import devices
from accy.vulkan import pool, recorder, staging
from accy.vulkan.backend import VulkanBackend
from tests.support import assert_cumsum, sample


def test_the_array(vulkan):
    host = np.arange(12, dtype="int16").reshape(3, 4)
    x = accy.asarray(host, device="vulkan")
    assert (x.shape, x.dtype, x.ndim, x.size, len(x)) == ((3, 4), np.int16, 2, 12, 3)
    assert x.device == vulkan
    assert x.device in accy.devices()
    assert repr(x) == f"VulkanArray(shape=(3, 4), dtype=int16, device='{vulkan}')"
    assert accy.asarray(x) is accy.asarray(x, "vulkan") is x
    np.testing.assert_array_equal(np.asarray(x), host, strict=True)
    np.testing.assert_array_equal(accy.asarray(x, "cpu"), host, strict=True)
    np.testing.assert_array_equal(np.asarray(x.reshape(2, -1), float), host.reshape(2, 6))
    assert x.reshape((12,)).shape == (12,)
    with pytest.raises(ValueError, match="cannot reshape"):
        x.reshape(5)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, copy=False)
    for result, expected in [(x + 1, host + 1), (pickle.loads(pickle.dumps(x)), host)]:
        assert result.device == vulkan
        np.testing.assert_array_equal(np.asarray(result), expected, strict=True)
    with pytest.raises((TypeError, ValueError), match=r"accy\.asarray"):
        host + x  # Nothing moves between devices unasked.
    with pytest.raises(ValueError, match="not one number or truth value"):
        bool(x)


@pytest.mark.parametrize("shape", [(), (0,), (0, 4), (3,)])
@pytest.mark.parametrize("dtype", ["bool", "float64", "complex64"])
def test_any_numeric_array_makes_the_round_trip(vulkan, shape, dtype):
    host = np.ones(shape, dtype)
    np.testing.assert_array_equal(np.asarray(accy.asarray(host, vulkan)), host, strict=True)


def test_a_comparison_gives_a_mask(vulkan):
    x = accy.asarray([0, 7], vulkan)
    for mask in (x != 0, x == 7):
        assert (mask.device, mask.dtype, np.asarray(mask).tolist()) == (vulkan, bool, [False, True])
    with pytest.raises((TypeError, ValueError), match=r"accy\.asarray"):
        np.zeros(2) == x  # noqa: B015


def test_no_memory_is_shared_with_the_host(vulkan):
    host = np.ones(4, "float32")
    x = accy.asarray(host, vulkan)
    host[:] = 2
    np.asarray(x)[:] = 3
    assert np.asarray(x).tolist() == [1] * 4


def test_a_reshaped_array_keeps_its_memory(vulkan):
    view = accy.asarray(np.ones(4, "float32"), vulkan).reshape(2, 2)
    accy.asarray(np.zeros(4, "float32"), vulkan)
    assert np.asarray(view).tolist() == [[1, 1], [1, 1]]


def test_rubbish_in_reused_memory_reaches_no_result(vulkan):
    for length in (1001, 70_001):
        x = sample(length, "float32")
        for schedule in accy.schedules(accy.cumsum, x, device=vulkan):
            dirty = [accy.asarray(np.full(length + 15, np.nan, "float32"), vulkan) for _ in "xy"]
            del dirty
            assert_cumsum(accy.cumsum(x, device=vulkan, schedule=schedule), x)


@pytest.mark.parametrize("length", [1000, 100_000])
def test_a_repeated_call_compiles_records_and_transfers_nothing(vulkan, monkeypatch, length):
    monkeypatch.setattr(devices, "_backends", {})  # No earlier test's array comes back meanwhile.
    x = accy.asarray(np.ones(length, "float32"), vulkan)
    offsets = accy.asarray([0, 1, length], vulkan)

    def calls():
        return accy.segment_sum(accy.cumsum(x), offsets)

    for _ in range(4):
        result = calls()
    with monkeypatch.context() as patch:
        patch.delattr(recorder.Recorder, "_record")
        patch.delattr(staging.Staging, "upload")
        for _ in range(10):
            result = calls()
    np.testing.assert_allclose(np.asarray(result), [1, length * (length + 1) / 2 - 1], rtol=1e-5)


def test_an_upload_past_the_binding_limit(vulkan):
    limit = vulkan.limits.buffer_bytes
    too_long = np.broadcast_to(np.float32(1), limit // 4 + 1)
    message = rf"binding is {limit:,}; split the array"
    with pytest.raises(accy.DeviceLimitExceeded, match=message):
        accy.asarray(too_long, vulkan)


@pytest.mark.full
def test_one_segment_that_fills_the_least_binding(vulkan, thin):
    """The most rows that lavapipe 22 binds, where a loop over them would be cut short."""
    x = accy.asarray(np.ones(2**27, "uint8"), vulkan)
    for schedule in thin(accy.schedules(accy.segment_sum, x, [0, 2**27]), algorithms=3):
        assert np.asarray(accy.segment_sum(x, [0, 2**27], schedule=schedule)).tolist() == [2**27]


@pytest.fixture
def open_with(vulkan, monkeypatch):
    def opened(**limits):
        backend = VulkanBackend(replace(vulkan, **limits))
        monkeypatch.setitem(devices._backends, vulkan, backend)
        return backend

    return opened


def test_idle_memory_and_recordings_are_bounded(vulkan, open_with, monkeypatch):
    monkeypatch.setattr(recorder, "_KEPT", 8)
    monkeypatch.setattr(pool, "_IDLE_BYTES", 2**20)
    backend, blocks = open_with(), weakref.WeakSet()
    for length in range(20_000, 200_000, 9000):
        x = backend.upload(np.ones(length, "float32"))
        blocks.add(x._lease.loan.block)
        assert accy.cumsum(np.ones(length, "float32"), device=vulkan)[-1] == length
    del x
    backend.upload(np.ones(1))  # Small blocks are counted at the next call.
    assert 0 < sum(block.nbytes for block in blocks) <= 2**20
    assert len(backend._recorder._recordings) <= 8


def test_freeing_large_arrays_needs_no_further_call(open_with):
    backend = open_with(memory_bytes=2**26)
    arrays = [backend.upload(np.ones(2**20, "float32")) for _ in range(8)]
    blocks = weakref.WeakSet(array._lease.loan.block for array in arrays)
    arrays.clear()
    assert sum(block.nbytes for block in blocks) == 2**24  # A quarter of the device.


def test_transfers_pass_through_staging_in_pieces(open_with, monkeypatch):
    monkeypatch.setattr(staging, "STAGING_BYTES", 4096)
    backend, hosts = open_with(), [sample(n, "uint8", n) for n in (1, 4095, 4096, 70, 12_289, 3000)]
    for host, array in zip(hosts, [*map(backend.upload, hosts)], strict=True):
        np.testing.assert_array_equal(backend.download(array), host)
    x = sample(2500, "int32")
    results = accy.fuse(lambda x: (x + 1, x - 1))(x, device=backend.device)
    np.testing.assert_array_equal(results, [x + 1, x - 1])


def test_another_thread_runs_while_a_call_waits(vulkan):
    """With so long a switch interval, only a call that releases the GIL lets it."""
    x, turns, done = accy.asarray(np.ones(2**22, "float32"), vulkan), [], threading.Event()
    accy.cumsum(x)

    def count():
        while not done.wait(0.001):
            turns.append(None)

    interval, thread = sys.getswitchinterval(), threading.Thread(target=count)
    sys.setswitchinterval(100)
    thread.start()
    accy.cumsum(x)
    seen = len(turns)
    done.set()
    sys.setswitchinterval(interval)
    thread.join()
    assert seen


@pytest.mark.parametrize("has_timestamps", [True, False])
def test_the_tuners_clock(vulkan, open_with, has_timestamps):
    """A tick that is said to take a thousand times as long shows whose clock it is."""
    slow = {"tick_seconds": vulkan.tick_seconds * 1000} if has_timestamps else {"tick_bits": 0}
    backend = open_with(**slow)
    x = backend.upload(np.ones(2**20, "float32"))
    plan = accy.explain(accy.cumsum, x)
    backend.time(plan, [x])
    start = time.perf_counter()
    seconds = backend.time(plan, [x])
    assert seconds > 0
    assert (seconds > time.perf_counter() - start) == has_timestamps
