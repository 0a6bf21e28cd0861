"""The oracle, and helpers that several suites share."""

import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import accy

ROOT = Path(__file__).parents[1]
NO_GPU = {"VK_ICD_FILENAMES": "/none", "VK_DRIVER_FILES": "/none", "CUDA_VISIBLE_DEVICES": ""}

MAIN_DTYPES = ["float32", "float16", "int32", "uint32"]
OTHER_DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int64", "uint64"]


def sample(length, dtype, seed=0):
    """Floats of both signs, and integers from the dtype's whole range, so that sums wrap."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return random.uniform(-1, 1.02, length).astype(dtype)
    if dtype.kind == "b":
        return random.random(length) < 0.5
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, length, dtype, endpoint=True)


def _widened(x):
    # Where there is one, long double: numpy.cumsum in float64 errs by more than accy may.
    wide = np.longdouble if x.dtype == np.float64 else np.float64
    return x.astype(wide) if x.dtype.kind == "f" else x


def _assert_sums(result, x, summed):
    """Integers exactly. Floats within the promise, relative to the magnitudes that a sum covers."""
    result, exact = accy.to_numpy(result), summed(_widened(x))
    assert result.dtype == x[:0].sum().dtype
    assert result.shape == exact.shape
    if x.dtype.kind != "f":
        np.testing.assert_array_equal(result, exact)
        return
    allowed = (1e-13 if x.dtype == np.float64 else 1e-5) * summed(np.abs(_widened(x)))
    if x.dtype == np.float16:  # A float32 sum, rounded once.
        wrong = ~(
            ((exact - allowed).astype(np.float16) <= result)
            & (result <= (exact + allowed).astype(np.float16))
        )
    else:
        wrong = ~(np.abs(result - exact) <= allowed)
    at = np.flatnonzero(wrong)[:5]
    assert not wrong.any(), f"{wrong.sum()} wrong, first at {at}: {result[at]} for {exact[at]}"


def assert_cumsum(result, x, exclusive=False):
    def summed(values):
        sums = np.cumsum(values)
        return np.concatenate([np.zeros(1, sums.dtype), sums])[:-1] if exclusive else sums

    _assert_sums(result, x.reshape(-1), summed)


def assert_segment_sum(result, x, offsets):
    bounds = [min(max(offset, 0), len(x)) for offset in map(int, offsets)]

    def summed(values):
        return np.array([values[a:b].sum() for a, b in pairwise(bounds)], values[:0].sum().dtype)

    _assert_sums(result, x, summed)


def offsets_of(lengths):
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def every_schedule(operation, *args, **kwargs):
    """The listed schedules; on the CPU, which has none, the plain call."""
    return accy.schedules(operation, *args, **kwargs) or [None]


def validation_messages(output):
    return re.findall(r".*(?:VUID-|SYNC-|UNASSIGNED-|Validation (?:Error|Warning|Perf)).*", output)


def run_python(*arguments, **environment):
    """A new interpreter, which must neither hang nor be killed by a signal."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode >= 0, done.stderr
    return done


def run_cleanly(*arguments, **environment):
    """The output of a program that succeeds, with nothing from the validation layer."""
    done = run_python(*arguments, **environment)
    assert done.returncode == 0, done.stderr
    assert not validation_messages(done.stdout + done.stderr)
    return done.stdout
