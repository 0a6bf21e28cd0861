"""The default schedule beside every other."""

from functools import partial

import pytest

from benchmarks import cases
from benchmarks.selection import Values, large, large_on_a_gpu


@pytest.mark.sweep(power=large)
def test_cumsum(bench, device, power):
    compare_schedules(bench, device, cases.cumsum(2**power))


@pytest.mark.sweep(
    make=Values(
        [cases.segment_sum, cases.transpose],
        [cases.segment_cumsum, cases.argsort, cases.compress],
    ),
    power=large_on_a_gpu,
)
def test_others(bench, device, make, power):
    compare_schedules(bench, device, make(2**power))


def compare_schedules(bench, device, case):
    ours, (default, *others) = case.resident(device), case.schedules(device)
    rivals = {f"accy with {schedule}": partial(ours, schedule=schedule) for schedule in others}
    for call in rivals.values():
        case.check(call)
    bench.compare("schedule", default, case, rivals, ours=ours)
