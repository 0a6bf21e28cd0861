"""Compiled kernels on disk, in a folder of bounded size that processes may share.

A loader or a driver may crash on a damaged kernel, so a file counts only with its checksum.
"""

import hashlib
import os
import uuid
from collections.abc import Mapping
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
    """The kernel is replaced before its checksum, so that both stay if Windows has it loaded."""
    _make_room(path.parent)
    replace({path: content, path.with_suffix(".sha256"): digest(content).encode()}, mode=0o600)


def replace(files: Mapping[Path, bytes], mode: int = 0o666) -> None:
    """Changes no file until all are written, so that a full disk leaves things as they were.

    No file is rewritten in place, as another process may be reading it, or have it mapped.
    """
    drafts = {path: path.with_name(f"{uuid.uuid4().hex}.draft") for path in files}
    try:
        for path, draft in drafts.items():
            draft.touch(mode)
            draft.write_bytes(files[path])
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def _make_room(folder: Path) -> None:
    """A full folder loses the quarter that has gone unused for longest, with any stray drafts."""
    names = os.listdir(folder)
    if len(names) < 2 * MOST_KERNELS:  # A kernel is two files.
        return
    used = {}
    for name in names:
        with suppress(OSError):  # Another process may be making room too.
            used[folder / name] = (folder / name).stat().st_mtime_ns
    for path in sorted(used, key=used.__getitem__)[: -3 * MOST_KERNELS // 2]:
        with suppress(OSError):
            path.unlink()
