"""The GLSL text that is compiled for a kernel."""

from pathlib import Path

import numpy as np

from accy.expressions.dtypes import RECORD
from accy.expressions.printing import Glsl
from accy.model.kernel import BufferParameter, Kernel
from accy.model.source import of_user, preamble, with_includes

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
        grid = FOLDER / "shared" / "grid.glsl"
        return "#version 450\n" + of_user(kernel, grid, shape, *bindings, pushed)
    printer = Glsl(kernel.fields)
    lines = [
        "#version 450",
        *preamble(kernel, "glsl"),
        shape,
        printer.accumulator(),
        *(_binding(position, buffer) for position, buffer in enumerate(kernel.buffers)),
        pushed,
        *map(printer.routine, kernel.arithmetic + kernel.accesses),
        f'#include "{kernel.source}.comp"',
    ]
    return with_includes("\n".join(lines), FOLDER)


def block_of(buffer: BufferParameter) -> str:
    return f"accy_{buffer.name}_Buffer"


def _binding(position: int, buffer: BufferParameter) -> str:
    """The buffer's declaration, and the accessors that storage.glsl describes."""
    name, dtype = buffer.name, RECORD if buffer.accumulators else buffer.dtype
    itemsize = np.dtype(buffer.dtype).itemsize
    if buffer.quads:
        stored = f"QUAD_{dtype}"
        macros = [
            f"Quad {stored}",
            f"lane(q, k) LANE_{dtype}(q, k)",
            f"pack PACK_{dtype}",
            f"get(i) LANE_{dtype}({name}[(i) / 4u], (i) % 4u)",
        ]
    else:
        stored = f"STORED_{itemsize}" if itemsize < 4 else f"ELEMENT_{dtype}"
        macros = [
            f"get(i) GET_{dtype}({name}, i)",
            f"set(i, v) SET_{dtype}({name}, i, v)",
        ]
    # A narrow element may be stored by updating the word that it shares with its neighbours.
    shares_words = buffer.access == "write" and not buffer.quads and itemsize < 4
    qualifier = _QUALIFIERS["update" if shares_words else buffer.access]
    return "\n".join(
        [
            _declaration(position, buffer, qualifier, stored),
            *(f"#define {name}_{macro}" for macro in [f"Element ELEMENT_{dtype}", *macros]),
        ]
    )


def _declaration(position: int, buffer: BufferParameter, qualifier: str, stored: str) -> str:
    block = f"buffer {block_of(buffer)} {{ {stored} {buffer.name}[]; }};"
    return f"layout(std430, binding = {position}) {qualifier}{block}"
