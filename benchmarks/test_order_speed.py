"""Sorts, selections and ids: on Vulkan beside NumPy, and on CUDA beside CuPy and PyTorch."""

import numpy as np
import pytest

import accy
from benchmarks import workloads

LENGTH = 2**22
CUDA_LENGTH = 2**26  # Far past any L2 cache.

KEYS = {
    "uniform": lambda random, n: random.random(n, np.float32),
    "any bits": lambda random, n: random.integers(2**32, size=n, dtype=np.uint32).view(np.float32),
    "all equal": lambda random, n: np.ones(n, np.float32),
    "four values": lambda random, n: random.integers(4, size=n).astype(np.float32),
    "sorted": lambda random, n: np.arange(n, dtype=np.float32),
    "reversed": lambda random, n: np.arange(n, 0, -1).astype(np.float32),
    # Every digit's run has the same length, a power of two, so the runs meet in the cache's sets.
    "counting bits": lambda random, n: np.arange(n, dtype=np.uint32).view(np.float32),
}


def keys(distribution, length):
    return KEYS[distribution](np.random.default_rng(0), length)


def half_mask(length):
    return np.random.default_rng(1).random(length, np.float32) < 0.5


def resident(array, device):
    try:
        return accy.asarray(array, device=device)
    except accy.DeviceUnavailable as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("operation", ["argsort", "sort"])
def test_vulkan_sort(benchmark, measure, operation):
    benchmark.group = "Vulkan sorts, 2^22 float32"
    host = keys("uniform", LENGTH)
    x, ours, numpys = resident(host, "vulkan"), getattr(accy, operation), getattr(np, operation)
    np.testing.assert_array_equal(np.asarray(ours(x)), numpys(host, kind="stable"))
    calls = {
        "accy": lambda: ours(x),
        f"stable numpy.{operation}": lambda: numpys(host, kind="stable"),
        f"numpy.{operation}": lambda: numpys(host),
    }
    measure(calls, "accy", rounds=5)


@pytest.mark.parametrize("distribution", list(KEYS)[1:])
def test_vulkan_argsort_by_distribution(benchmark, measure, distribution):
    benchmark.group = "Vulkan sorts, 2^22 float32"
    host = keys(distribution, LENGTH)
    x, uniform = resident(host, "vulkan"), resident(keys("uniform", LENGTH), "vulkan")
    np.testing.assert_array_equal(np.asarray(accy.argsort(x)), np.argsort(host, kind="stable"))
    calls = {"accy": lambda: accy.argsort(x), "uniform keys": lambda: accy.argsort(uniform)}
    measure(calls, "accy", rounds=5)


def test_vulkan_compress(benchmark, measure):
    benchmark.group = "Vulkan selection, half of 2^22 float32"
    host, host_mask = keys("uniform", LENGTH), half_mask(LENGTH)
    x, mask = resident(host, "vulkan"), resident(host_mask, "vulkan")
    np.testing.assert_array_equal(np.asarray(accy.compress(mask, x)), host[host_mask])
    calls = {
        "accy": lambda: accy.compress(mask, x),
        "x[mask]": lambda: host[host_mask],
        "numpy.compress": lambda: np.compress(host_mask, host),
    }
    measure(calls, "accy")


def test_vulkan_compress_by_a_new_mask(benchmark, measure):
    """Each mask is a new buffer, and keeps a new number, so no recording can be replayed."""
    benchmark.group = "Vulkan selection, half of 2^22 float32"
    host, host_mask = keys("uniform", LENGTH), half_mask(LENGTH)
    x, ramp = resident(host, "vulkan"), np.arange(LENGTH)
    masks = iter([resident(host_mask | (ramp < 100 * k), "vulkan") for k in range(1, 25)])
    calls = {"accy": lambda: accy.compress(next(masks), x), "x[mask]": lambda: host[host_mask]}
    measure(calls, "accy", rounds=10)


def test_vulkan_flatnonzero(benchmark, measure):
    benchmark.group = "Vulkan selection, half of 2^22 float32"
    host_mask = half_mask(LENGTH)
    mask = resident(host_mask, "vulkan")
    np.testing.assert_array_equal(np.asarray(accy.flatnonzero(mask)), np.flatnonzero(host_mask))
    calls = {
        "accy": lambda: accy.flatnonzero(mask),
        "numpy.flatnonzero": lambda: np.flatnonzero(host_mask),
    }
    measure(calls, "accy")


def by_id(distribution, length, dtype):
    x, offsets = workloads.values(length), workloads.offsets(distribution, length)
    return x, offsets, np.repeat(np.arange(offsets.size - 1, dtype=dtype), np.diff(offsets))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("distribution", ["length 2", "length 32", "length 1000", "Zipf"])
