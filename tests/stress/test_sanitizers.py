"""The CPU's kernels under the address, undefined-behaviour and thread sanitizers."""

import subprocess
from pathlib import Path

import pytest

from tests.support import run_python

PROGRAM = Path(__file__).with_name("programs") / "wild_on_the_cpu.py"
OPTIONS = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}


def sanitized(sanitizers, runtime, *arguments):
    """Python is not built with the sanitizer, so its runtime has to be loaded first."""
    library = subprocess.check_output(
        ["c++", f"-print-file-name=lib{runtime}.so"], text=True
    ).strip()
    compiler = f"env LD_PRELOAD= c++ -Og -fsanitize={sanitizers} -fno-sanitize-recover=all"
    return run_python(
        *arguments, LD_PRELOAD=library, CXX=compiler, ACCY_NUM_THREADS="3", seconds=1800, **OPTIONS
    )


# A change by another thread is a race by design, so that goes with the other sanitizers.
@pytest.mark.parametrize(
    ("sanitizers", "runtime", "is_changing"),
    [("address,undefined", "asan", 1), ("thread", "tsan", 0)],
)
def test_wild_input(sanitizers, runtime, is_changing, full):
    done = sanitized(sanitizers, runtime, PROGRAM, 200 if full else 10, is_changing, int(full))
    assert (done.returncode, done.stdout, done.stderr) == (0, "finished\n", "")


@pytest.mark.parametrize(
    ("sanitizers", "runtime", "fault", "report"),
    [
        ("address,undefined", "asan", "lesser(top + height, rows + 1)", "heap-buffer-overflow"),
        ("thread", "tsan", "lesser(top + height + 1, rows)", "data race"),
    ],
)
def test_a_planted_fault_is_reported(sanitizers, runtime, fault, report):
    program = f"""
import numpy as np, accy
from accy.cpu import backend
source = backend.source
backend.source = lambda kernel: source(kernel).replace("lesser(top + height, rows)", "{fault}")
for _ in range(50):
    accy.full(2**20 + 1, 1, "int32")
"""
    assert report in sanitized(sanitizers, runtime, "-c", program).stderr
