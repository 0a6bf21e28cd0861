"""Resident calls on Vulkan, each group beside NumPy and the fastest copy shader."""

from functools import partial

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


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", workloads.SCANNED, ids=str)
def test_cumsum_along_an_axis(benchmark, measure, shape, axis, x, host, copy):
    benchmark.group = "Vulkan cumsum along an axis, 2^24 float32"
    matrix, resident = host.reshape(shape), x.reshape(shape)
    workloads.check_cumsum(np.asarray(accy.cumsum(resident, axis)), matrix, axis)
    calls = {
        "accy": lambda: accy.cumsum(resident, axis),
        "the flat scan": lambda: accy.cumsum(x),
        "copy shader": copy,
        "numpy.cumsum": lambda: np.cumsum(matrix, axis),
    }
    measure(calls, "accy", rounds=15)


@pytest.mark.parametrize("distribution", workloads.DISTRIBUTIONS)
def test_segment_sum(benchmark, measure, distribution, x, host):
    benchmark.group = "Vulkan segment_sum, 2^24 float32"
    offsets = workloads.offsets(distribution, ROWS)
    resident = accy.asarray(offsets, device=x.device)
    workloads.check_segment_sum(np.asarray(accy.segment_sum(x, resident)), host, offsets)
    copied = np.ones(workloads.elements_moved(host, offsets) // 8192 * 4096, np.float32)
    calls = {
        "accy": lambda: accy.segment_sum(x, resident),
        "a copy of the same bytes": fastest_copy(accy.asarray(copied, x.device)),
        "numpy.add.reduceat": lambda: np.add.reduceat(host, offsets[:-1]),
    }
    measure(calls, "accy")


@pytest.mark.parametrize("features", workloads.FEATURES)
def test_segment_sum_of_features(benchmark, measure, features, x, host, copy):
    benchmark.group = "Vulkan segment_sum of [edges, features], 2^24 float32, Zipf"
    edges = workloads.with_features(host, features)
    offsets = workloads.offsets("Zipf", len(edges))
    resident = accy.asarray(edges, x.device), accy.asarray(offsets, x.device)
    workloads.check_segment_sum(np.asarray(accy.segment_sum(*resident)), edges, offsets)
    calls = {
        "accy": lambda: accy.segment_sum(*resident),
        "copy shader": copy,
        "numpy.add.reduceat": lambda: np.add.reduceat(edges, offsets[:-1]),
    }
    measure(calls, "accy", rounds=15)


@pytest.mark.parametrize("width", [1, 3, 128])
@pytest.mark.parametrize("operation", ["cumsum", "segment_sum"])
def test_ten_times_the_input(benchmark, measure, operation, width, x, host):
    benchmark.group = "Vulkan, 2^24 float32 beside a tenth of that"

    def call_on(flat):
        rows = workloads.with_features(flat, width)
        offsets = accy.asarray(workloads.offsets("length 32", len(rows)), x.device)
        second = 0 if operation == "cumsum" else offsets
        return partial(getattr(accy, operation), accy.asarray(rows, x.device), second)

    measure({"accy": call_on(host), "a tenth": call_on(host[: ROWS // 10])}, "accy", rounds=15)


@pytest.mark.parametrize("operation", ["cumsum", "segment_sum", "segment_sum, host offsets"])
def test_small_call(benchmark, operation, x, host):
    benchmark.group = "Vulkan repeated call, 1,000 float32"
    small = accy.asarray(host[:1000], device=x.device)
    offsets = workloads.offsets("length 32", 1000)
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
