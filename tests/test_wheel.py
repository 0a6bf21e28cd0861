"""What a build gives, with and without the tools for the Vulkan binding."""

import subprocess
import sysconfig
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT, run_cleanly, run_python

MODULE = f"accy/vulkan/_binding{sysconfig.get_config_var('EXT_SUFFIX')}"
BUILD = """
import os, sys, hatchling.build
os.chdir(sys.argv[1])
hatchling.build.build_wheel(sys.argv[2])
"""


def build(folder, **environment):
    return run_python("-c", BUILD, ROOT, folder, **environment)


def unpacked(folder):
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return wheel, folder / "site"


def run_from(site, *arguments):
    """With -P, the checkout that the tests run in stays off the path."""
    cache = str(site.with_name("cache"))
    return run_cleanly("-P", *arguments, PYTHONPATH=str(site), PATH="", ACCY_CACHE_DIR=cache)


@pytest.mark.parametrize("lacking", [{"PATH": ""}, {"CXX": "absent"}], ids=["CMake", "compiler"])
def test_a_machine_that_cannot_build_gets_a_pure_wheel(tmp_path, lacking):
    assert "binding was not built" in build(tmp_path, ACCY_REQUIRE_VULKAN="", **lacking).stderr
    wheel, site = unpacked(tmp_path)
    assert wheel.name.endswith("-py3-none-any.whl")
    said = run_from(site, "-m", "accy", "devices")
    assert "installed without its Vulkan binding; install a wheel" in said


def test_a_build_that_requires_the_binding_fails_without_it(tmp_path):
    done = build(tmp_path, ACCY_REQUIRE_VULKAN="1", PATH="")
    assert done.returncode
    assert "binding was not built" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_binding_links_only_what_every_linux_has():
    listing = subprocess.check_output(["objdump", "-p", ROOT / MODULE], text=True)
    needed = {line.split()[1].split(".")[0] for line in listing.splitlines() if "NEEDED" in line}
    linked = {name for name in needed if not name.startswith("ld-")}
    assert {"libc"} <= linked <= {"libc", "libgcc_s", "libm", "libpthread", "libstdc++"}


@pytest.mark.full  # It downloads Kompute, and compiles for most of a minute.
def test_a_wheel_runs_shaders_and_carries_its_licences(tmp_path):
    assert build(tmp_path, ACCY_REQUIRE_VULKAN="1").returncode == 0
    wheel, site = unpacked(tmp_path)
    assert "-none-any" not in wheel.name
    licensed = {file.parent.name for file in site.glob("accy/vulkan/licenses/*/*")}
    assert licensed == {"glslang", "kompute", "libvulkan-headers", "pybind11", "spirv-tools"}
    program = "import accy; print(accy.cumsum([1, 2], device='vulkan'), accy.__path__[0])"
    assert run_from(site, "-c", program) == f"[1 3] {site / 'accy'}\n"


@pytest.mark.parametrize(
    ("system", "machine", "version", "has_wheel"),
    [
        ("linux", "x86_64", "#1 SMP", True),
        ("linux", "ppc64le", "#1 SMP", True),
        ("linux", "ppc64", "#1 SMP", False),
        ("linux", "loongarch64", "#1 SMP", False),
        ("win32", "ARM64", "10.0.26100", True),
        ("darwin", "arm64", "Darwin Kernel Version 22.1.0:", True),
        ("darwin", "arm64", "Darwin Kernel Version 21.6.0:", False),
        ("darwin", "x86_64", "Darwin Kernel Version 19.6.0:", False),
        ("freebsd14", "amd64", "FreeBSD 14.1", False),
    ],
)
def test_ziglang_is_asked_for_only_where_it_has_a_wheel(system, machine, version, has_wheel):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (ziglang,) = [each for each in map(Requirement, listed) if each.name == "ziglang"]
    platform = {"sys_platform": system, "platform_machine": machine, "platform_version": version}
    assert ziglang.marker.evaluate(platform) == has_wheel
