"""Memory levels off under calls of ever new sizes, and of ever new functions."""

import json
from pathlib import Path

import numpy as np
import pytest

from accy.kernel_cache import MOST_KERNELS
from tests.support import run_cleanly

PROGRAM = Path(__file__).with_name("programs") / "many_sizes.py"


def samples(*arguments, **environment):
    output = run_cleanly(PROGRAM, *arguments, VK_INSTANCE_LAYERS="", seconds=3600, **environment)
    return np.array(json.loads(output))


def growth(taken, calls):
    """For each call, from the third quarter to the last."""
    quarters = taken.reshape(4, -1, taken.shape[1]).mean(1)
    return (quarters[3] - quarters[2]) / (calls / 4)


@pytest.mark.parametrize(
    ("device", "largest"),
    [("vulkan", 300_000), pytest.param("emulator", 30_000, marks=pytest.mark.full)],
)
def test_memory_levels_off(device, largest, full):
    calls, *options = (20_000, largest, 0) if full else (300, 4000, 8)
    blocks, kibibytes, *_ = growth(samples("sizes", device, calls, *options), calls)
    assert blocks < 5  # A plan that was kept would be some hundred.
    assert kibibytes < (2 if full else 16)  # The short run's heap is still settling.


@pytest.mark.parametrize("device", ["NumPy", "the CPU's kernels", "vulkan"])
def test_new_functions_fill_no_cache_past_its_bound(device, full, tmp_path):
    calls, shrink = (20_000, 0) if full else (60, 8)
    unoptimised = {
        "ACCY_CXXFLAGS": "-O0",
        "GALLIVM_PERF": "nopt",
        "MESA_SHADER_CACHE_DISABLE": "true",
    }
    taken = samples(
        "functions", device, calls, 4000, shrink, ACCY_CACHE_DIR=str(tmp_path), **unoptimised
    )
    blocks, kibibytes, mappings, _ = growth(taken, calls)
    assert blocks < 10  # A function that was kept would be some hundred.
    assert kibibytes < (2 if full else 32)
    assert mappings < 0.5  # A library that stayed loaded would be five.
    assert taken[:, 3].max() <= 2 * (shrink or MOST_KERNELS)


def test_caches_that_never_fill_would_be_seen():
    assert growth(samples("sizes", "emulator", 200, 4000, 10**6), 200)[0] > 50
