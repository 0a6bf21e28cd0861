"""The default schedule beside every other."""

from functools import partial

import pytest

from benchmarks import cases
from benchmarks.selection import Values, large, large_to_sort


@pytest.mark.sweep(
    gpus_only=True,
    make=Values([cases.cumsum, cases.segment_sum, cases.transpose], [cases.segment_cumsum]),
    power=large,
)
def test_streaming(bench, device, make, power):
    compare_schedules(bench, device, make(2**power))


@pytest.mark.sweep(
    gpus_only=True, make=Values([], [cases.argsort, cases.compress]), power=large_to_sort
)
def test_ordering(bench, device, make, power):
    compare_schedules(bench, device, make(2**power))


def compare_schedules(bench, device, case):
    ours, (default, *others) = case.resident(device), case.schedules(device)
    rivals = {f"accy with {schedule}": partial(ours, schedule=schedule) for schedule in others}
    for call in rivals.values():
        case.check(call)
    bench.compare("schedule", default, case, rivals, ours=ours)
