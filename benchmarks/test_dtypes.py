"""Dtypes other than the float32 of every other sweep."""

import pytest

from benchmarks import cases
from benchmarks.selection import Values, large, large_on_a_gpu

DTYPES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64"]


@pytest.mark.sweep(power=large, dtype=Values(["int32", "float16"], DTYPES))
def test_cumsum(bench, power, dtype):
    bench.compare("dtype", "", cases.cumsum(2**power, dtype))


@pytest.mark.sweep(
    make=Values([cases.segment_sum, cases.transpose], [cases.segment_cumsum]),
    power=large_on_a_gpu,
    dtype=Values(["float16", "float64"], DTYPES),
)
def test_streaming(bench, make, power, dtype):
    bench.compare("dtype", "", make(2**power, dtype))


@pytest.mark.sweep(
    make=Values([cases.sort], [cases.argsort, cases.compress]),
    power=large_on_a_gpu,
    dtype=Values(["int64"], DTYPES),
)
def test_ordering(bench, make, power, dtype):
    bench.compare("dtype", "", make(2**power // 4, dtype))
