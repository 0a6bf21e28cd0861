"""Every operation, from sizes that should stay on NumPy to the device's limit."""

import pytest

from benchmarks import cases
from benchmarks.selection import Values, sizes, sizes_to_sort

STREAMING = [cases.cumsum, cases.segment_sum, cases.segment_cumsum, cases.transpose]
ORDERING = [cases.argsort, cases.compress, cases.segment_sum_by_id, cases.sort]


@pytest.mark.sweep(make=Values(STREAMING, smoke=STREAMING), power=sizes)
def test_streaming(bench, make, power):
    bench.compare("size", "", make(2**power))


@pytest.mark.sweep(
    make=Values(ORDERING, [cases.flatnonzero], smoke=ORDERING[:2]), power=sizes_to_sort
)
def test_ordering(bench, make, power):
    bench.compare("size", "", make(2**power))
