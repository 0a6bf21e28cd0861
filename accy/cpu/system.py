"""All that the CPU back end's Python does differently on Linux, macOS and Windows.

The kernels' side of it is `kernels/shared/system.h`.
"""

import _ctypes
import ctypes
import importlib
import mmap
import os
import shlex
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple


class Platform(NamedTuple):
    system: str  # As in `sys.platform`.
    architecture: str  # The process's own, which an emulator may make differ from the machine's.


_ALIASES = {"amd64": "x86_64", "arm64": "aarch64"}

if sys.platform == "win32":
    import re
    import subprocess

    _architecture = sysconfig.get_platform().removeprefix("win-")
    unload = _ctypes.FreeLibrary
    NO_CONSOLE = subprocess.CREATE_NO_WINDOW

    def split_command(command: str) -> list[str]:
        """Quotes may open within a word, and a backslash is part of a path."""
        return [word.replace('"', "") for word in re.findall(r'(?:"[^"]*"|[^\s"])+', command)]

    def make_private(folder: Path) -> None:
        """The folder inherits its parent's rights. A mode could lock out its own user, if it was
        made in an administrator's session.
        """
        folder.mkdir(parents=True, exist_ok=True)

else:
    _architecture = os.uname().machine
    unload = _ctypes.dlclose
    NO_CONSOLE = 0
    split_command = shlex.split

    def make_private(folder: Path) -> None:
        """Raises if the folder is there already, and another user can write to it."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if status.st_uid != os.geteuid() or status.st_mode & 0o022:
            raise PermissionError(f"others can write to {folder}")


HOST = Platform(sys.platform, _ALIASES.get(_architecture, _architecture))
LIBRARY_SUFFIX = ".dll" if sys.platform == "win32" else ".so"


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def processor_name() -> str:
    if sys.platform == "win32":
        return os.environ.get("PROCESSOR_IDENTIFIER", HOST.architecture)
    if sys.platform == "darwin":
        name, room = ctypes.create_string_buffer(256), ctypes.byref(ctypes.c_size_t(255))
        ctypes.CDLL(None).sysctlbyname(b"machdep.cpu.brand_string", name, room, None, None)
        return name.value.decode() or HOST.architecture
    return _from_cpuinfo("model name", "CPU part") or HOST.architecture


def processor_features() -> str:
    """Stored tuning records are filed under this very text, so Linux keeps to /proc/cpuinfo."""
    if sys.platform == "linux":
        return _from_cpuinfo("flags", "Features")
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    return " ".join(name for name, is_there in features.items() if is_there)


def _from_cpuinfo(x86_field: str, arm_field: str) -> str:
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as file:
            lines = [line.partition(":") for line in file.read(8192).split("\n\n")[0].splitlines()]
    except OSError:
        return ""
    facts = {name.strip(): value.strip() for name, _, value in lines}
    return facts.get(x86_field) or facts.get(arm_field, "")


def ask_for_huge_pages(address: int, nbytes: int) -> None:
    """Without them, a large result costs more in page faults than in work. Only Linux has them."""
    if sys.platform == "linux":
        skipped = -address % mmap.PAGESIZE
        start, length = ctypes.c_void_p(address + skipped), ctypes.c_size_t(nbytes - skipped)
        _LIBC.madvise(start, length, mmap.MADV_HUGEPAGE)


if sys.platform == "linux":
    _LIBC = ctypes.CDLL(None)
