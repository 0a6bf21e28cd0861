"""What AMD's compiler makes of the shaders that a GPU runs by default."""

import json
from pathlib import Path

import pytest

from tests.gpus import whole_programs
from tests.support import run_python

# The stages that take a tile of the data. Each has at least so many bytes for an item.
TILED = "decoupled_fallback reduce_tiles scan_tiles scan_from_prefixes tiled count_digits scatter"
ITEM_BYTES = {"int64 scan": 8, "float64 scan": 8, "float16 scan": 2}
IN_VECTORS = ["columns", "three columns", "lines", "few rows", "transpose", "transposed rows"]


@pytest.fixture(scope="module", params=["navi21", "gfx1100"])
def report(request):
    driver = str(next(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json")))
    done = run_python(
        Path(__file__).with_name("radv.py"),
        RADV_FORCE_FAMILY=request.param,
        VK_INSTANCE_LAYERS="",
        **dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], driver),
    )
    assert done.returncode == 0, done.stderr
    assert "ACO ERROR" not in done.stderr  # It goes on after an instruction that it lacks.
    return json.loads(done.stdout)


def test_the_default_shaders(report):
    for name in report.keys() - whole_programs().keys():
        for kernel in report[name]:
            assert (kernel["spills"], kernel["waves"] >= 12) == (0, True), (name, kernel)
            if kernel["entry"] in TILED.split() and name != "few rows":  # That is a walk.
                tile_bytes = kernel["items"] * ITEM_BYTES.get(name, 4)
                assert kernel["bytes_in_flight"] >= tile_bytes, (name, kernel)
    for kernel in [*(report[name][-1] for name in IN_VECTORS), report["feature rows"][1]]:
        assert min(kernel["wide_loads"], kernel["wide_stores"]) > 0, kernel


def test_whole_programs_do_not_spill_and_keep_half_the_occupancy(report):
    """These chips hold 32 waves."""
    for name in whole_programs():
        for kernel in report[name]:
            assert (kernel["spills"], kernel["waves"] >= 16) == (0, True), (name, kernel)
            if kernel["entry"].startswith("reduce_") and name != "forces between pairs":  # 3 wide.
                assert kernel["wide_loads"] > 0, (name, kernel)
    entries = [kernel["entry"] for kernel in report["attention"]]
    assert {"reduce_pieces", "reduce_bands"} <= {*entries}
