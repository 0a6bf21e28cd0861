"""The parts of a kernel's source text that are the same in CUDA, GLSL and the CPU's C++."""

import re
from pathlib import Path

from accy.expressions.printing import library_for
from accy.model.device import ArtifactFormat
from accy.model.kernel import Kernel

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)
_EXPRESSIONS = Path(__file__).parents[1] / "expressions"  # Its cpp/ serves CUDA and the CPU.


def _definitions(kernel: Kernel) -> list[str]:
    """The macros that pick the kernel out of its file, and specialise it."""
    macros = [(kernel.entry.upper(), 1), *kernel.constants]
    if kernel.format is not ArtifactFormat.CPU_NATIVE:  # A CPU kernel serves any thread count.
        macros.append(("THREADS", kernel.launch.threads[0]))
    return [f"#define {name} {value}" for name, value in macros]


def preamble(kernel: Kernel, suffix: str) -> list[str]:
    """The macros, and the hand-written files that the kernel's printed functions rely on."""
    routines = kernel.arithmetic + kernel.accesses
    files = ["shared/storage", *([library_for(routines), "shared/clip"] if routines else [])]
    return [*_definitions(kernel), *(f'#include "{name}.{suffix}"' for name in files)]


def of_user(kernel: Kernel, grid: Path, *declarations: str) -> str:
    """The source of a user's kernel.

    Only the documented names are defined before it, as any other could clash with the user's own.
    """
    threads = f"#define THREADS {kernel.launch.threads[0]}"
    start = "#line 1"  # So that errors count lines as the author does.
    return "\n".join([threads, grid.read_text("utf-8"), *declarations, start, str(kernel.code)])


def with_includes(text: str, folder: Path) -> str:
    """Expands each #include, so that a cache keyed on the text sees a change to any file.

    A file is included only where it is first named, even if that is inside an #if.
    """
    seen: set[str] = set()

    def include(match: re.Match[str]) -> str:
        if match[1] in seen:
            return ""
        seen.add(match[1])
        path = (_EXPRESSIONS if match[1].startswith("cpp/") else folder) / match[1]
        return _INCLUDE.sub(include, path.read_text(encoding="utf-8"))

    return _INCLUDE.sub(include, text)
