"""C++ to a loaded function, cached on disk."""

import ctypes
import errno
import functools
import os
import re
import signal
import subprocess
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from accy import kernel_cache
from accy.cpu import system, toolchain
from accy.cpu.system import HOST, LIBRARY_SUFFIX, Platform
from accy.cpu.toolchain import Command
from accy.errors import DeviceUnavailable, InvalidArtifact
from accy.folders import cache_folder

_GET_A_COMPILER = "run `pip install ziglang` and unset CXX, or set CXX to GCC or Clang, for C++17"
_NO_ROOM = "No space left on device|Dis[ck] quota exceeded|File too large|File size limit exceeded"
_NO_MEMORY = "out of memory|virtual memory exhausted|Cannot allocate memory|Killed"
_MAKE_ROOM = "free some space, or set TMPDIR to a folder that has room"
_FOLDER_VARIABLES = "TMPDIR", "TMP", "ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"


class Library:
    """A loaded shared library.

    It is unloaded when this object goes, because Linux lets a process map only about 13,000.
    """

    def __init__(self, path: Path) -> None:
        loaded = ctypes.CDLL(str(path))
        # The library is not unloaded at exit, when another thread may still be running it.
        weakref.finalize(self, system.unload, loaded._handle).atexit = False
        self.address = ctypes.cast(loaded.entry, ctypes.c_void_p).value or 0


def load(compiler: Command, text: str) -> Library:
    """Compiles and loads C++ that defines the function `entry`.

    If the cache cannot be written to or run from, the library goes in a temporary folder.
    """
    key = f"{_macros_of(compiler)} {toolchain.compile_command(compiler)[1:]} {text}"
    name, binary = f"{kernel_cache.digest(key.encode())[:32]}{LIBRARY_SUFFIX}", None
    with suppress(OSError):
        path = _own_folder() / name
        if not (binary := kernel_cache.read(path)):
            binary = build(compiler, text)
            if not kernel_cache.read(path):  # Another process may have stored it, and loaded it.
                kernel_cache.write(path, binary)
        return Library(path)
    try:
        # Windows deletes no library that is loaded.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            Path(folder, name).write_bytes(binary or build(compiler, text))
            return Library(Path(folder, name))
    except OSError as error:
        raise DeviceUnavailable(
            f"compiled code cannot be stored or loaded ({error}); set ACCY_CACHE_DIR to a folder "
            "of your own that has room, and that programs may run from"
        ) from error


def _own_folder() -> Path:
    """The cache folder for libraries. They are executed, so no other user may write there."""
    system.make_private(folder := cache_folder() / "cpu")
    return folder


def build(compiler: Command, text: str, platform: Platform = HOST) -> bytes:
    """The contents of the library's file."""
    try:
        # On Windows, a virus scanner may still hold the new file.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            library = Path(folder, f"kernel{LIBRARY_SUFFIX}")
            # The compiler's own temporary files then go with the folder, even if it is killed.
            scratch = dict.fromkeys(_FOLDER_VARIABLES, folder)
            for command in toolchain.build_commands(compiler, library, platform):
                if (done := _run(command, text, **scratch)).returncode:
                    _raise_for(done)
            return library.read_bytes()
    except OSError as error:
        raise DeviceUnavailable(f"a kernel cannot be compiled ({error}); {_MAKE_ROOM}") from error


def _complaint_of(done: subprocess.CompletedProcess[str]) -> str:
    status = done.returncode
    ending = signal.strsignal(-status) if status < 0 else f"exit status {status:#x}"
    return f"{done.stderr}{ending}"


def _raise_for(done: subprocess.CompletedProcess[str]) -> None:
    said = _complaint_of(done)
    for causes, way_out in ((_NO_ROOM, _MAKE_ROOM), (_NO_MEMORY, "free some memory")):
        if cause := re.search(causes, said, re.IGNORECASE):
            raise DeviceUnavailable(
                f"a kernel cannot be compiled in {tempfile.gettempdir()} ({cause[0]}); {way_out}"
            )
    raise InvalidArtifact(
        f"{done.args[0]} does not compile a kernel; {_GET_A_COMPILER}. It says:\n{said[:2000]}"
    )


@functools.cache
def _macros_of(compiler: Command) -> str:
    """The compiler's own macros, which name its version and each feature that it will use.

    Machines may share a cache, and code for one processor crashes on another.
    """
    done = _run([*toolchain.compile_command(compiler), "-dM", "-E"], "")
    if done.returncode:
        raise DeviceUnavailable(
            f"{compiler[0]} fails ({_complaint_of(done)[:200]}); {_GET_A_COMPILER}"
        )
    return "".join(sorted(done.stdout.splitlines()))


def _run(command: list[str], text: str, **environment: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | environment | {"LC_ALL": "C"},  # `_raise_for` reads English.
            creationflags=system.NO_CONSOLE,
        )
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise DeviceUnavailable(
                f"the compiler cannot be started ({error}); free some memory, processes or files"
            ) from error
        is_missing = isinstance(error, FileNotFoundError)
        fault = "there is no compiler" if is_missing else f"{command[0]} does not start"
        raise DeviceUnavailable(f"{fault} ({error}); {_GET_A_COMPILER}") from error
