"""Dtypes other than the float32 of every other sweep."""

import pytest

from benchmarks import cases
from benchmarks.selection import Values, large_on_a_gpu, large_to_sort

DTYPES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64"]


def summed(device):
    return Values(["float64"] if device.kind == "cpu" else ["int32", "float16", "float64"], DTYPES)


@pytest.mark.sweep(
    make=Values([cases.cumsum, cases.segment_sum], [cases.segment_cumsum]),
    power=large_on_a_gpu,
    dtype=summed,
)
def test_sums(bench, make, power, dtype):
    bench.compare("dtype", "", make(2**power, dtype))


@pytest.mark.sweep(
    gpus_only=True, power=large_on_a_gpu, dtype=Values(["int8", "float64"], DTYPES, smoke=[])
)
def test_transpose(bench, power, dtype):
    bench.compare("dtype", "", cases.transpose(2**power, dtype))


@pytest.mark.sweep(
    gpus_only=True,
    make=Values([cases.sort], [cases.argsort, cases.compress]),
    power=large_to_sort,
    dtype=Values(["int64"], DTYPES, smoke=[]),
)
def test_ordering(bench, make, power, dtype):
    bench.compare("dtype", "", make(2**power, dtype))
