"""Calls that take NumPy arrays and return one, beside the libraries that stay on the CPU."""

import itertools

import numpy as np
import pytest

from benchmarks import cases
from benchmarks.bench import TRANSFERS
from benchmarks.selection import Values, few_sizes, large_to_sort


@pytest.mark.sweep(
    gpus_only=True,
    make=Values([cases.cumsum, cases.segment_sum, cases.transpose], [cases.sort, cases.compress]),
    power=few_sizes,
)
def test_from_host(bench, device, make, power):
    case = make(2**power)
    bench.compare("size", "", case, ours=case.from_host(device), section=TRANSFERS)


@pytest.mark.sweep(gpus_only=True, power=large_to_sort)
def test_compress_by_a_new_mask(bench, device, power):
    """Each call keeps another number of elements, so no plan or recording serves twice."""
    case = cases.compress(2**power)
    same, mask = case.from_host(device), case.arrays["mask"].copy()
    dropped = itertools.cycle(np.flatnonzero(~mask))

    def by_a_new_mask():
        result = same(mask=mask)
        mask[next(dropped)] ^= True
        return result

    rivals = {"accy with the same mask": same}
    bench.compare("a new mask", "", case, rivals, ours=by_a_new_mask, section=TRANSFERS)
