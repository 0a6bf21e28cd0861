"""The tuned schedule beside the default."""

from functools import partial

import pytest

import accy
from benchmarks import cases
from benchmarks.selection import SMALLEST, Values


def sizes(device):
    return Values([20] if device.software else [16, 24], range(12, 25, 2), [SMALLEST])


@pytest.mark.sweep(
    gpus_only=True,
    make=Values([cases.transpose, cases.cumsum, cases.segment_sum], [cases.argsort]),
    power=sizes,
)
def test_tuned(bench, device, make, power, monkeypatch, tmp_path):
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path))  # Or the record would tune other sweeps.
    case = make(2**power)
    call = case.resident(device)
    tuned = accy.tune(call.func, **call.keywords).schedule
    default = partial(call, schedule=case.schedules(device)[0])
    case.check(default)
    rivals = {"accy's default": default}
    bench.compare("tuned schedule", tuned, case, rivals, ours=partial(call, schedule=tuned))
