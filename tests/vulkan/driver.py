"""Scenarios that count the driver's calls, make them fail, or have it pass for another driver.

Each needs a process of its own. An argument `name=number` is a claim, and any other a scenario.
"""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import accy
from accy.vulkan import loader, recorder
from tests.native import library
from tests.stress import work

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
    driver.fail_after(b"vkCreateDevice", 0, INITIALIZATION_FAILED)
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
        driver.fail_after(name.encode(), 0, OUT_OF_MEMORY)
        with pytest.raises(error, match=r"^accy\.cumsum: .*free some"):
            accy.cumsum(x, out=out)
    assert np.asarray(accy.cumsum(x, out=out))[-1] == 2**19

    driver.fail_after(b"vkWaitForFences", 0, DEVICE_LOST)
    for call in (accy.cumsum, accy.to_numpy):
        with pytest.raises(accy.DeviceUnavailable, match=r"has been reset.*restart"):
            call(x)
    assert accy.cumsum([1, 2]).tolist() == [1, 3]


def last(name):
    return ctypes.c_int.in_dll(driver, f"last_{name}").value


def last_listing():
    driver.last_shader.restype, size = ctypes.c_void_p, ctypes.c_int()
    binary = ctypes.string_at(driver.last_shader(ctypes.byref(size)), size.value)
    return subprocess.check_output(["spirv-dis", "-"], input=binary).decode()


def long_calls():
    x, short = ones(2**18), ones(9)
    recorder.SUBMISSION_BYTES = 2**20  # The first and the last of a scan's stages each fill this.
    assert [made_by(lambda: accy.cumsum(x), "vkQueueSubmit") for _ in "12"] == [3, 3]
    assert made_by(lambda: accy.cumsum(short), "vkQueueSubmit") == 1

    driver.fail_after(b"vkQueueSubmit", 0, OUT_OF_MEMORY)
    with pytest.raises(accy.DeviceLimitExceeded):
        accy.cumsum(x)
    np.testing.assert_array_equal(np.asarray(accy.cumsum(x)), np.arange(2**18) + 1)
    driver.fail_after(b"vkQueueSubmit", 1, OUT_OF_MEMORY)
    for call in (accy.cumsum, accy.to_numpy):
        with pytest.raises(accy.DeviceUnavailable, match="restart"):
            call(x)


def print_family():
    work.check(work.scan, "vulkan", 9, 0)
    print(last("family"))


def print_chunks():
    x = np.ones(2**18 + 1, "float32")
    np.testing.assert_array_equal(accy.cumsum(x, device="vulkan"), np.arange(x.size) + 1)
    print(ones(1).device.limits.buffer_bytes, accy.explain(accy.cumsum, x, device="vulkan").chunks)


def print_modes():
    """Of a maximum, and then of the scan that was exported to the working directory."""
    x = np.float32([-3, -5, -2])
    for call, expected in [
        (lambda: accy.cummax(x, device="vulkan"), [-3, -3, -2]),
        (lambda: accy.pipelines.load(".").run(x, scalars=[3, 0], device="vulkan"), [-3, -8, -10]),
    ]:
        assert call().tolist() == expected
        print(*sorted(re.findall(r"OpExecutionMode %main (\w+ \d+)\n", last_listing())), sep=", ")


def print_precise():
    x = accy.asarray(np.float32([2, 3]), "vulkan")
    assert np.asarray(accy.fuse(lambda x: x * x + x - 1)(x)).tolist() == [5, 11]
    listing = last_listing()
    precise = re.findall(r"OpDecorate (%\w+) NoContraction", listing)
    print(*sorted({re.search(rf"{each} = (\w+)", listing)[1] for each in precise}))


def print_subgroups():
    """A sort's threads, whether it asks for full subgroups, and the width that it requires."""
    work.check(work.argsort, "vulkan", 1000, 0)
    is_full = driver.count(b"full subgroups") > 0
    assert is_full == ("GroupNonUniform" in last_listing())
    print(accy.explain(accy.sort, ones(10**5)).schedule.threads, is_full, last("required_lanes"))


for argument in sys.argv[1:]:
    name, _, value = argument.partition("=")
    driver.claim(name.encode(), int(value)) if value else globals()[name]()
