"""Axes, features and matrices of many shapes, at one size."""

import pytest

from benchmarks import cases, workloads
from benchmarks.selection import Values, large


@pytest.mark.sweep(power=large, shape=workloads.SCANNED, axis=[0, 1])
def test_cumsum(bench, device, power, shape, axis):
    case = cases.cumsum(2**power, shape=shape, axis=axis)
    rivals = {"accy's flat scan": cases.baseline(cases.cumsum, 2**power, device)}
    bench.compare("shape", f"{case.data.shape}, axis {axis}", case, rivals)


@pytest.mark.sweep(
    power=large,
    features=Values(workloads.FEATURES, [2, 128, 1024]),
    distribution=Values(["Zipf"], workloads.DISTRIBUTIONS),
)
def test_segment_sum(bench, power, features, distribution):
    case = cases.segment_sum(2**power, distribution=distribution, features=features)
    bench.compare("features", f"{features}, {distribution}", case)


@pytest.mark.sweep(power=large, shape=Values(workloads.MATRICES, [(-1, 3), (4099, -1)], [(-1, 2)]))
def test_transpose(bench, power, shape):
    case = cases.transpose(2**power, shape=shape)
    bench.compare("shape", case.data.shape, case)
