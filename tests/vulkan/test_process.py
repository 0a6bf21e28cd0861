"""What takes a process of its own to show."""

import json
from pathlib import Path

import pytest

from tests.support import run_cleanly, run_python, validation_messages

DRIVER = Path(__file__).with_name("driver.py")
ASK = """
import sys, accy
from accy.vulkan import loader
{}
assert "vulkan" not in [device.kind for device in accy.devices()]
assert accy.cumsum([1, 2]).tolist() == [1, 3]
try:
    accy.cumsum([1, 2], device="vulkan")
except accy.DeviceUnavailable as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("program", "environment", "way_out"),
    [
        ("", {"VK_ICD_FILENAMES": "/none", "VK_DRIVER_FILES": "/none"}, "mesa-vulkan-drivers"),
        ("loader.LIBRARIES = ['libabsent.so']", {}, "mesa-vulkan-drivers"),
        ("sys.modules['accy.vulkan._binding'] = None", {}, "glslang-dev"),
    ],
    ids=["driver", "loader", "binding"],
)
def test_a_missing_part_names_the_way_out(program, environment, way_out):
    message = run_cleanly("-c", ASK.format(program), **environment)
    assert message.startswith("accy.cumsum: vulkan is unavailable")
    assert way_out in message


def test_vulkan_needs_no_program_on_the_path(tmp_path):
    program = "import accy; print(accy.cumsum([1, 2], device='vulkan'))"
    assert run_cleanly("-c", program, PATH="", ACCY_CACHE_DIR=str(tmp_path)) == "[1 3]\n"


def test_shaders_compile_with_no_loader(tmp_path):
    program = """
import pathlib, sys
from accy.cli import main
assert main(["export", "cumsum", "--format", "vulkan_spirv", "--out", sys.argv[1]]) == 0
mapped = pathlib.Path("/proc/self/maps").read_text()
assert "_binding" in mapped and "libvulkan" not in mapped
"""
    run_cleanly("-c", program, tmp_path / "scan", ACCY_CACHE_DIR=str(tmp_path))


def test_the_validation_layer_reports_a_real_hazard():
    program = """
import accy, numpy as np
from accy.vulkan.extension import binding
binding().Recording.barrier = lambda *_: None
accy.cumsum(np.ones(100_000, "float32"), device="vulkan")
"""
    messages = validation_messages(run_python("-c", program).stdout)
    assert any("SYNC-HAZARD" in message for message in messages)


def test_a_call_is_one_submission_and_a_kernel_one_pipeline():
    run_cleanly(DRIVER, "pipelines", "submissions")


def test_ten_thousand_small_arrays_fit_in_4096_allocations():
    run_cleanly(DRIVER, "small_arrays", VK_INSTANCE_LAYERS="")  # The layer would take a minute.


def test_every_failure_of_the_driver_is_an_exception():
    run_cleanly(DRIVER, "failures", VK_INSTANCE_LAYERS="")  # It would list what Kompute leaks.


def test_a_portability_driver_is_found(tmp_path):
    """As MoltenVK is one. The loader hides such a driver from a program that does not ask."""
    manifest = json.loads(next(Path("/usr/share/vulkan/icd.d").glob("lvp_*.json")).read_text())
    manifest["file_format_version"], manifest["ICD"]["is_portability_driver"] = "1.0.1", True
    (path := tmp_path / "portable.json").write_text(json.dumps(manifest))
    only_it = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], str(path))
    program = "import accy; print(accy.cumsum([1, 2], device='vulkan'))"
    assert run_cleanly("-c", program, **only_it) == "[1 3]\n"
    not_asking = "import vulkan as vk; vk.vkCreateInstance(vk.VkInstanceCreateInfo(), None)"
    assert "VkErrorIncompatibleDriver" in run_python("-c", not_asking, **only_it).stderr
