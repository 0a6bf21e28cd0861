"""What the CPU takes for a repeated call on 1,000 elements, and for a script's first calls."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pytest

import accy
from accy.cli.accuracy import fault_in
from accy.cli.examples import Example, usual_shape
from accy.operations.declaration import OPERATIONS
from benchmarks import workloads
from benchmarks.bench import FIRST
from benchmarks.selection import on_the_cpu

TABLE = "a repeated call on about 1,000 float32"
X, IDS = workloads.values(1000), np.random.default_rng(0).integers(100, size=1000)
GROUPS = accy.segments(np.arange(0, 1001, 10))

# With the arguments that each takes.
FUSED = {
    "1 step": (lambda x: x + x, [X]),
    "5 steps of arithmetic": (lambda x: np.maximum(x * x - x, 0) / 2 + 1, [X]),
    "a gather, a product and a sum": (
        lambda x, ids, groups: accy.segment_sum(x[ids] * x, groups),
        [X, IDS, GROUPS],
    ),
}
SCRIPT = """
import time, numpy as np, accy
random = np.random.default_rng(0)
x, ids = random.random(2**20, "float32"), random.integers(1000, size=2**20)
offsets, start = np.arange(0, x.size + 1, 16), time.perf_counter()
accy.cumsum(x), accy.segment_sum(x, offsets), accy.segment_mean(x, segment_ids=ids)
accy.argsort(x), accy.segment_softmax(x, offsets)
print(time.perf_counter() - start)
"""


def beside_numpy(bench, row, ours):
    """NumPy's `cumsum` shows how fast the machine is at that moment."""
    bench.measure(TABLE, row, {"accy": ours, "numpy.cumsum": partial(np.cumsum, X)})


@pytest.mark.sweep(name=on_the_cpu([*OPERATIONS], smoke=["cumsum"]))
def test_an_operation(bench, device, name):
    example = Example(OPERATIONS[name], usual_shape(OPERATIONS[name], 10), "float32")
    call = example.bind(arguments := example.values(), device)
    del call.keywords["device"]  # Users seldom give it.
    assert fault_in(call(), example.operation, arguments) is None
    beside_numpy(bench, name, call)


@pytest.mark.sweep(name=on_the_cpu([*FUSED]))
def test_a_fused_function(bench, name):
    function, arguments = FUSED[name]
    call = partial(accy.fuse(function), *arguments)
    np.testing.assert_allclose(call(), function(*arguments), 1e-5)
    beside_numpy(bench, f"fused: {name}", call)


@pytest.mark.sweep(script=on_the_cpu(["five operations"], smoke=[]))
def test_a_script_with_an_empty_cache(bench, script, pytestconfig):
    def seconds():
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | {"ACCY_CACHE_DIR": empty}
            command = [sys.executable, "-c", SCRIPT]
            return float(
                subprocess.check_output(command, cwd=pytestconfig.rootpath, env=environment)
            )

    bench.save({"accy": seconds}, FIRST, "a script, after its imports", script)
