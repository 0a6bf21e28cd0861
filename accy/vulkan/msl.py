"""Metal Shading Language from our SPIR-V, through spirv-cross."""

import re
import subprocess

from accy.errors import DeviceUnavailable, InvalidArtifact
from accy.model.kernel import Kernel
from accy.vulkan.compiler import spirv

# Metal's default is fast math, which ignores infinities and reorders sums. From MSL 3.2 the source
# can turn that off. Before it, only spirv-cross's slow `optnone` calls keep the order of a sum.
_PREAMBLE = """\
#if __METAL_VERSION__ >= 320
#pragma METAL fp math_mode(safe)
#pragma METAL fp contract(off)
#define ACCY_PRECISE
#else
#define ACCY_PRECISE [[clang::optnone]]
#endif
"""


def translate(kernel: Kernel) -> str:
    command = ["spirv-cross", "-", "--msl", "--msl-version", "20000"]
    try:
        done = subprocess.run(command, input=spirv(kernel), capture_output=True)
    except FileNotFoundError as error:
        raise DeviceUnavailable(
            "spirv-cross is not on PATH; run: sudo apt-get install spirv-cross"
        ) from error
    if done.returncode:
        raise InvalidArtifact(f"{kernel.target} has no MSL form:\n{done.stderr.decode()}")
    arithmetic = r"\[\[clang::optnone\]\](?= T spvF(Add|Sub|Mul)\()"
    return _PREAMBLE + re.sub(arithmetic, "ACCY_PRECISE", done.stdout.decode())


def slot_of(block: str, msl: str) -> int | None:
    """The index of a block's buffer in the MSL, or None if the MSL has no such buffer.

    spirv-cross renumbers the buffers, and drops those that the kernel does not use.
    """
    found = re.search(rf"\b{block}& \w+ \[\[buffer\((\d+)\)\]\]", msl)
    return int(found[1]) if found else None
