"""Lavapipe, made to report the limits and features of other drivers. driver.py has the calls."""

import os
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from accy.cli import main
from accy.vulkan import loader
from tests.support import run_cleanly

DRIVER = Path(__file__).with_name("driver.py")
COMPUTE, TRANSFER = 2, 4  # VkQueueFlagBits
INDEPENDENT, TIED = 1, 2  # VkShaderFloatControlsIndependence
INTEGRATED, COMPUTE_STAGE = 1, 32
MOLTENVK = {"driverID": 14, "driverVersion": 10400, "vendorID": 0x106B, "shaderFloat64": 0}


def printed(scenario, claims, **environment):
    arguments = [f"{name}={value}" for name, value in claims.items()]
    return run_cleanly(DRIVER, *arguments, f"print_{scenario}", **environment).splitlines()


def float_controls(widths, independence):
    names = "DenormPreserve", "RoundingModeRTE", "SignedZeroInfNanPreserve"
    claims = {
        f"shader{name}Float{bits}": int(bits in widths) for name in names for bits in (32, 64)
    }
    ties = "denormBehaviorIndependence", "roundingModeIndependence"
    return claims | dict.fromkeys(ties, independence)


ALL_IN_32 = "DenormPreserve 32, RoundingModeRTE 32, SignedZeroInfNanPreserve 32"


@pytest.mark.parametrize(
    ("claims", "modes"),
    [
        (float_controls([], INDEPENDENT), ""),
        (float_controls([64], INDEPENDENT), ALL_IN_32.replace("32", "64")),
        (float_controls([32], TIED), "SignedZeroInfNanPreserve 32"),
        (float_controls([32], TIED) | {"shaderFloat64": 0}, ALL_IN_32),
    ],
    ids=["none", "float64", "tied to float64", "tied with no float64"],
)
def test_the_driver_gets_each_float_mode_that_it_allows(claims, modes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "cumsum", "--format", "vulkan_spirv", "--shape", "9", "--out", "."]) == 0
    # The validation layer knows which modes lavapipe really has.
    assert printed("modes", claims, VK_INSTANCE_LAYERS="") == [modes, modes]


@pytest.mark.parametrize(("chosen", "expected"), [({}, "2"), ({loader.FAST_MATH: "0"}, "0")])
def test_moltenvk_is_told_to_heed_the_modes_before_it_loads(monkeypatch, chosen, expected):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "environ", dict(chosen))
    monkeypatch.setattr(loader, "_first_library", Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        loader.open_loader.__wrapped__()
    assert os.environ["MVK_CONFIG_FAST_MATH_ENABLED"] == expected


@pytest.mark.parametrize(
    ("claims", "environment", "precise"),
    [
        (MOLTENVK, {}, "OpFMul"),
        (MOLTENVK, {loader.FAST_MATH: "1"}, "OpFAdd OpFMul OpFSub"),
        (MOLTENVK | {"driverVersion": 10300}, {}, "OpFAdd OpFMul OpFSub"),
        ({"driverVersion": 10400}, {}, "OpFAdd OpFMul OpFSub"),
    ],
    ids=["MoltenVK", "with fast math", "an older one", "another driver"],
)
def test_sums_are_precise_unless_metals_safe_math_keeps_their_order(claims, environment, precise):
    assert printed("precise", claims, **environment) == [precise]


@pytest.mark.parametrize("limit", ["maxMemoryAllocationSize", "maxBufferSize"])
def test_an_array_past_the_largest_allocation_or_buffer_streams(limit):
    buffer_bytes, chunks = map(int, printed("chunks", {limit: 2**20})[0].split())
    assert buffer_bytes == 2**20
    assert chunks > 1


NARROW = {"minSubgroupSize": 4, "requiredSubgroupSizeStages": 0}
SIZED = NARROW | {"requiredSubgroupSizeStages": COMPUTE_STAGE, "maxComputeWorkgroupSubgroups": 64}


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"computeFullSubgroups": 0}, "256 False 0"),
        (NARROW, "128 True 0"),
        (NARROW | {"vendorID": MOLTENVK["vendorID"]}, "256 True 0"),
        (SIZED, "256 True 16"),
        (SIZED | {"maxComputeWorkgroupSubgroups": 56}, "128 True 0"),
    ],
    ids=["never full", "of any width", "Apple's", "of a required width", "too few for that"],
)
def test_subgroups_are_full_and_as_wide_as_can_be_relied_on(claims, expected):
    claims = claims | {"deviceType": INTEGRATED}
    assert printed("subgroups", claims, LP_NATIVE_VECTOR_WIDTH="512") == [expected]


@pytest.mark.parametrize(("flags", "family"), [(COMPUTE | TRANSFER, "1"), (TRANSFER, "0")])
def test_a_queue_without_graphics_is_preferred(flags, family):
    assert printed("family", {"queueFlags": flags}) == [family]


def test_a_long_call_is_cut_into_submissions():
    run_cleanly(DRIVER, "long_calls")
