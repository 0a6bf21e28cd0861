"""Resident calls on CUDA, each group beside a device copy, CuPy and, if installed, PyTorch.

A round queues BATCH calls and waits for them, so the table's times are for BATCH calls. The
`extra_info` of the saved JSON has one call's time by CUDA events.
"""

import numpy as np
import pytest

import accy
from benchmarks import workloads

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not cupy.is_available(), reason="no CUDA GPU")

BATCH = 10


@pytest.fixture(scope="module", params=[24, 28], ids=["2^24", "2^28"])
def data(request):
    """2^28 float32 is far past any L2 cache. 2^24 is not, and shows more of the launch costs."""
    host = workloads.values(2**request.param)
    return host, cupy.asarray(host), f"2^{request.param} float32"


def time_on_device(benchmark, call):
    # The default stream is CuPy's and PyTorch's alike, so these events time both.
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    milliseconds = []

    def batch():
        start.record()
        for _ in range(BATCH):
            call()
        stop.record()
        stop.synchronize()
        milliseconds.append(cupy.cuda.get_elapsed_time(start, stop) / BATCH)

    benchmark.pedantic(batch, rounds=10, warmup_rounds=2)
    benchmark.extra_info["milliseconds_a_call"] = float(np.median(milliseconds))


def as_torch(array):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch, torch.from_dlpack(array)


@pytest.mark.parametrize("contender", ["device copy", "accy", "cupy.cumsum", "torch.cumsum"])
def test_cumsum(benchmark, contender, data):
    host, x, size = data
    benchmark.group = f"CUDA cumsum, {size}, {BATCH} calls"
    if contender == "accy":
        workloads.check_cumsum(accy.cumsum(x).get(), host)
    if contender == "torch.cumsum":
        torch, tensor = as_torch(x)
    calls = {
        "device copy": copier(x),
        "accy": lambda: accy.cumsum(x),
        "cupy.cumsum": lambda: cupy.cumsum(x),
        "torch.cumsum": lambda: torch.cumsum(tensor, 0),
    }
    time_on_device(benchmark, calls[contender])


@pytest.mark.parametrize(
    "contender", ["device copy", "accy", "accy, clip", "cupy.add.reduceat", "torch.segment_reduce"]
)
@pytest.mark.parametrize("distribution", workloads.DISTRIBUTIONS)
def test_segment_sum(benchmark, contender, distribution, data):
    host, x, size = data
    benchmark.group = f"CUDA segment_sum, {size}, {distribution}, {BATCH} calls"
    host_offsets = workloads.offsets(distribution, host.size)
    offsets = cupy.asarray(host_offsets)
    if contender == "torch.segment_reduce":
        (torch, tensor), (_, ends) = as_torch(x), as_torch(offsets)
    calls = {
        "device copy": copier(x),
        "accy": lambda: accy.segment_sum(x, offsets),
        "accy, clip": lambda: accy.segment_sum(x, offsets, mode="clip"),
        "cupy.add.reduceat": lambda: cupy.add.reduceat(x, offsets[:-1]),
        "torch.segment_reduce": lambda: torch.segment_reduce(tensor, "sum", offsets=ends),
    }
    if contender.startswith("accy"):
        workloads.check_segment_sum(calls[contender]().get(), host, host_offsets)
    time_on_device(benchmark, calls[contender])


@pytest.mark.parametrize("contender", ["device copy", "accy", "cupy.cumsum", "torch.cumsum"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", workloads.SCANNED, ids=str)
def test_cumsum_along_an_axis(benchmark, contender, shape, axis, data):
    host, flat, size = data
    x = flat.reshape(shape)
    benchmark.group = f"CUDA cumsum, {size}, {x.shape}, axis {axis}, {BATCH} calls"
    if contender == "accy":
        workloads.check_cumsum(accy.cumsum(x, axis).get(), host.reshape(shape), axis)
    if contender == "torch.cumsum":
        torch, tensor = as_torch(x)
    calls = {
        "device copy": copier(x),
        "accy": lambda: accy.cumsum(x, axis),
        "cupy.cumsum": lambda: cupy.cumsum(x, axis),
        "torch.cumsum": lambda: torch.cumsum(tensor, axis),
    }
    time_on_device(benchmark, calls[contender])


@pytest.mark.parametrize("contender", ["device copy", "accy", "torch.segment_reduce"])
@pytest.mark.parametrize("features", workloads.FEATURES)
def test_segment_sum_of_features(benchmark, contender, features, data):
    host, x = (workloads.with_features(flat, features) for flat in data[:2])
    benchmark.group = f"CUDA segment_sum, {data[2]}, Zipf, {features} features, {BATCH} calls"
    host_offsets = workloads.offsets("Zipf", len(host))
    offsets = cupy.asarray(host_offsets)
    if contender == "accy":
        workloads.check_segment_sum(accy.segment_sum(x, offsets).get(), host, host_offsets)
    if contender == "torch.segment_reduce":
        (torch, tensor), (_, ends) = as_torch(x), as_torch(offsets)
    calls = {
        "device copy": copier(x),
        "accy": lambda: accy.segment_sum(x, offsets),
        "torch.segment_reduce": lambda: torch.segment_reduce(tensor, "sum", offsets=ends),
    }
    time_on_device(benchmark, calls[contender])


def copier(x):
    """cudaMemcpyAsync, which is faster than the elementwise kernel of `x.copy()`."""
    target = cupy.empty_like(x)
    return lambda: target.data.copy_from_device_async(x.data, x.nbytes)


@pytest.mark.parametrize("contender", ["device copy", "accy", "CuPy", "PyTorch"])
@pytest.mark.parametrize("shape", workloads.MATRICES, ids=str)
def test_transpose(benchmark, contender, shape, data):
    _, flat, size = data
    x = flat.reshape(shape)
    benchmark.group = f"CUDA transpose, {size}, {x.shape}, {BATCH} calls"
    if contender == "accy":
        assert (accy.transpose(x) == x.T).all()
    if contender == "PyTorch":
        _, tensor = as_torch(x)
    calls = {
        "device copy": copier(x),
        "accy": lambda: accy.transpose(x),
        "CuPy": lambda: cupy.ascontiguousarray(x.T),
        "PyTorch": lambda: tensor.T.contiguous(),
    }
    time_on_device(benchmark, calls[contender])
