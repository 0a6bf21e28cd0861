"""What it saves to do several steps in one kernel: a gather with its sum, and users' arithmetic."""

from functools import partial
from itertools import accumulate

import numpy as np
import pytest

import accy
from accy.cli.examples import AFFINE
from benchmarks import cases, workloads, yardstick
from benchmarks.selection import Values, large

GATHERS = {
    "flat": {},
    "64 features": {"features": 64},
    "64 weighted features": {"features": 64, "weighted": True},
    "a sparse matrix times a vector": {"weighted": True},
}
FUNCTIONS = {
    "x + 0.5 * y": lambda x, y: x + 0.5 * y,
    "a polynomial": lambda x, y: ((x * x + 2) * x + y) * y + 1,
    "a gate": lambda x, y: np.tanh(y) / (1 + np.exp(-x)),
}


@pytest.mark.sweep(power=large, form=Values([*GATHERS], smoke=[*GATHERS]))
def test_gather_and_sum(bench, device, power, form):
    case = cases.segment_sum_by_index(2**power, **GATHERS[form])
    ours = case.resident(device)
    x, offsets, indices, weights = map(ours.keywords.get, ["x", "offsets", "indices", "weights"])

    def in_two_steps():
        rows = accy.take(x, indices, 0, device=device)
        return accy.segment_sum(rows, offsets, weights=weights, device=device)

    case.check(in_two_steps)
    bench.compare("form", form, case, {"accy.take, then segment_sum": in_two_steps}, ours=ours)


@pytest.mark.sweep(power=large, name=Values([*FUNCTIONS], smoke=[*FUNCTIONS]))
def test_fuse(bench, device, power, name):
    """The unfused operators are the array's own: NumPy's, CuPy's, or accy's on Vulkan."""
    function, host = FUNCTIONS[name], workloads.values(2 ** (power + 1)).reshape(2, -1)
    x, y = (accy.asarray(each, device) for each in host)
    calls = {
        "accy": partial(accy.fuse(function), x, y, device=device),
        "an operator at a time": partial(function, x, y),
    }
    expected = function(*host.astype(np.float64))
    for call in calls.values():
        np.testing.assert_allclose(accy.to_numpy(call()), expected, rtol=2e-5)
    moved = 3 * x.nbytes
    calls["copy"] = yardstick.copy(device, moved)
    bench.measure("fuse", name, calls, elements=x.size, dtype="float32", bytes=moved)


@pytest.mark.sweep(power=large)
def test_an_affine_scan(bench, device, power):
    host = workloads.values(2**power).reshape(2, -1)
    fields = tuple(accy.asarray(each, device) for each in host)
    call = partial(accy.scan, AFFINE, fields, device=device)
    looped = accumulate(
        zip(*host[:, :1000].tolist(), strict=True), lambda h, t: t[0] * h + t[1], initial=0
    )
    np.testing.assert_allclose(accy.to_numpy(call()[1])[:1000], [*looped][1:], rtol=1e-5)
    calls = {"accy": call, "copy": yardstick.copy(device, 2 * host.nbytes)}
    bench.measure(
        "scan", "affine", calls, elements=host.size, dtype="float32", bytes=2 * host.nbytes
    )
