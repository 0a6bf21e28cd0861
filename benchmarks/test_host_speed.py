"""The CPU back end, beside the NumPy call that it stands for at the same accuracy."""

import numpy as np
import pytest

import accy
from benchmarks import workloads

ROUNDS = 3


@pytest.fixture(scope="module", params=["float32", "float64"])
def x(request):
    return workloads.values(2**24).astype(request.param)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", workloads.SCANNED, ids=str)
def test_host_cumsum(benchmark, measure, shape, axis, x):
    benchmark.group = "CPU cumsum, 2^24 elements"
    x = x.reshape(shape)
    workloads.check_cumsum(accy.cumsum(x, axis, device="cpu"), x, axis)
    calls = {
        "accy": lambda: accy.cumsum(x, axis, device="cpu"),
        "numpy.cumsum": lambda: np.cumsum(x, axis, np.float64),
    }
    measure(calls, "accy", ROUNDS)


@pytest.mark.parametrize(
    ("distribution", "features"),
    [*((each, 1) for each in workloads.DISTRIBUTIONS), *(("Zipf", n) for n in workloads.FEATURES)],
)
def test_host_segment_sum(benchmark, measure, distribution, features, x):
    benchmark.group = "CPU segment_sum, 2^24 elements"
    x = workloads.with_features(x, features) if features > 1 else x
    offsets = workloads.offsets(distribution, len(x))
    workloads.check_segment_sum(accy.segment_sum(x, offsets, device="cpu"), x, offsets)
    calls = {
        "accy": lambda: accy.segment_sum(x, offsets, device="cpu"),
        "numpy.add.reduceat": lambda: np.add.reduceat(x, offsets[:-1], dtype=np.float64),
    }
    measure(calls, "accy", ROUNDS)
