"""The text of a kernel, as far as CUDA and GLSL agree."""

import re
from pathlib import Path

from accy.model.kernel import Kernel

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


def definitions(kernel: Kernel) -> list[str]:
    """The macros that pick the kernel out of its file, and specialise it."""
    macros = [
        (kernel.entry.upper(), 1),
        ("THREADS", kernel.launch.threads[0]),
        *kernel.constants,
    ]
    return [f"#define {name} {value}" for name, value in macros]


def of_user(kernel: Kernel, grid: Path, *declarations: str) -> str:
    """A user's text, after only the names that the manual lists: any other might be theirs too."""
    threads = f"#define THREADS {kernel.launch.threads[0]}"
    start = "#line 1"  # So that errors count lines as the author does.
    return "\n".join([threads, grid.read_text("utf-8"), *declarations, start, str(kernel.code)])


def read_with_includes(path: Path, shared: Path) -> str:
    """One self-contained text, so that a cache keyed on it sees a change to any part."""
    return _INCLUDE.sub(
        lambda match: read_with_includes(shared / match[1], shared),
        path.read_text(encoding="utf-8"),
    )