def test_vulkan_sorted_ids(benchmark, measure, distribution, dtype):
    benchmark.group = "Vulkan segment_sum by ids, 2^22 float32"
    on_host = by_id(distribution, LENGTH, dtype)
    x, offsets, ids = (resident(array, "vulkan") for array in on_host)
    calls = {
        "accy": lambda: accy.segment_sum(x, segment_ids=ids, num_segments=offsets.size - 1),
        "offsets": lambda: accy.segment_sum(x, offsets),
    }
    workloads.check_segment_sum(np.asarray(calls["accy"]()), *on_host[:2])
    measure(calls, "accy")


def test_vulkan_unsorted_ids(benchmark, measure):
    benchmark.group = "Vulkan segment_sum by ids, 2^22 float32"
    host, segments = workloads.values(LENGTH), LENGTH // 64
    host_ids = np.random.default_rng(2).integers(segments, size=LENGTH, dtype=np.int32)
    x, ids = resident(host, "vulkan"), resident(host_ids, "vulkan")
    calls = {
        "accy": lambda: accy.segment_sum(x, segment_ids=ids, num_segments=segments),
        "numpy.bincount": lambda: np.bincount(host_ids, host, segments),
    }
    np.testing.assert_allclose(np.asarray(calls["accy"]()), calls["numpy.bincount"](), 1e-5)
    measure(calls, "accy", rounds=10)


@pytest.fixture
def cupy():
    resident([0], "cuda")
    return pytest.importorskip("cupy")


def measure_on_cuda(measure, cupy, calls, torch_calls):
    """Each call is waited for. `torch_calls` makes PyTorch's, where it is installed with CUDA."""
    try:
        import torch
    except ImportError:
        pass
    else:
        calls |= torch_calls(torch) if torch.cuda.is_available() else {}
    wait = cupy.cuda.runtime.deviceSynchronize
    measure({name: lambda call=call: (call(), wait()) for name, call in calls.items()}, "accy")


@pytest.mark.parametrize("distribution", ["uniform", "all equal", "sorted"])
@pytest.mark.parametrize("operation", ["argsort", "sort"])
def test_cuda_sort(benchmark, measure, cupy, operation, distribution):
    benchmark.group = "CUDA sorts, 2^26 float32"
    x = resident(keys(distribution, CUDA_LENGTH), "cuda")
    ours, cupys = getattr(accy, operation), getattr(cupy, operation)
    assert (ours(x) == cupys(x)).all()  # CuPy's sorts are stable.

    def torch_calls(torch):
        tensor = torch.from_dlpack(x)
        return {"torch.sort": lambda: torch.sort(tensor, stable=True)}

    calls = {"accy": lambda: ours(x), f"cupy.{operation}": lambda: cupys(x)}
    measure_on_cuda(measure, cupy, calls, torch_calls)


def test_cuda_compress(benchmark, measure, cupy):
    benchmark.group = "CUDA selection, half of 2^26 float32"
    x = resident(keys("uniform", CUDA_LENGTH), "cuda")
    mask = resident(half_mask(CUDA_LENGTH), "cuda")
    assert (accy.compress(mask, x) == x[mask]).all()

    def torch_calls(torch):
        tensor, chosen = torch.from_dlpack(x), torch.from_dlpack(mask)
        return {"PyTorch's x[mask]": lambda: tensor[chosen]}

    calls = {"accy": lambda: accy.compress(mask, x), "CuPy's x[mask]": lambda: x[mask]}
    measure_on_cuda(measure, cupy, calls, torch_calls)


@pytest.mark.parametrize("arrangement", ["sorted", "shuffled"])
def test_cuda_segment_ids(benchmark, measure, cupy, arrangement):
    benchmark.group = "CUDA segment_sum by ids, 2^26 float32, Zipf"
    host, offsets, host_ids = by_id("Zipf", CUDA_LENGTH, "int32")
    order = np.random.default_rng(2).permutation(host.size) if arrangement == "shuffled" else ...
    x, ids = resident(host[order], "cuda"), resident(host_ids[order], "cuda")
    segments = offsets.size - 1
    calls = {
        "accy": lambda: accy.segment_sum(x, segment_ids=ids, num_segments=segments),
        "cupy.add.at": lambda: cupy.add.at(cupy.zeros(segments, x.dtype), ids, x),
    }
    workloads.check_segment_sum(calls["accy"]().get(), host, offsets)
    measure_on_cuda(measure, cupy, calls, lambda torch: {})
