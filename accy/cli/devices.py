"""`accy devices`."""

from accy.model.device import CPU
from accy.runtime.devices import GPU_KINDS, survey


def print_devices() -> None:
    print(f"{CPU!s:<10}{CPU.name}")
    for kind in GPU_KINDS:
        gpus, reason = survey(kind)
        for gpu in gpus:
            software = ", a software driver" if gpu.software else ""
            size = f"arrays of up to {gpu.limits.buffer_bytes // 2**20:,} MiB"
            print(f"{gpu!s:<10}{gpu.name}{software}; {size}")
        if reason:
            print(f"{kind:<10}unavailable: {reason}")
