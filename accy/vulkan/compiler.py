"""GLSL to SPIR-V through glslang, cached on disk."""

import hashlib
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from accy.errors import DeviceUnavailable, InvalidArtifact
from accy.folders import cache_folder
from accy.model.kernel import BufferParameter, Kernel
from accy.model.source import definitions, of_user, read_with_includes

GLSLANG = "glslangValidator"
GLSLANG_MISSING = f"{GLSLANG} is not on PATH; run: sudo apt-get install glslang-tools"
TARGET = "vulkan1.1"
SCALARS_BLOCK = "accy_Scalars"

# A wheel carries the shaders inside the package. A checkout has them beside it.
_PACKAGE = Path(__file__).parents[1]
FOLDER = (_PACKAGE if (_PACKAGE / "shaders").is_dir() else _PACKAGE.parent) / "shaders"

_QUALIFIERS = {"read": "readonly ", "write": "writeonly ", "update": ""}
_SCALAR_TYPES = {"uint32": "uint", "int32": "int", "float32": "float"}


def source(kernel: Kernel) -> str:
    x, y, z = kernel.launch.threads
    scalars = " ".join(f"{_SCALAR_TYPES[s.dtype]} {s.name};" for s in kernel.scalars)
    shape = f"layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;"
    pushed = f"layout(push_constant) uniform {SCALARS_BLOCK} {{ {scalars} }};" if scalars else ""
    if kernel.code:
        bindings = [
            _declaration(position, b, _QUALIFIERS[b.access], _SCALAR_TYPES[b.dtype])
            for position, b in enumerate(kernel.buffers)
        ]
        return "#version 450\n" + of_user(kernel, FOLDER / "grid.glsl", shape, *bindings, pushed)
    return "\n".join(
        [
            "#version 450",
            *definitions(kernel),
            read_with_includes(FOLDER / "storage.glsl", FOLDER),
            shape,
            *(_binding(position, buffer) for position, buffer in enumerate(kernel.buffers)),
            pushed,
            read_with_includes(FOLDER / f"{kernel.source}.comp", FOLDER),
        ]
    )


def block_of(buffer: BufferParameter) -> str:
    return f"accy_{buffer.name}_Buffer"


def spirv(kernel: Kernel) -> bytes:
    if isinstance(kernel.code, bytes):
        return kernel.code
    text = source(kernel)
    path = cache_folder() / "shaders" / f"{_digest(f'{TARGET} {text}'.encode())}.spv"
    # A driver may crash on damaged SPIR-V, so a cached shader counts only with its checksum.
    checksum = path.with_suffix(".sha256")
    with suppress(OSError):
        binary = path.read_bytes()
        if checksum.read_bytes() == _digest(binary).encode():
            return binary
    binary = _compile(kernel, text)
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(binary)
        checksum.write_text(_digest(binary))
    return binary


def _binding(position: int, buffer: BufferParameter) -> str:
    """The buffer's declaration, and the accessors that storage.glsl describes."""
    name, dtype = buffer.name, buffer.form or buffer.dtype
    if buffer.quads:
        stored = f"QUAD_{dtype}"
        macros = [f"Quad {stored}", f"lane(q, k) LANE_{dtype}(q, k)", f"pack PACK_{dtype}"]
    else:
        stored = f"ELEMENT_{dtype}"
        macros = [
            f"Element {stored}",
            f"get(i) GET_{dtype}({name}, i)",
            f"set(i, v) SET_{dtype}({name}, i, v)",
        ]
    # A narrow element is stored by updating the word that it shares with its neighbours.
    narrow = np.dtype(buffer.dtype).itemsize < 4
    shares_words = buffer.access == "write" and not buffer.quads and narrow
    qualifier = _QUALIFIERS["update" if shares_words else buffer.access]
    return "\n".join(
        [
            _declaration(position, buffer, qualifier, stored),
            *(f"#define {name}_{macro}" for macro in [*macros, f"cast to_{dtype}"]),
        ]
    )


def _declaration(position: int, buffer: BufferParameter, qualifier: str, stored: str) -> str:
    block = f"buffer {block_of(buffer)} {{ {stored} {buffer.name}[]; }};"
    return f"layout(std430, binding = {position}) {qualifier}{block}"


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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
