"""GLSL to SPIR-V through glslang, cached on disk."""

from contextlib import suppress

from accy import kernel_cache
from accy.errors import InvalidArtifact
from accy.folders import cache_folder
from accy.model.kernel import Kernel
from accy.vulkan.extension import binding
from accy.vulkan.source import source

TARGET = "vulkan1.1"  # As binding/shader.h has it.


def spirv(kernel: Kernel) -> bytes:
    if isinstance(kernel.code, bytes):
        return kernel.code
    text = source(kernel)
    name = kernel_cache.digest(f"{binding().GLSLANG_VERSION} {TARGET} {text}".encode())
    path = cache_folder() / "shaders" / f"{name}.spv"
    if binary := kernel_cache.read(path):
        return binary
    binary = _compile(kernel, text)
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        kernel_cache.write(path, binary)
    return binary


def _compile(kernel: Kernel, text: str) -> bytes:
    try:
        binary: bytes = binding().compile(text)
    except ValueError as error:
        raise InvalidArtifact(f"{kernel.target} does not compile:\n{error}") from None
    return binary
