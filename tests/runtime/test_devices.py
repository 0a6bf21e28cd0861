from dataclasses import replace

import pytest

from accy.runtime import devices
from tests.gpus import SOFTWARE, VULKAN_GPU

INTEGRATED = replace(VULKAN_GPU, index=1, family="integrated")
DISCRETE = replace(VULKAN_GPU, index=2)


@pytest.mark.parametrize(
    ("present", "vulkan", "auto"),
    [
        ([SOFTWARE], "vulkan:0", "cpu"),
        ([SOFTWARE, INTEGRATED], "vulkan:1", "vulkan:1"),
        ([SOFTWARE, INTEGRATED, DISCRETE], "vulkan:2", "vulkan:2"),
    ],
)
def test_real_gpus_come_before_software(monkeypatch, present, vulkan, auto):
    monkeypatch.setattr(devices, "survey", lambda kind: (present * (kind == "vulkan"), None))
    found = [str(devices.find(*devices.parse(name))) for name in ("vulkan", "auto", "vulkan:0")]
    assert found == [vulkan, auto, "vulkan:0"]
