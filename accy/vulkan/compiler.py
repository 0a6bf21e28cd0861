"""GLSL to SPIR-V through glslang, cached on disk."""

import subprocess
import sys
from contextlib import suppress

from accy import kernel_cache
from accy.errors import DeviceUnavailable, InvalidArtifact
from accy.folders import cache_folder
from accy.model.kernel import Kernel
from accy.vulkan.float_controls import with_float_controls
from accy.vulkan.source import source

GLSLANG = "glslangValidator"
GLSLANG_MISSING = f"{GLSLANG} is not on PATH; run: sudo apt-get install glslang-tools"
TARGET = "vulkan1.1"
_MAGIC = 0x07230203.to_bytes(4, sys.byteorder)  # SPIR-V starts with this word.


def spirv(kernel: Kernel) -> bytes:
    if isinstance(kernel.code, bytes):
        return kernel.code
    text = source(kernel)
    name = kernel_cache.digest(f"{TARGET} {text}".encode())
    path = cache_folder() / "shaders" / f"{name}.spv"
    if binary := kernel_cache.read(path):
        return binary
    binary = with_float_controls(_compile(kernel, text), kernel)
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        kernel_cache.write(path, binary)
    return binary


def _compile(kernel: Kernel, text: str) -> bytes:
    """Runs glslang. The output is a pipe, as glslang reports success even if a disk is full."""
    command = [GLSLANG, "--stdin", "-S", "comp", "--target-env", TARGET, "-o", "/dev/stderr"]
    try:
        done = subprocess.run(command, input=text.encode(), capture_output=True)
    except FileNotFoundError as error:
        raise DeviceUnavailable(GLSLANG_MISSING) from error
    start = done.stderr.find(_MAGIC)  # The system's loader may have printed a warning before it.
    if done.returncode or start < 0:
        said = (done.stdout + done.stderr).decode(errors="replace")
        raise InvalidArtifact(f"{kernel.target} does not compile:\n{said}")
    return done.stderr[start:]
