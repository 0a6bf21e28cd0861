"""Scenarios that count the driver's calls, or make them fail. Each needs a process of its own."""

import ctypes
import sys
from pathlib import Path

import numpy as np
import pytest

import accy
from accy.vulkan import loader
from tests.native import library

OUT_OF_MEMORY, INITIALIZATION_FAILED, DEVICE_LOST = -2, -3, -4

path = library(Path(__file__).with_suffix(".cpp").read_text(), "-Wl,--no-as-needed", "-lvulkan")
driver, loader.LIBRARIES = ctypes.CDLL(path), [path]


def made_by(call, name):
    before = driver.count(name.encode())
    call()
    return driver.count(name.encode()) - before


def ones(length):
    return accy.asarray(np.ones(length, "float32"), "vulkan")


def submissions():
    x, ids = ones(70_000), accy.asarray(np.arange(70_000) % 7, "vulkan")
    groups, host = accy.segments(segment_ids=ids), np.ones(70_000, "float32")
    calls = {
        "three stages": lambda: accy.cumsum(x),
        "two jobs": lambda: accy.cumsum(x, monotone=True),
        "with out": lambda: accy.cumsum(x, out=x),
        "with transfers": lambda: accy.segment_sum(host, [0, 70_000], device="vulkan"),
        "an operator": lambda: x + x,
        "an attribute": lambda: groups.ids,
        "an upload": lambda: ones(9),
    }
    for name, call in calls.items():
        assert [made_by(call, "vkQueueSubmit") for _ in "12"] == [1, 1], name


def pipelines():
    def scan(length):
        return lambda: accy.cumsum(ones(length))

    assert made_by(scan(70_000), "vkCreateComputePipelines") == 3
    assert made_by(scan(3_000_000), "vkCreateComputePipelines") == 0


def small_arrays():
    arrays = [accy.asarray([k], "vulkan") for k in range(10_000)]
    assert 1 < driver.count(b"vkAllocateMemory") < 100
    assert [int(array[0]) for array in arrays[::999]] == [*range(0, 10_000, 999)]
    del arrays
    ones(1)
    assert driver.count(b"vkAllocateMemory") - driver.count(b"vkFreeMemory") < 9


def failures():
    driver.fail_next(b"vkCreateDevice", INITIALIZATION_FAILED)
    with pytest.raises(accy.DeviceUnavailable, match=r"does not open \(ErrorInitializationFailed"):
        ones(1)
    x, out = ones(2**19), ones(2**19)
    for name, error in [
        ("vkCreateBuffer", accy.DeviceLimitExceeded),
        ("vkAllocateMemory", accy.DeviceLimitExceeded),
        ("vkCreateShaderModule", accy.DeviceUnavailable),
        ("vkCreatePipelineLayout", accy.DeviceUnavailable),
        ("vkCreateComputePipelines", accy.DeviceUnavailable),
        ("vkCreateCommandPool", accy.DeviceLimitExceeded),
        ("vkCreateDescriptorPool", accy.DeviceLimitExceeded),
        ("vkQueueSubmit", accy.DeviceLimitExceeded),
    ]:
        assert np.asarray(out)[-1] == 1, name
        driver.fail_next(name.encode(), OUT_OF_MEMORY)
        with pytest.raises(error, match=r"^accy\.cumsum: .*free some"):
            accy.cumsum(x, out=out)
    assert np.asarray(accy.cumsum(x, out=out))[-1] == 2**19

    driver.fail_next(b"vkWaitForFences", DEVICE_LOST)
    for call in (accy.cumsum, accy.to_numpy):
        with pytest.raises(accy.DeviceUnavailable, match=r"has been reset.*restart"):
            call(x)
    assert accy.cumsum([1, 2]).tolist() == [1, 3]


for scenario in sys.argv[1:]:
    globals()[scenario]()
