"""Resident calls on Vulkan, each group beside NumPy and the fastest copy shader."""

import numpy as np
import pytest

import accy
from benchmarks import workloads
from benchmarks.yardstick import fastest_copy

ROWS = 2**24


@pytest.fixture(scope="module")
def host():
    return workloads.values(ROWS)


@pytest.fixture(scope="module")
def x(host):
    try:
        return accy.asarray(host, device="vulkan")
    except accy.DeviceUnavailable as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def copy(x, host):
    function = fastest_copy(x)
    np.testing.assert_array_equal(np.asarray(function()), host)
    return function


@pytest.mark.parametrize("contender", ["copy shader", "accy", "numpy.cumsum"])
def test_cumsum(benchmark, measure, contender, x, host, copy):
    benchmark.group = "Vulkan cumsum, 2^24 float32"
    if contender == "accy":
        workloads.check_cumsum(np.asarray(accy.cumsum(x)), host)
    calls = {
        "accy": lambda: accy.cumsum(x),
        "copy shader": copy,
        "numpy.cumsum": lambda: np.cumsum(host),
    }
    measure(calls, contender)


@pytest.mark.parametrize("contender", ["copy shader", "accy", "numpy.add.reduceat"])
@pytest.mark.parametrize("distribution", workloads.DISTRIBUTIONS)
def test_segment_sum(benchmark, measure, contender, distribution, x, host, copy):
    benchmark.group = f"Vulkan segment_sum, 2^24 float32, {distribution}"
    offsets = workloads.offsets(distribution, ROWS)
    resident = accy.asarray(offsets, device=x.device)
    if contender == "accy":
        workloads.check_segment_sum(np.asarray(accy.segment_sum(x, resident)), host, offsets)
    calls = {
        "accy": lambda: accy.segment_sum(x, resident),
        "copy shader": copy,
        "numpy.add.reduceat": lambda: np.add.reduceat(host, offsets[:-1]),
    }
    measure(calls, contender)


@pytest.mark.parametrize("operation", ["cumsum", "segment_sum", "segment_sum, host offsets"])
def test_small_call(benchmark, operation, x, host):
    benchmark.group = "Vulkan repeated call, 1,000 float32"
    small = accy.asarray(host[:1000], device=x.device)
    offsets = workloads.offsets("segments of 32", 1000)
    resident = accy.asarray(offsets, device=x.device)
    workloads.check_cumsum(np.asarray(accy.cumsum(small)), host[:1000])
    workloads.check_segment_sum(np.asarray(accy.segment_sum(small, resident)), host[:1000], offsets)
    calls = {
        "cumsum": lambda: accy.cumsum(small),
        "segment_sum": lambda: accy.segment_sum(small, resident),
        "segment_sum, host offsets": lambda: accy.segment_sum(small, offsets),
    }
    benchmark.pedantic(calls[operation], rounds=2000, warmup_rounds=20)


@pytest.mark.parametrize("contender", ["copy shader", "accy", "NumPy"])
@pytest.mark.parametrize("shape", workloads.MATRICES, ids=str)
def test_transpose(benchmark, measure, contender, shape, x, host, copy):
    benchmark.group = f"Vulkan transpose, 2^24 float32, {shape}"
    matrix, resident = host.reshape(shape), x.reshape(shape)
    if contender == "accy":
        np.testing.assert_array_equal(np.asarray(accy.transpose(resident)), matrix.T)
    calls = {
        "accy": lambda: accy.transpose(resident),
        "copy shader": copy,
        "NumPy": lambda: np.ascontiguousarray(matrix.T),
    }
    measure(calls, contender)
