"""The source and options that CuPy compiles for a kernel."""

from functools import partial
from pathlib import Path

from accy.expressions.dtypes import RECORD
from accy.expressions.printing import Cpp
from accy.model.kernel import BufferParameter, Kernel
from accy.model.source import of_user, preamble, with_includes

FOLDER = Path(__file__).with_name("kernels")
OPTIONS = ("--std=c++17",)

_TYPES = {"bool": "Bool", "float16": "__half"}  # types.cuh gives the rest NumPy's names.
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long long"}
_PLAIN_TYPES = {
    **{"bool": "bool", "float16": "__half", "float32": "float", "float64": "double"},
    **{f"int{bits}": f"signed {name}" for bits, name in _INTEGERS.items()},
    **{f"uint{bits}": f"unsigned {name}" for bits, name in _INTEGERS.items()},
}


def function_name(kernel: Kernel) -> str:
    return f"accy_{kernel.entry}"


def source(kernel: Kernel) -> str:
    uses_half = any(buffer.dtype == "float16" for buffer in kernel.buffers)
    header = "#include <cuda_fp16.h>\n" if uses_half else ""
    if kernel.code:
        entry = _entry(kernel, [_PLAIN_TYPES[buffer.dtype] for buffer in kernel.buffers])
        return header + of_user(kernel, FOLDER / "shared" / "grid.cuh", entry)
    printer = Cpp(kernel.fields)
    lines = [
        *preamble(kernel, "cuh"),
        printer.accumulator(),
        *(f"using {b.name}_Element = {_element(b)};" for b in kernel.buffers),
        *map(printer.routine, kernel.arithmetic),
        printer.access(kernel.accesses),
        _entry(kernel, [f"{buffer.name}_Element" for buffer in kernel.buffers]),
        f'#include "{kernel.source}.cu"',
    ]
    return header + with_includes("\n".join(lines), FOLDER)


def _entry(kernel: Kernel, elements: list[str]) -> str:
    parameters = [
        *map(partial(_pointer, kernel), kernel.buffers, elements),
        *(f"{_PLAIN_TYPES[scalar.dtype]} {scalar.name}" for scalar in kernel.scalars),
    ]
    x, y, z = kernel.launch.threads
    # The blocks that must fit on a multiprocessor at once. Without this bound, the assembler spills
    # registers to fit more.
    is_bounded = "RESIDENT_BLOCKS" in dict(kernel.constants)
    blocks = "capped_blocks(RESIDENT_BLOCKS)" if is_bounded else "1"
    return (
        f'#define KERNEL extern "C" __global__ void __launch_bounds__({x * y * z}, {blocks}) '
        f"{function_name(kernel)}({', '.join(parameters)})"
    )


def _element(buffer: BufferParameter) -> str:
    return RECORD if buffer.accumulators else _TYPES.get(buffer.dtype, buffer.dtype)


def _pointer(kernel: Kernel, buffer: BufferParameter, element: str) -> str:
    # Two kinds of buffer are not __restrict__: one that is updated, as other blocks may write to
    # it, and an input or result of a kernel that may run in place, as those may be the same memory.
    is_in_place = buffer.name in kernel.in_place or (kernel.in_place and buffer.access == "write")
    const = "const " if buffer.access == "read" else ""
    restrict = "" if buffer.access == "update" or is_in_place else " __restrict__"
    return f"{const}{element}*{restrict} {buffer.name}"
