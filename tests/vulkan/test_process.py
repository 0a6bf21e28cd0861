"""What takes a process of its own to show."""

import pytest

from tests.support import run_cleanly, run_python, validation_messages

ASK = """
import sys, accy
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
        ("", {"PATH": ""}, "apt-get install glslang-tools"),
        ("sys.modules['kp'] = None", {}, "accy install-kompute"),
        ("sys.modules['vulkan'] = None", {}, "pip install vulkan"),
    ],
    ids=["driver", "glslang", "Kompute", "vulkan package"],
)
def test_a_missing_part_names_the_way_out(program, environment, way_out):
    message = run_cleanly("-c", ASK.format(program), **environment)
    assert message.startswith("accy.cumsum: vulkan is unavailable")
    assert way_out in message


def test_the_validation_layer_reports_a_real_hazard():
    """Stages that share a sequence have no barrier between them."""
    program = """
import accy, numpy as np
from accy.runtime.devices import backend_of
x = accy.asarray(np.ones(100_000, "float32"), device="vulkan")
kompute = backend_of(x.device)._recorder.kompute
shared = kompute._sequence()
kompute._sequence = lambda: shared
accy.cumsum(x)
"""
    messages = validation_messages(run_python("-c", program).stdout)
    assert any("SYNC-HAZARD" in message for message in messages)
