"""C++ to a loaded function, through the system's compiler, cached on disk."""

import ctypes
import functools
import hashlib
import os
import platform
import subprocess
import tempfile
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from accy.errors import DeviceUnavailable, InvalidArtifact
from accy.folders import cache_folder

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
# None of these changes a result: sums are not reordered, or fused with products.
_OPTIONS = (
    *("-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    *("-fno-strict-aliasing", "-fno-exceptions", "-fno-rtti", "-w", "-pipe", "-fPIC", "-pthread"),
    *(("-march=native", "-mprefer-vector-width=512") if _IS_X86 else ("-mcpu=native",)),
)
_GET_ONE = "set CXX to a C++17 compiler, or run: sudo apt-get install g++"

Command = tuple[str, ...]


def load(compiler: Command, text: str) -> Any:
    """The function `entry`. A cache that cannot be written, or run from, only costs time."""
    name = _digest(f"{_target_of(compiler)} {_command(compiler)} {text}".encode())[:32]
    with suppress(OSError):
        return _load_from(_own_folder(), name, compiler, text)
    try:
        with tempfile.TemporaryDirectory() as folder:
            return _load_from(Path(folder), name, compiler, text)
    except OSError as error:
        raise DeviceUnavailable(
            f"compiled code cannot be stored or loaded ({error}); set ACCY_CACHE_DIR to a folder "
            "of your own that programs may run from"
        ) from error


def _own_folder() -> Path:
    """What is in it is run, so no one else may be able to write there."""
    folder = cache_folder() / "cpu"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {folder}")
    return folder


def _load_from(folder: Path, name: str, compiler: Command, text: str) -> Any:
    # The loader may crash on a damaged library, so a cached one counts only with its checksum.
    path, checksum = folder / f"{name}.so", folder / f"{name}.sha256"
    with suppress(OSError):
        if checksum.read_bytes() == _digest(path.read_bytes()).encode():
            return ctypes.CDLL(str(path)).entry
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        draft = Path(drafts, path.name)
        done = _run(compiler, text, "-shared", "-o", str(draft))
        if done.returncode:
            raise InvalidArtifact(
                f"{compiler[0]} does not compile a kernel; set CXX to GCC or Clang, for C++17. It "
                f"says:\n{done.stderr[:2000]}"
            )
        checksum.write_text(_digest(draft.read_bytes()))
        draft.replace(path)
    return ctypes.CDLL(str(path)).entry


@functools.cache
def _target_of(compiler: Command) -> str:
    """The compiler's own macros, which name its version and each feature that it will use.

    Machines may share a cache, and code for one processor crashes on another.
    """
    done = _run(compiler, "", "-dM", "-E")
    if done.returncode:
        raise DeviceUnavailable(f"{compiler[0]} fails ({done.stderr.strip()[:200]}); {_GET_ONE}")
    return "".join(sorted(done.stdout.splitlines()))


def _command(compiler: Command) -> list[str]:
    """The user's own options come last, and so win. What is before them may be `ccache c++`."""
    program = [*takewhile(lambda word: not word.startswith("-"), compiler)]
    return [*program, *_OPTIONS, *compiler[len(program) :]]


def _run(compiler: Command, text: str, *options: str) -> subprocess.CompletedProcess[str]:
    try:
        command = [*_command(compiler), "-xc++", "-", *options]
        return subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise DeviceUnavailable(f"there is no compiler ({error}); {_GET_ONE}") from error


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
