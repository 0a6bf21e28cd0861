"""C++ to a loaded function, through the system's compiler, cached on disk."""

import _ctypes
import ctypes
import errno
import functools
import os
import platform
import re
import signal
import subprocess
import tempfile
import weakref
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from accy import kernel_cache
from accy.errors import DeviceUnavailable, InvalidArtifact
from accy.folders import cache_folder

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
# None of these options changes a result: sums are not reordered, or fused with products.
_OPTIONS = (
    *("-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    *("-fwrapv", "-fno-strict-aliasing", "-fno-exceptions", "-fno-rtti"),
    *("-w", "-pipe", "-fPIC", "-pthread"),
    *(("-march=native", "-mprefer-vector-width=512") if _IS_X86 else ("-mcpu=native",)),
)
_GET_ONE = "set CXX to a C++17 compiler, or run: sudo apt-get install g++"
_NO_ROOM = "No space left on device|Dis[ck] quota exceeded|File too large|File size limit exceeded"
_NO_MEMORY = "out of memory|virtual memory exhausted|Cannot allocate memory|Killed"
_MAKE_ROOM = "free some space, or set TMPDIR to a folder that has room"

Command = tuple[str, ...]


class Library:
    """A loaded shared library.

    It is unloaded when this object goes, because Linux lets a process map only about 13,000.
    """

    def __init__(self, path: Path) -> None:
        loaded = ctypes.CDLL(str(path))
        # The library is not unloaded at exit, when another thread may still be running it.
        weakref.finalize(self, _ctypes.dlclose, loaded._handle).atexit = False
        self.address = ctypes.cast(loaded.entry, ctypes.c_void_p).value or 0


def load(compiler: Command, text: str) -> Library:
    """Compiles and loads C++ that defines the function `entry`.

    If the cache cannot be written to or run from, the library goes in a temporary folder.
    """
    key = f"{_target_of(compiler)} {_command(compiler)} {text}"
    name, binary = f"{kernel_cache.digest(key.encode())[:32]}.so", None
    with suppress(OSError):
        path = _own_folder() / name
        if not (binary := kernel_cache.read(path)):
            kernel_cache.write(path, binary := _compile(compiler, text))
        return Library(path)
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(binary or _compile(compiler, text))
            return Library(Path(folder, name))
    except OSError as error:
        raise DeviceUnavailable(
            f"compiled code cannot be stored or loaded ({error}); set ACCY_CACHE_DIR to a folder "
            "of your own that has room, and that programs may run from"
        ) from error


def _own_folder() -> Path:
    """The cache folder for libraries. They are executed, so no other user may write there."""
    folder = cache_folder() / "cpu"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {folder}")
    return folder


def _compile(compiler: Command, text: str) -> bytes:
    try:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "kernel.so")
            # The compiler's own temporary files then go with the folder, even if it is killed.
            done = _run(compiler, text, "-shared", "-o", str(output), TMPDIR=folder)
            if not done.returncode:
                return output.read_bytes()
    except OSError as error:
        raise DeviceUnavailable(f"a kernel cannot be compiled ({error}); {_MAKE_ROOM}") from error
    said = f"{done.stderr}{signal.strsignal(-done.returncode) if done.returncode < 0 else ''}"
    for causes, way_out in ((_NO_ROOM, _MAKE_ROOM), (_NO_MEMORY, "free some memory")):
        if cause := re.search(causes, said):
            raise DeviceUnavailable(
                f"a kernel cannot be compiled in {tempfile.gettempdir()} ({cause[0]}); {way_out}"
            )
    raise InvalidArtifact(
        f"{compiler[0]} does not compile a kernel; set CXX to GCC or Clang, for C++17. It "
        f"says:\n{said[:2000]}"
    )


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
    """The compiler's command, with the options from CXX last, so that they override ours.

    The words before CXX's first option are the program, which may be `ccache c++`.
    """
    program = [*takewhile(lambda word: not word.startswith("-"), compiler)]
    return [*program, *_OPTIONS, *compiler[len(program) :]]


def _run(
    compiler: Command, text: str, *options: str, **environment: str
) -> subprocess.CompletedProcess[str]:
    command = [*_command(compiler), "-xc++", "-", *options]
    # `_compile` matches the compiler's messages in English.
    environment = os.environ | environment | {"LC_ALL": "C"}
    try:
        return subprocess.run(
            command, input=text, capture_output=True, text=True, errors="replace", env=environment
        )
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise DeviceUnavailable(
                f"the compiler cannot be started ({error}); free some memory, processes or files"
            ) from error
        raise DeviceUnavailable(f"there is no compiler ({error}); {_GET_ONE}") from error
