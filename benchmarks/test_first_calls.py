"""A new process's first call, which compiles. Its rivals are all later calls."""

import os
import subprocess
import sys
import tempfile

import pytest

from benchmarks import cases
from benchmarks.bench import FIRST
from benchmarks.selection import SMALLEST, Values

NO_DRIVER_CACHES = {
    "MESA_SHADER_CACHE_DISABLE": "true",
    "CUDA_CACHE_DISABLE": "1",
    "__GL_SHADER_DISK_CACHE": "0",
}


@pytest.mark.sweep(
    make=Values(
        [cases.cumsum], [cases.segment_sum, cases.transpose, cases.argsort, cases.compress]
    ),
    power=Values([18], smoke=[SMALLEST]),
)
def test_first_call(bench, device, make, power, pytestconfig):
    def first_call():
        arguments = str(device), make.__name__, str(2**power)
        with tempfile.TemporaryDirectory() as empty:
            caches = NO_DRIVER_CACHES | {"ACCY_CACHE_DIR": empty, "CUPY_CACHE_DIR": empty}
            command = [sys.executable, "-m", "benchmarks.first_call", *arguments]
            root = pytestconfig.rootpath
            return float(subprocess.check_output(command, cwd=root, env=os.environ | caches))

    case = make(2**power)
    rivals = {"a later call": cases.baseline(make, 2**power, device)}
    bench.compare("first call", "", case, rivals, section=FIRST, sampler=first_call)
