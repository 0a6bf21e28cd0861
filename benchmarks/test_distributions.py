"""How much the values matter: the lengths of segments, the order of ids and keys, and masks."""

from functools import partial

import pytest

from benchmarks import cases
from benchmarks.selection import Values, large, large_to_sort
from benchmarks.workloads import DISTRIBUTIONS, KEY_DISTRIBUTIONS


@pytest.mark.sweep(
    make=Values([cases.segment_sum], [cases.segment_cumsum]),
    power=large,
    distribution=DISTRIBUTIONS,
)
def test_segments(bench, device, make, power, distribution):
    case = make(2**power, distribution=distribution)
    ours, rivals = case.resident(device), {}
    if device.kind == "cuda":  # Only there does the check of the offsets add a wait.
        rivals["accy with clip"] = clipping = partial(ours, mode="clip")
        case.check(clipping)
    bench.compare("segment distribution", distribution, case, rivals, ours=ours)


@pytest.mark.sweep(
    power=large_to_sort,
    distribution=Values(["length 2", "length 32", "length 1000", "Zipf"], DISTRIBUTIONS),
    dtype=["int32", "int64"],
)
def test_sorted_ids(bench, device, power, distribution, dtype):
    case = cases.segment_sum_by_id(2**power, distribution, dtype, shuffled=False)
    by_offsets = cases.segment_sum(2**power, distribution=distribution).resident(device)
    case.check(by_offsets)
    rivals = {"accy with offsets": by_offsets}
    bench.compare("distribution of sorted ids", f"{distribution}, {dtype}", case, rivals)


@pytest.mark.sweep(
    power=large_to_sort, distribution=Values(["length 32", "length 1000"], DISTRIBUTIONS, [])
)
def test_shuffled_ids(bench, power, distribution):
    case = cases.segment_sum_by_id(2**power, distribution)
    bench.compare("distribution of shuffled ids", distribution, case)


@pytest.mark.sweep(power=large_to_sort, keys=KEY_DISTRIBUTIONS[1:])
def test_keys(bench, device, power, keys):
    rivals = {"accy on uniform keys": cases.baseline(cases.argsort, 2**power, device)}
    bench.compare("key distribution", keys, cases.argsort(2**power, keys=keys), rivals)


@pytest.mark.sweep(power=large_to_sort, kept=Values([0.01, 0.99], [0.1, 0.5, 0.9]))
def test_masks(bench, power, kept):
    bench.compare("share kept", f"{kept:.0%}", cases.compress(2**power, kept=kept))
