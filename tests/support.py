"""Helpers that several suites share."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import accy
from accy.runtime.devices import backend_of
from tests.oracle import assert_reduction, assert_scan

ROOT = Path(__file__).parents[1]
NO_GPU = {"VK_ICD_FILENAMES": "/none", "VK_DRIVER_FILES": "/none", "CUDA_VISIBLE_DEVICES": ""}

MAIN_DTYPES = ["float32", "float16", "int32", "uint32"]
OTHER_DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int64", "uint64", "float64"]
REAL_DTYPES = MAIN_DTYPES + OTHER_DTYPES
COMPLEX_DTYPES = ["complex64", "complex128"]


def sample(length, dtype, seed=0):
    """Floats of both signs, and integers from the dtype's whole range, so that sums wrap."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return random.uniform(-1, 1.02, length).astype(dtype)
    if dtype.kind == "c":
        return (sample(length, "float64", seed) + 1j * random.random(length)).astype(dtype)
    if dtype.kind == "b":
        return random.random(length) < 0.5
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, length, dtype, endpoint=True)


def factors(shape, dtype, seed=0):
    """Values whose product neither vanishes nor overflows."""
    values = sample(shape, dtype, seed)
    if values.dtype.kind == "f":
        return np.asarray(np.copysign(np.exp(sample(shape, float, seed + 1) / 500), values), dtype)
    if values.dtype.kind == "b":
        return np.asarray(sample(shape, "uint8", seed) > 0)
    return np.asarray(values | 1)


def assert_cumsum(result, x, exclusive=False):
    assert_scan(result, "sum", x, exclusive=exclusive)


def assert_segment_sum(result, x, offsets):
    assert_reduction(result, "sum", x, offsets)


def offsets_of(lengths):
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def every_schedule(operation, *args, **kwargs):
    """On the CPU, its smallest tile comes second, so that thinning keeps it."""
    first, *others = accy.schedules(operation, *args, **kwargs)
    return [first, *(reversed(others) if first.algorithm == "numpy" else others)]


def run_plan(plan, gpu, operands):
    """The flat results of a plan on NumPy arrays, as NumPy arrays."""
    backend = backend_of(gpu)
    return backend.run(plan, [backend.upload(each) for each in operands], download=True)


def validation_messages(output):
    return re.findall(r".*(?:VUID-|SYNC-|UNASSIGNED-|Validation (?:Error|Warning|Perf)).*", output)


def run_python(*arguments, seconds=240, **environment):
    """A new interpreter, which must neither hang nor be killed by a signal."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
        timeout=seconds,
    )
    assert done.returncode >= 0, done.stderr
    return done


def run_cleanly(*arguments, **environment):
    """The output of a program that succeeds, with nothing from the validation layer."""
    done = run_python(*arguments, **environment)
    assert done.returncode == 0, done.stderr
    assert not validation_messages(done.stdout + done.stderr)
    return done.stdout
