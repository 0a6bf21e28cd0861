"""Describes the processor and the compiler.

Even a small first call needs this, so it starts no subprocess.
"""

import functools
import hashlib
import os

from accy.cpu import system, toolchain
from accy.model.device import ArtifactFormat, Device, Limits, Processor

_NO_LIMIT = 2**63 - 1

CPU = Device("cpu", 0, system.processor_name())


@functools.cache
def processor() -> Processor:
    """The CPU as a target.

    It is cached, and read again in a forked child, whose cores may differ.
    """
    features = hashlib.sha256(system.processor_features().encode()).hexdigest()[:8]
    compiler = toolchain.chosen_compiler()
    return Processor(
        kind="cpu",
        index=0,
        name=CPU.name,
        format=ArtifactFormat.CPU_NATIVE,
        family=f"{system.HOST.architecture}-{features}",
        vendor_id=0,
        device_id=0,
        driver=toolchain.identity_of(compiler),
        software=False,
        limits=Limits(_thread_count(), 0, (_NO_LIMIT, 1, 1), _NO_LIMIT, _NO_LIMIT),
        compiler=compiler,
    )


def _thread_count() -> int:
    chosen = os.environ.get("ACCY_NUM_THREADS")
    if not chosen:
        return system.usable_cores()
    if not (chosen.isdecimal() and 1 <= int(chosen) <= 4096):
        raise ValueError(
            f"ACCY_NUM_THREADS is {chosen!r}; set it to a count from 1 to 4096, or unset it"
        )
    return int(chosen)


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=processor.cache_clear)
