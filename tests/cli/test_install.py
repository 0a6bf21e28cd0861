import pytest

from accy.errors import DeviceUnavailable
from accy.vulkan import install
from tests.support import run_cleanly, run_python


def test_devices(vulkan):
    lines = run_cleanly("-m", "accy", "devices").splitlines()
    assert lines[0].split() == ["cpu", "NumPy"]
    assert any(line.startswith(str(vulkan)) and vulkan.name in line for line in lines)


def test_devices_says_all_that_is_missing():
    hidden = {"VK_ICD_FILENAMES": "/none", "VK_DRIVER_FILES": "/none", "CUDA_VISIBLE_DEVICES": ""}
    _, cuda, vulkan = run_cleanly("-m", "accy", "devices", PATH="", **hidden).splitlines()
    assert cuda.split()[:2] == ["cuda", "unavailable:"]
    assert "glslang-tools" in vulkan
    assert "mesa-vulkan-drivers" in vulkan


def test_an_unknown_command():
    done = run_python("-m", "accy", "frobnicate")
    assert done.returncode == 2
    assert "Traceback" not in done.stderr


def test_installing_kompute_again_does_nothing(vulkan):
    assert run_cleanly("-m", "accy", "install-kompute") == "Kompute is already installed.\n"


def test_a_failed_build_shows_its_output_and_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(DeviceUnavailable, match=r"(?s)build tools failed.*No matching.*--rebuild"):
        install.install_kompute(print, rebuild=True)
    assert not list(tmp_path.iterdir())
