import pytest

from accy.errors import DeviceUnavailable
from accy.vulkan import install
from tests.support import run_cleanly, run_python

# An environment after an upgrade: it has another version's binding, and not this one's.
UPGRADED = """
import os, pathlib, shutil, sys, accy
from accy.vulkan import install
installed = install.importlib.util.find_spec(install.module_name()).origin
sys.modules[install.module_name()] = None
install._environment = lambda: pathlib.Path(os.environ["ACCY_CACHE_DIR"])
if sys.argv[1:]:
    install._fetch = lambda folder: []
    install._compile = lambda includes, output: shutil.copy(installed, output)
print(accy.cumsum([1, 2], device="vulkan"))
"""


def test_installing_kompute_again_does_nothing(vulkan):
    assert run_cleanly("-m", "accy", "install-kompute") == "Kompute is already installed.\n"


@pytest.mark.parametrize("build", ["copied", pytest.param("real", marks=pytest.mark.full)])
def test_the_first_call_after_an_upgrade_builds_the_binding_once(tmp_path, build):
    (tmp_path / "_accy_kompute_000000000000.so").touch()
    command = "-c", UPGRADED, *["copy"] * (build == "copied")
    first, second = (run_python(*command, ACCY_CACHE_DIR=str(tmp_path)) for _ in "12")
    assert first.stdout == second.stdout == "[1 3]\n"
    assert first.stderr.startswith("accy: Building the binding")
    assert not second.stderr


@pytest.mark.full  # It makes a virtual environment.
def test_a_failed_build_shows_its_output_and_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(DeviceUnavailable, match=r"(?s)Kompute failed.*No matching.*--rebuild"):
        install.install_kompute(print, rebuild=True)
    assert not list(tmp_path.iterdir())
