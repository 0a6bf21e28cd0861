"""Builds Kompute's Python package, which has no wheel and does not build with a plain pip."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Callable
from pathlib import Path

from accy.errors import DeviceUnavailable
from accy.folders import cache_folder

_REQUIREMENT = "kp==0.9.0"
_BUILD_TOOLS = ["setuptools", "wheel", "cmake>=3.21,<4", "pybind11-global>=2.13,<3"]
_PREREQUISITES = "sudo apt-get install g++ make libvulkan-dev libfmt-dev python3-dev python3-venv"
# Without these, the build fetches its dependencies from GitHub.
_CMAKE_OPTIONS = {
    "KOMPUTE_OPT_USE_BUILT_IN_VULKAN_HEADER": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_FMT": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_PYBIND11": "OFF",
    "KOMPUTE_OPT_INSTALL": "OFF",
    "KOMPUTE_OPT_DISABLE_VULKAN_VERSION_CHECK": "ON",
    "KOMPUTE_OPT_DISABLE_VK_DEBUG_LAYERS": "ON",
}


def install_kompute(say: Callable[[str], None], *, rebuild: bool = False) -> None:
    """Installs Kompute into this Python environment, and keeps its wheel for the next one."""
    if not rebuild and _is_installed():
        say("Kompute is already installed.")
        return
    wheels = cache_folder() / "wheels" / sysconfig.get_config_var("SOABI")
    with tempfile.TemporaryDirectory() as folder:
        tools = Path(folder)
        # Its pip also does the installing, as this environment may have none.
        venv.create(tools, symlinks=True)
        python = str(tools / "bin" / "python")
        pip = [python, "-m", "pip", "--disable-pip-version-check"]
        _run("making a build environment", [python, "-m", "ensurepip"])
        wheel = None if rebuild else next(wheels.glob("kp-0.9.0-*.whl"), None)
        if wheel is None:
            say(f"Building {_REQUIREMENT}, which takes a minute or two.")
            wheel = _build(tools, pip)
            wheels.mkdir(parents=True, exist_ok=True)
            shutil.copy(wheel, wheels)
        # No dependencies: its pin of numpy<2 is needless, and conflicts with CuPy's.
        install = ["install", "--no-deps", "--force-reinstall", str(wheel)]
        _run("installing Kompute", [*pip, "--python", sys.executable, *install])
    _run("importing Kompute", [sys.executable, "-c", "import kp"])
    say("Kompute is installed.")


def _is_installed() -> bool:
    # In another process, which a rebuild cannot pull the library from under.
    return not subprocess.run([sys.executable, "-c", "import kp"], capture_output=True).returncode


def _build(tools: Path, pip: list[str]) -> Path:
    _run("fetching the build tools", [*pip, "install", *_BUILD_TOOLS])
    toolchain = tools / "toolchain.cmake"  # kp's setup.py drops the flag that names the Python.
    toolchain.write_text(f'set(PYTHON_EXECUTABLE "{pip[0]}" CACHE FILEPATH "")\n')
    environment = {
        **os.environ,
        **_CMAKE_OPTIONS,
        "PATH": os.pathsep.join([str(tools / "bin"), *os.get_exec_path()]),
        "CMAKE_PREFIX_PATH": str(tools),
        "CMAKE_TOOLCHAIN_FILE": str(toolchain),
        "CXXFLAGS": "-w",
        # One digit: setup.py would pass each character on as an argument of its own.
        "KOMPUTE_PYTHON_NUM_PARALLEL_THREADS": str(min(os.cpu_count() or 1, 9)),
    }
    options = ["--no-deps", "--no-build-isolation", "--no-cache-dir", "--wheel-dir", str(tools)]
    _run("building Kompute", [*pip, "wheel", *options, _REQUIREMENT], environment)
    return next(tools.glob("kp-*.whl"))


def _run(step: str, command: list[str], environment: dict[str, str] | None = None) -> None:
    done = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        raise DeviceUnavailable(
            f"{step} failed:\n{done.stdout[-4000:]}\n"
            f"Kompute needs a network, and on Debian or Ubuntu: {_PREREQUISITES}\n"
            "Then run: accy install-kompute --rebuild"
        )
