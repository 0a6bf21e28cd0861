"""GLSL to SPIR-V through glslang, cached on disk."""

import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from accy import kernel_cache
from accy.errors import DeviceUnavailable, InvalidArtifact
from accy.folders import cache_folder
from accy.model.kernel import Kernel
from accy.vulkan.float_controls import with_float_controls
from accy.vulkan.source import source

GLSLANG = "glslangValidator"
GLSLANG_MISSING = f"{GLSLANG} is not on PATH; run: sudo apt-get install glslang-tools"
TARGET = "vulkan1.1"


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
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "shader.spv")
        command = [GLSLANG, "--stdin", "-S", "comp", "--target-env", TARGET, "-o", str(output)]
        try:
            done = subprocess.run(command, input=text, capture_output=True, text=True)
        except FileNotFoundError as error:
            raise DeviceUnavailable(GLSLANG_MISSING) from error
        if done.returncode:
            raise InvalidArtifact(f"{kernel.target} does not compile:\n{done.stdout}{done.stderr}")
        return output.read_bytes()
