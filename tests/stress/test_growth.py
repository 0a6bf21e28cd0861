"""Memory levels off under calls of ever new sizes."""

import json
from pathlib import Path

import numpy as np
import pytest

import accy
from accy.runtime import devices
from accy.vulkan import kompute
from tests.stress import work
from tests.support import run_cleanly

PROGRAM = Path(__file__).with_name("programs") / "many_sizes.py"


def growth(device, calls, largest, shrink):
    """Python's blocks and resident KiB, gained for each call from the third quarter to the last."""
    output = run_cleanly(
        PROGRAM, device, calls, largest, shrink, VK_INSTANCE_LAYERS="", seconds=3600
    )
    quarters = np.reshape(json.loads(output), (4, -1, 2)).mean(1)
    return (quarters[3] - quarters[2]) / (calls / 4)


@pytest.mark.parametrize(
    ("device", "largest"),
    [("vulkan", 300_000), pytest.param("emulator", 30_000, marks=pytest.mark.full)],
)
def test_memory_levels_off(device, largest, full):
    blocks, kibibytes = growth(device, 20_000, largest, 0) if full else growth(device, 300, 4000, 8)
    assert blocks < 5  # A plan that was kept would be some hundred.
    assert kibibytes < (2 if full else 16)  # The short run's heap is still settling.


def test_caches_that_never_fill_would_be_seen():
    assert growth("emulator", 200, 4000, 10**6)[0] > 50


@pytest.fixture
def backend(vulkan, monkeypatch):
    monkeypatch.setattr(devices, "_backends", {})
    monkeypatch.setattr(kompute, "_MOST_OBJECTS", 12)
    return devices.backend_of(vulkan)


def managers_used(backend):
    """Runs calls beside arrays that live through them all."""
    x = accy.asarray(np.arange(70_000, dtype="float32") % 3, backend.device)
    sums, managers = accy.cumsum(x), set()  # These exist only on the device.
    for size in range(1000, 1012):
        work.check(work.by_offsets, backend.device, size, size)
        managers.add(backend._recorder.kompute)
    np.testing.assert_array_equal(sums, np.asarray(x).cumsum())
    assert np.asarray(accy.cumsum(x))[-1] == 69_999
    return len(managers)


def test_a_worn_manager_is_replaced_and_arrays_survive(backend):
    assert managers_used(backend) > 2


def test_a_worn_manager_stays_if_its_arrays_cannot_be_copied(backend, monkeypatch):
    first, allocate = backend._recorder.kompute, kompute.Kompute.allocate

    def only_in_the_first(self, block):
        if self is not first:
            raise accy.DeviceLimitExceeded("full")
        return allocate(self, block)

    monkeypatch.setattr(kompute.Kompute, "allocate", only_in_the_first)
    assert managers_used(backend) == 1
