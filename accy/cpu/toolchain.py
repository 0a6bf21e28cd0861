"""Chooses the C++ compiler, and gives the commands that make a kernel into a library.

The default is the Clang inside the `ziglang` package. Kernels use no headers and no C++ runtime, so
it compiles and links them bare. Its own driver, `zig c++`, would first spend a minute on libraries.
"""

import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

from accy.cpu.system import HOST, Platform, split_command

Command = tuple[str, ...]

# The platforms that the bundled compiler serves, with its name for each.
TRIPLES = {
    Platform("linux", "x86_64"): "x86_64-linux-gnu",
    Platform("linux", "aarch64"): "aarch64-linux-gnu",
    Platform("darwin", "x86_64"): "x86_64-apple-macos11",
    Platform("darwin", "aarch64"): "arm64-apple-macos11",
    Platform("win32", "x86_64"): "x86_64-windows-msvc",
    Platform("win32", "aarch64"): "aarch64-windows-msvc",
}

# None of these options changes a result: sums are not reordered, or fused with products.
_OPTIONS = (
    *("-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    *("-fwrapv", "-fno-strict-aliasing", "-fno-exceptions", "-fno-rtti", "-w"),
    "-fvisibility=hidden",  # Or macOS might take one kernel's inline function for another's.
)
# The kinds of option of which the last one counts.
_OVERRIDING = re.compile(r"-(O|f|std=|m[\w-]+=)")

# All that a kernel may call on Windows, whose linker must be told where each function is.
_MATHS = ["ceil", "floor", "fma", "fmod", "nearbyint", "pow", "rint", "sqrt", "trunc"]
_IMPORTS = {
    "kernel32": ["CloseHandle", "CreateThread", "SwitchToThread"],
    "ntdll": ["__chkstk"],
    "ucrtbase": ["memcpy", "memmove", "memset", *_MATHS, *(f"{name}f" for name in _MATHS)],
}


def chosen_compiler() -> Command:
    """That of CXX, or the bundled one, or the system's; followed by ACCY_CXXFLAGS."""
    flags = split_command(os.environ.get("ACCY_CXXFLAGS", ""))
    named = os.environ.get("CXX", "").strip()
    if named and Path(named).stem != "cl":  # conda names Microsoft's, which cannot serve.
        # A bare path may have spaces in it.
        return *([named] if shutil.which(named) else split_command(named)), *flags
    if zig := _bundled_zig():
        return zig, "clang", *flags
    return next(filter(shutil.which, ("c++", "g++", "clang++")), "c++"), *flags


def _bundled_zig() -> str | None:
    package = importlib.util.find_spec("ziglang")
    if not (package and package.origin and HOST in TRIPLES and sys.maxsize > 2**32):
        return None
    return str(Path(package.origin).with_name("zig.exe" if HOST.system == "win32" else "zig"))


def identity_of(compiler: Command) -> str:
    """Identifies the compiler without running it. The file's size stands in for its version."""
    if not (found := shutil.which(compiler[0])):
        return "none"
    program = Path(found).resolve()
    return " ".join([program.name, *compiler[1:], f"({program.stat().st_size} bytes)"])


def compile_command(compiler: Command, platform: Platform = HOST) -> list[str]:
    """The start of a command that reads C++ from its standard input.

    The compiler may be any command, such as `ccache c++`, so our options go after all of it. The
    user's options that may contradict ours are then repeated, so that they win.
    """
    options = [*_OPTIONS, *([] if platform.system == "win32" else ["-fPIC"])]
    if platform.architecture == "x86_64":
        options.append("-mprefer-vector-width=512")
    if platform == HOST:
        options.append("-march=native" if HOST.architecture == "x86_64" else "-mcpu=native")
    if _is_zigs_clang(compiler):
        options += f"--target={TRIPLES[platform]}", "-fno-stack-protector"
        options.append("-fno-delayed-template-parsing")  # For Windows, that would undo inlining.
        # As in GCC, a loop's narrowest type then fills a vector, and not its widest.
        options += "-mllvm", "-vectorizer-maximize-bandwidth"
        if platform.architecture == "x86_64":  # On Zen 5, plain loads are up to 3 times as fast.
            options += "-mno-gather", "-mno-scatter"
    return [*compiler, *options, *filter(_OVERRIDING.match, compiler), "-xc++", "-"]


def build_commands(compiler: Command, library: Path, platform: Platform = HOST) -> list[list[str]]:
    """They make the library. Their other files go beside it, and some are written now."""
    if not _is_zigs_clang(compiler):
        return [[*compile_command(compiler), "-pipe", "-pthread", "-shared", "-o", str(library)]]
    code = library.with_suffix(".o")
    first = [*compile_command(compiler, platform), "-c", "-o", str(code)]
    return [first, *_link_commands(compiler[0], code, library, platform)]


def _is_zigs_clang(compiler: Command) -> bool:
    return Path(compiler[0]).stem == "zig" and compiler[1:2] == ("clang",)


def _link_commands(zig: str, code: Path, library: Path, platform: Platform) -> list[list[str]]:
    """On Linux and macOS, the loader finds the C library's functions in the process."""
    if platform.system == "linux":
        return [[zig, "ld.lld", "-shared", str(code), "-o", str(library)]]
    if platform.system == "darwin":
        options = "-shared", "-nostdlib", "-undefined", "dynamic_lookup"
        target = f"{platform.architecture}-macos.11.0"
        return [[zig, "cc", "-target", target, *options, str(code), "-o", str(library)]]
    linker = zig, "lld-link", f"-machine:{'x64' if platform.architecture == 'x86_64' else 'arm64'}"
    commands, imports = [], [library.with_name(f"{name}.lib") for name in _IMPORTS]
    for path, functions in zip(imports, _IMPORTS.values(), strict=True):
        definition = path.with_suffix(".def")
        definition.write_text("\n".join([f"LIBRARY {path.stem}.dll", "EXPORTS", *functions]))
        commands.append([*linker, f"-def:{definition}", f"-out:{path}"])
    with_no_runtime = "-dll", "-noentry", "-nodefaultlib"
    return [*commands, [*linker, *with_no_runtime, *map(str, [code, *imports]), f"-out:{library}"]]
