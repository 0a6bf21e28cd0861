"""What differs from one Vulkan driver to another."""

from pathlib import Path

import numpy as np
import pytest

import accy
from tests.support import offsets_of, run_cleanly


@pytest.mark.parametrize("bits", ["128", "512"], ids=["4 lanes", "16 lanes"])
def test_another_subgroup_width(vulkan, bits, full):
    program = Path(__file__).with_name("programs") / "as_a_gpu.py"
    name = run_cleanly(program, LP_NATIVE_VECTOR_WIDTH=bits)
    assert f"{bits} bits" in name or not vulkan.software  # Only lavapipe has the setting.
    if full:
        check = "-m", "accy", "check", "--device", "vulkan"
        assert "All checks passed" in run_cleanly(*check, LP_NATIVE_VECTOR_WIDTH=bits, seconds=900)


def test_means_do_not_rely_on_exact_division(vulkan, plant_fault):
    for entry in ("walk_tiles" if vulkan.software else "reduce_tiles", "join_tiles"):
        for quotient in ("rough = a / b;", "rough + remainder / b;"):
            plant_fault(entry, quotient, quotient.replace("/ b", "* (1.0 / b)"))
    lengths = np.arange(1, 600)
    totals = np.float32([1, -3, 1e-20, 3e38, np.inf, 0.1]) * np.ones((599, 1), "float32")
    totals[:, :2] *= lengths[:, None]
    offsets = offsets_of(lengths)
    x = np.zeros((offsets[-1], 6), "float32")
    x[offsets[:-1]] = totals
    expected = totals / lengths[:, None].astype("float32")
    np.testing.assert_array_equal(accy.segment_mean(x, offsets, device=vulkan), expected)
