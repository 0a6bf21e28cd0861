"""Memory levels off under calls of ever new sizes."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import run_cleanly

PROGRAM = Path(__file__).with_name("programs") / "many_sizes.py"


def growth(device, calls, largest, shrink):
    """Python's blocks and resident KiB, gained for each call from the third quarter to the last."""
    output = run_cleanly(
        PROGRAM, device, calls, largest, shrink, VK_INSTANCE_LAYERS="", seconds=3600
    )
    quarters = np.reshape(json.loads(output), (4, -1, 2)).mean(1)
    return (quarters[3] - quarters[2]) / (calls / 4)


@pytest.mark.parametrize(
    ("device", "largest"),
    [("vulkan", 300_000), pytest.param("emulator", 30_000, marks=pytest.mark.full)],
)
def test_memory_levels_off(device, largest, full):
    blocks, kibibytes = growth(device, 20_000, largest, 0) if full else growth(device, 300, 4000, 8)
    assert blocks < 5  # A plan that was kept would be some hundred.
    assert kibibytes < (2 if full else 16)  # The short run's heap is still settling.


def test_caches_that_never_fill_would_be_seen():
    assert growth("emulator", 200, 4000, 10**6)[0] > 50
