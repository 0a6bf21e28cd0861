"""The C++ text that is compiled for a kernel."""

from pathlib import Path

from accy.expressions.dtypes import RECORD
from accy.expressions.printing import CppForCpu
from accy.model.kernel import BufferParameter, Kernel
from accy.model.source import preamble, with_includes

FOLDER = Path(__file__).with_name("kernels")

_TYPES = {"bool": "Bool", "float16": "Half"}  # types.h gives the rest NumPy's names.


def source(kernel: Kernel) -> str:
    printer, buffers, scalars = CppForCpu(kernel.fields), kernel.buffers, kernel.scalars
    pointers = [f"{'const ' if b.access == 'read' else ''}{b.name}_Element*" for b in buffers]
    # Nothing that is read overlaps a result, so a loop need not read an index after each store.
    named = {"group": "Index", "worker": "Index", "hazards": "int&"} | {
        b.name: pointer + " __restrict" * (b.access == "read")
        for pointer, b in zip(pointers, buffers, strict=True)
    }
    parameters = ", ".join(f"{kind} {name}" for name, kind in named.items())
    sizes = [f"scalars[{k}]" if s.fixed is None else str(s.fixed) for k, s in enumerate(scalars)]
    arrays = [f"static_cast<{pointer}>(buffers[{k}])" for k, pointer in enumerate(pointers)]
    lines = [
        *preamble(kernel, "h"),
        *(f"#define HAS_{buffer.name} 1" for buffer in buffers),
        printer.accumulator(),
        *(f"using {buffer.name}_Element = {_element(buffer)};" for buffer in buffers),
        *map(printer.routine, kernel.arithmetic),
        printer.access(kernel.accesses),
        f"#define KERNEL inline void body({parameters}, "
        f"{', '.join(f'const Index {scalar.name}' for scalar in scalars)})",
        f'#include "{kernel.source}.cpp"',
        "#ifdef __clang__\n#pragma clang attribute pop\n#endif",
        # `flatten` inlines every call, so fixed scalars become constants and pointers stay in
        # registers. If this were inlined in turn, Clang would forget which do not overlap.
        "__attribute__((flatten, noinline))",
        f"static void flattened({parameters}, const Index* scalars) {{",
        f"    body({', '.join([*named, *sizes])});",
        "}",
        "EXPORTED void entry(void* const* buffers, const Index* scalars, Index group,",
        "                    Index worker, int* hazards) {",
        f"    flattened(group, worker, *hazards, {', '.join([*arrays, 'scalars'])});",
        "}\n",
    ]
    return with_includes("\n".join(lines), FOLDER)


def launcher_source() -> str:
    return with_includes('#include "launch.cpp"', FOLDER)


def _element(buffer: BufferParameter) -> str:
    return RECORD if buffer.accumulators else _TYPES.get(buffer.dtype, buffer.dtype)
