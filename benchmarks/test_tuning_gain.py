"""The tuned schedule beside the default, on every GPU."""

from functools import partial

import numpy as np
import pytest

import accy
from benchmarks import workloads


@pytest.mark.parametrize("power", [12, 16, 20, 22])
@pytest.mark.parametrize("operation", [accy.cumsum, accy.segment_sum, accy.transpose])
@pytest.mark.parametrize("gpu", accy.devices()[1:], ids=str)
def test_tuned(benchmark, measure, gpu, operation, power):
    benchmark.group = f"{gpu}, tuned schedules"
    arguments = [workloads.values(2**power)]
    if operation is accy.segment_sum:
        arguments.append(workloads.offsets("Zipf", 2**power))
    if operation is accy.transpose:
        arguments = [arguments[0].reshape(2 ** (power // 2), -1)]
    resident = [accy.asarray(argument, gpu) for argument in arguments]
    default = accy.schedules(operation, *resident)[0]
    tuned = accy.tune(operation, *resident).schedule
    np.testing.assert_allclose(accy.to_numpy(operation(*resident)), operation(*arguments), 1e-5)

    def finished(schedule):
        result = operation(*resident, schedule=schedule)
        if gpu.kind == "cuda":
            result.device.synchronize()

    measure(
        {"tuned": partial(finished, tuned), "default": partial(finished, default)}, "tuned", 101
    )
