"""Hatchling's build hook: it builds the Vulkan binding into the wheel, with its licences."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

import pybind11
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig

_KOMPUTE = "kp==0.9.0"
_KOMPUTE_SHA256 = "98e583dc6e9731ff6d7a3e3317817e4d93f7b2945929619e29a56325db279949"
_MODULE = f"_binding{sysconfig.get_config_var('EXT_SUFFIX')}"
_PACKAGE = "accy/vulkan"
_LIBRARIES = Path(__file__).with_name("libraries")  # conda_forge.py fills it.
_DEBIAN_LICENCES = {
    "glslang": ["doc/glslang-dev/copyright"],
    "spirv-tools": ["doc/spirv-tools/copyright", "common-licenses/Apache-2.0"],
    "libvulkan-headers": ["doc/libvulkan-dev/copyright", "common-licenses/Apache-2.0"],
}


class BindingHook(BuildHookInterface[WheelBuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, object]) -> None:
        self._work = tempfile.TemporaryDirectory()
        package = Path(self.root, _PACKAGE)
        if version == "editable":  # One that was built from older source must not outlive this.
            (package / _MODULE).unlink(missing_ok=True)
        try:
            built = _build(package / "binding", Path(self._work.name))
        except (OSError, subprocess.CalledProcessError) as error:
            failure = f"accy's Vulkan binding was not built ({error}); see docs/install.md"
            if os.environ.get("ACCY_REQUIRE_VULKAN") == "1":
                self.app.abort(f"{failure}, or unset ACCY_REQUIRE_VULKAN to do without it")
            self.app.display_warning(failure)
            return
        if version == "editable":
            shutil.copy(built / _MODULE, package)
        else:
            build_data.update(pure_python=False, infer_tag=True)
            build_data["force_include"] = {str(built): _PACKAGE}

    def finalize(self, version: str, build_data: dict[str, object], artifact_path: str) -> None:
        self._work.cleanup()


def _build(source: Path, work: Path) -> Path:
    """A folder with the module and its licences."""
    kompute, objects, built = work / "kp-0.9.0", work / "objects", work / "built"
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": f"{_LIBRARIES.as_posix()};{_LIBRARIES.as_posix()}/Library",
        "KOMPUTE": kompute.as_posix(),
        "Python_EXECUTABLE": Path(sys.executable).as_posix(),
        "pybind11_DIR": Path(pybind11.get_cmake_dir()).as_posix(),
    }
    # This comes first, so that a machine that cannot build downloads nothing.
    _run("cmake", "-S", source, "-B", objects, *(f"-D{k}={v}" for k, v in settings.items()))
    _fetch_kompute(work)
    _gather_licences(kompute, built / "licenses")
    _run("cmake", "--build", objects, "--config", "Release")
    _run("cmake", "--install", objects, "--config", "Release", "--prefix", built, "--strip")
    return built


def _fetch_kompute(folder: Path) -> None:
    """pip checks the checksum before it runs anything from the archive."""
    (wanted := folder / "wanted.txt").write_text(f"{_KOMPUTE} --hash=sha256:{_KOMPUTE_SHA256}")
    options = "--no-deps", "--no-binary=kp", "--no-build-isolation", "--quiet"
    _run(sys.executable, "-m", "pip", "download", *options, "-r", wanted, "--dest", folder)
    with tarfile.open(next(folder.glob("kp-*.tar.gz"))) as archive:
        archive.extraction_filter = lambda member, _: member  # Its checksum vouches for it.
        archive.extractall(folder)


def _gather_licences(kompute: Path, folder: Path) -> None:
    listed = importlib.metadata.files("pybind11") or []
    files = {
        "kompute": [kompute / "LICENSE"],
        "pybind11": [Path(str(file.locate())) for file in listed if file.name == "LICENSE"],
    }
    if _LIBRARIES.exists():
        shutil.copytree(_LIBRARIES / "licenses", folder)
    else:
        for name, paths in _DEBIAN_LICENCES.items():
            files[name] = [Path("/usr/share", path) for path in paths]
    for name, licences in files.items():
        (folder / name).mkdir(parents=True)
        for licence in licences:
            shutil.copy(licence, folder / name)


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)
