import pytest

from accy.errors import DeviceUnavailable
from accy.vulkan import install
from tests.support import run_cleanly


def test_installing_kompute_again_does_nothing(vulkan):
    assert run_cleanly("-m", "accy", "install-kompute") == "Kompute is already installed.\n"


@pytest.mark.full  # It makes a virtual environment.
def test_a_failed_build_shows_its_output_and_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(DeviceUnavailable, match=r"(?s)build tools failed.*No matching.*--rebuild"):
        install.install_kompute(print, rebuild=True)
    assert not list(tmp_path.iterdir())
