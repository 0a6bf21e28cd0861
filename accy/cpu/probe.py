"""Describes the processor and the compiler.

Even a small first call needs this, so it starts no subprocess.
"""

import functools
import hashlib
import os
import platform
import shlex
import shutil
from pathlib import Path

from accy.model.device import ArtifactFormat, Device, Limits, Processor

_NO_LIMIT = 2**63 - 1
_MODEL = ("model name", "CPU part")  # As Linux names them for x86-64, and for Arm.
_FEATURES = ("flags", "Features")


@functools.cache
def processor() -> Processor:
    """The CPU as a target.

    It is cached, and read again in a forked child, whose cores may differ.
    """
    facts, compiler = _first_core(), tuple(shlex.split(os.environ.get("CXX", "")) or ["c++"])
    features = next(filter(None, map(facts.get, _FEATURES)), "")
    program = shutil.which(compiler[0])
    return Processor(
        kind="cpu",
        index=0,
        name=CPU.name,
        format=ArtifactFormat.CPU_NATIVE,
        family=f"{platform.machine()}-{hashlib.sha256(features.encode()).hexdigest()[:8]}",
        vendor_id=0,
        device_id=0,
        driver=_identity(Path(program).resolve(), compiler[1:]) if program else "none",
        software=False,
        limits=Limits(_thread_count(), 0, (_NO_LIMIT, 1, 1), _NO_LIMIT, _NO_LIMIT),
        compiler=compiler,
    )


def _first_core() -> dict[str, str]:
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as file:
            lines = [line.partition(":") for line in file.read(8192).split("\n\n")[0].splitlines()]
    except OSError:
        return {}
    return {name.strip(): value.strip() for name, _, value in lines}


def _identity(program: Path, options: tuple[str, ...]) -> str:
    """Identifies the compiler without running it. The file's size stands in for its version."""
    return " ".join([program.name, *options, f"({program.stat().st_size} bytes)"])


def _thread_count() -> int:
    chosen = os.environ.get("ACCY_NUM_THREADS")
    if not chosen:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if not (chosen.isdecimal() and 1 <= int(chosen) <= 4096):
        raise ValueError(
            f"ACCY_NUM_THREADS is {chosen!r}; set it to a count from 1 to 4096, or unset it"
        )
    return int(chosen)


CPU = Device("cpu", 0, next(filter(None, map(_first_core().get, _MODEL)), platform.machine()))

if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=processor.cache_clear)
