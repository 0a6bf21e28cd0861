"""The source and options that CuPy compiles for a kernel."""

from pathlib import Path

from accy.model.kernel import BufferParameter, Kernel
from accy.model.source import body, definitions, read_with_includes

FOLDER = Path(__file__).with_name("kernels")
OPTIONS = ("--std=c++17",)

_TYPES = {"bool": "Bool", "float16": "__half"}  # storage.cuh gives the rest NumPy's names.


def function_name(kernel: Kernel) -> str:
    return f"accy_{kernel.entry}"


def source(kernel: Kernel) -> str:
    parameters = [
        *map(_pointer, kernel.buffers),
        *(f"{scalar.dtype} {scalar.name}" for scalar in kernel.scalars),
    ]
    x, y, z = kernel.launch.threads
    # How many blocks must fit on a multiprocessor. Left to guess, the assembler spills to fit more.
    blocks = dict(kernel.constants).get("RESIDENT_BLOCKS", 1)
    uses_half = any(buffer.dtype == "float16" for buffer in kernel.buffers)
    return "\n".join(
        [
            *(["#include <cuda_fp16.h>"] if uses_half else []),
            *definitions(kernel),
            read_with_includes(FOLDER / "storage.cuh", FOLDER),
            *(f"using {b.name}_Element = {_element(b)};" for b in kernel.buffers),
            f'#define KERNEL extern "C" __global__ void __launch_bounds__({x * y * z}, {blocks}) '
            f"{function_name(kernel)}({', '.join(parameters)})",
            body(kernel, FOLDER, ".cu"),
        ]
    )


def _element(buffer: BufferParameter) -> str:
    return buffer.form or _TYPES.get(buffer.dtype, buffer.dtype)


def _pointer(buffer: BufferParameter) -> str:
    # Other blocks may write to what a kernel updates, so that alone is not __restrict__.
    const = "const " if buffer.access == "read" else ""
    restrict = "" if buffer.access == "update" else " __restrict__"
    return f"{const}{buffer.name}_Element*{restrict} {buffer.name}"
