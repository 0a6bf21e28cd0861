"""Builds, installs and loads the binding to Kompute, whose source is in `binding/`."""

import functools
import hashlib
import importlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from accy.errors import DeviceUnavailable
from accy.folders import cache_folder
from accy.model.foreign import Foreign

_SOURCES = Path(__file__).with_name("binding")
_KOMPUTE, _PYBIND11 = "kp==0.9.0", "pybind11>=2.13,<4"
_PREFIX = "_accy_kompute_"
_PREREQUISITES = "sudo apt-get install g++ libvulkan-dev libfmt-dev python3-dev python3-venv"
_OPTIONS = (
    *("-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-DNDEBUG"),
    *("-DFMT_HEADER_ONLY", "-DKOMPUTE_OPT_LOG_LEVEL_DISABLED=1"),
    *(("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()),
)

Say = Callable[[str], None]


@functools.cache
def module_name() -> str:
    """The binding's module name. It has a digest of the source, so no other version is loaded."""
    source = b"".join(map(Path.read_bytes, sorted(_SOURCES.iterdir())))
    return _PREFIX + hashlib.sha256(source).hexdigest()[:12]


@functools.cache
def binding() -> ModuleType:
    """The binding's module. It is built on first use if another version's binding is installed."""
    try:
        with suppress(ModuleNotFoundError):
            return importlib.import_module(module_name())
        if not _other_versions():
            raise DeviceUnavailable("Kompute is not installed; run: accy install-kompute")
        path = _built(lambda line: print(f"accy: {line}", file=sys.stderr, flush=True))
        spec: Foreign = importlib.util.spec_from_file_location(module_name(), path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module
    except (ImportError, OSError) as error:
        raise DeviceUnavailable(
            f"Kompute cannot be loaded ({error}); run: sudo apt-get install libvulkan1, and then: "
            "accy install-kompute --rebuild"
        ) from error


def install_kompute(say: Say, *, rebuild: bool = False) -> None:
    """Installs the binding into this Python environment, and keeps a copy for the next one."""
    # The import is tried in a subprocess, so that this one has not loaded a library that is about
    # to be replaced.
    importing = [sys.executable, "-c", f"import {module_name()}"]
    if not (rebuild or subprocess.run(importing, capture_output=True).returncode):
        say("Kompute is already installed.")
        return
    _place(_built(say, rebuild), _environment())
    for path in _other_versions():
        path.unlink()
    _run("importing Kompute", importing)
    say("Kompute is installed.")


def _environment() -> Path:
    return Path(sysconfig.get_path("platlib"))


def _other_versions() -> list[Path]:
    return [path for path in _environment().glob(f"{_PREFIX}*") if module_name() not in path.name]


def _built(say: Say, rebuild: bool = False) -> Path:
    """The path of the binding in the cache, which is built first if it is missing."""
    path = cache_folder() / "kompute" / f"{module_name()}{sysconfig.get_config_var('EXT_SUFFIX')}"
    if rebuild or not path.exists():
        say(f"Building the binding to {_KOMPUTE}. This takes under a minute, and is done once.")
        with tempfile.TemporaryDirectory() as folder:
            _compile(_fetch(Path(folder)), draft := Path(folder, path.name))
            _place(draft, path.parent)
    return path


def _fetch(folder: Path) -> list[Path]:
    """Downloads Kompute and pybind11, and returns their include folders.

    This environment may have no pip, so the download runs in a new virtual environment.
    """
    venv.create(folder, symlinks=True)
    python = str(folder / "bin" / "python")
    _run("making a build environment", [python, "-m", "ensurepip"])
    options = ["--disable-pip-version-check", "--no-deps", "--no-binary=kp", f"--dest={folder}"]
    _run("fetching Kompute", [python, "-m", "pip", "download", *options, _KOMPUTE, _PYBIND11])
    for archive, format in (("kp-*.tar.gz", "gztar"), ("pybind11-*.whl", "zip")):
        shutil.unpack_archive(next(folder.glob(archive)), folder, format)
    kompute = next(folder.glob("kp-*/src"))
    return [kompute, kompute / "include", folder / "pybind11" / "include"]


def _compile(includes: list[Path], output: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    folders = [f"-I{folder}" for folder in (*includes, sysconfig.get_path("include"))]
    files = [str(_SOURCES / "module.cpp"), "-lvulkan", "-o", str(output)]
    _run("building Kompute", [*compiler, *_OPTIONS, f"-DMODULE={module_name()}", *folders, *files])


def _place(file: Path, folder: Path) -> None:
    """Copies a file into a folder atomically, as another process may be using the old one."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        Path(shutil.copy(file, drafts)).replace(folder / file.name)


def _run(step: str, command: list[str]) -> None:
    try:
        subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, errors="replace")
    except (OSError, subprocess.CalledProcessError) as error:
        raise DeviceUnavailable(
            f"{step} failed:\n{getattr(error, 'output', str(error))[-4000:]}\n"
            f"Kompute needs a network, and on Debian or Ubuntu: {_PREREQUISITES}\n"
            "Then run: accy install-kompute --rebuild"
        ) from None
