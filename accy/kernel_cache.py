"""Compiled kernels on disk, in a folder of bounded size that processes may share.

A loader or a driver may crash on a damaged kernel, so a file counts only with its checksum.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

MOST_KERNELS = 4096  # In a folder.


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read(path: Path) -> bytes | None:
    """None if the kernel is missing or damaged."""
    checksum = path.with_suffix(".sha256")
    with suppress(OSError):
        content = path.read_bytes()
        if checksum.read_bytes() == digest(content).encode():
            with suppress(OSError):  # This marks it as used. The folder may be read-only.
                os.utime(path)
                os.utime(checksum)
            return content
    return None


def write(path: Path, content: bytes) -> None:
    """The file is replaced and never rewritten, as another process may have it mapped."""
    _make_room(path.parent)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
    path.with_suffix(".sha256").write_text(digest(content))
    os.replace(draft.name, path)


def _make_room(folder: Path) -> None:
    """A full folder loses the quarter that has gone unused for longest, with any stray drafts."""
    names = os.listdir(folder)
    if len(names) < 2 * MOST_KERNELS:
        return
    used = {}
    for name in names:
        with suppress(OSError):  # Another process may be making room too.
            used[folder / name] = (folder / name).stat().st_mtime_ns
    for path in sorted(used, key=used.__getitem__)[: -3 * MOST_KERNELS // 2]:
        with suppress(OSError):
            path.unlink()
