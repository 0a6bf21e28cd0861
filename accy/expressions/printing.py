"""Prints routines as GLSL and as C++.

Each step is one line, and most call a function of the `arithmetic` folder, which has the same
names in both languages. So the two differ only in how they declare things and reach memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from accy.expressions.dtypes import CARRIERS, INDEX, RECORD, as_words, numpy_dtype
from accy.expressions.expansion import expanded
from accy.expressions.expression import Step
from accy.expressions.routines import Parameter, Routine

# These give a narrow result that needs no wrapping or rounding.
_CLOSED = (
    *("minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor", "right_shift"),
    *("equal", "not_equal", "less", "less_equal", "isnan", "isfinite", "reaches_end"),
)
# These give what was read from memory, or a sum with such a term.
_UNFORESEEN = ("parameter", "field", "load", "lane", "add", "subtract")


def library_for(routines: Sequence[Routine]) -> str:
    """The file of hand-written arithmetic that they need, without its suffix."""
    is_needed = any(routine.body.is_transcendental for routine in routines)
    return "arithmetic/transcendental" if is_needed else "arithmetic/basic"


def scalar_name(name: str) -> str:
    """Apart from the scalars that a kernel's own text names."""
    return f"given_{name}"


def _hidden(source: Step, name: str) -> str:
    is_foreseeable = "float" in source.dtype and source.op not in _UNFORESEEN
    return f"unforeseen({name})" if is_foreseeable else name


class Printer(ABC):
    """`fields` are those of the kernel's accumulator. One field alone is not put in a struct."""

    index_carrier = CARRIERS[INDEX]
    choice = "{} != 0u ? {} : {}"
    bits_of_float64: str
    # The steps that a compiler gets wrong if it knows a float to be zero. See `unforeseen`.
    misjudged: tuple[str, ...] = ()
    not_finite = "{}"  # How a constant infinity or NaN is written.

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields, self.is_bare = fields, len(fields) == 1

    def type(self, dtype: str) -> str:
        return {RECORD: RECORD, INDEX: self.index_carrier}.get(dtype) or CARRIERS[dtype]

    def accumulator(self) -> str:
        if not self.fields:
            return ""
        if self.is_bare:
            return f"#define {RECORD} {self.type(self.fields[0])}"
        members = " ".join(f"{self.type(dtype)} f{k};" for k, dtype in enumerate(self.fields))
        return f"struct {RECORD} {{ {members} }};"

    def routine(self, routine: Routine) -> str:
        lines: list[str] = []
        expression = expanded(routine.body)

        def declare(step: Step, operands: list[str]) -> str:
            if step.op == "parameter":
                return str(step.detail)
            name = f"t{len(lines)}"
            if step.op in self.misjudged and "float" in step.dtype:
                sources = (expression.steps[position] for position in step.operands)
                operands = [*map(_hidden, sources, operands)]
            if step.op == "store":
                wanted, at, *values = operands
                array, lanes = step.detail
                lines.append(f"if ({wanted} != 0u) {self.store(array.name, lanes, at, values)};")
            elif step.op == "load" and step.detail[1]:
                vector = self.load(step.detail[0].name, step.detail[1], *operands)
                lines.append(f"{self.vector_type(step.detail[0].name)} {name} = {vector};")
            else:
                lines.append(f"{self.type(step.dtype)} {name} = {self._value(step, operands)};")
            return name

        results, output = expression.interpret(declare), routine.output
        declared, returns = [self.parameter(each, False) for each in routine.inputs], "void"
        if output and output.length:
            declared.append(self.parameter(output, True))
            lines += [f"{output.name}[{k}] = {result};" for k, result in enumerate(results)]
        elif output:
            returns = self.type(output.dtype)
            lines.append(f"return {results[0]};")
        body = "".join(f"    {line}\n" for line in lines)
        return self.function(f"{returns} {routine.name}({', '.join(declared)})", body)

    def _value(self, step: Step, operands: list[str]) -> str:
        listed, carrier = ", ".join(operands), self.type(step.dtype)
        match step.op:
            case "constant":
                value = np.frombuffer(step.detail, numpy_dtype(step.dtype))[0]
                words = as_words(value, step.dtype)
                text = f"{CARRIERS[step.dtype]}_of_words({words[0]:#x}u, {words[-1]:#x}u)"
                return text if np.isfinite(value) else self.not_finite.format(text)
            case "scalar":
                return scalar_name(step.detail)
            case "of_words":
                return f"{carrier}_of_words({listed})"
            case "word":
                return f"words_of({listed})[{step.detail}]"
            case "bits":
                return f"{self.bits_of_float64}({listed})"
            case "astype":
                return f"to_{self.index_carrier if step.dtype == INDEX else step.dtype}({listed})"
            case "where":
                return self.choice.format(*operands)
            case "record":
                return listed if self.is_bare else self.record(listed)
            case "field":
                return listed if self.is_bare else f"{listed}.f{step.detail}"
            case "load":
                return self.widened(carrier, self.load(step.detail[0].name, 0, *operands))
            case "prefetch":
                return f"prefetched({step.detail[0].name} + {listed})"
            case "lane":
                return self.widened(carrier, self.lane(step.detail[0].name, listed, step.detail[1]))
            case "floor_divide" if step.dtype == INDEX:
                return f"op_index_divide({listed})"
        if step.op in _CLOSED or step.dtype in (carrier, INDEX):
            return f"op_{step.op}({listed})"
        return f"to_{step.dtype}(op_{step.op}({listed}))"

    @abstractmethod
    def function(self, signature: str, body: str) -> str: ...

    @abstractmethod
    def parameter(self, parameter: Parameter, is_output: bool) -> str: ...

    @abstractmethod
    def record(self, fields: str) -> str: ...

    @abstractmethod
    def vector_type(self, array: str) -> str: ...

    @abstractmethod
    def load(self, array: str, lanes: int, at: str, size: str = "") -> str: ...

    @abstractmethod
    def lane(self, array: str, vector: str, lane: int) -> str: ...

    @abstractmethod
    def widened(self, carrier: str, element: str) -> str: ...

    @abstractmethod
    def store(self, array: str, lanes: int, at: str, values: Sequence[str]) -> str: ...


class Glsl(Printer):
    """It reaches a buffer through the accessors that storage.glsl describes."""

    bits_of_float64 = "words_of"
    misjudged = ("add", "subtract")
    not_finite = "unforeseen({})"  # See FLOAT32_INFINITY.

    def function(self, signature: str, body: str) -> str:
        return f"{signature} {{\n{body}}}"

    def parameter(self, parameter: Parameter, is_output: bool) -> str:
        length = f"[{parameter.length}]" if parameter.length else ""
        return f"{'out ' * is_output}{self.type(parameter.dtype)} {parameter.name}{length}"

    def record(self, fields: str) -> str:
        return f"{RECORD}({fields})"

    def vector_type(self, array: str) -> str:
        return f"{array}_Quad"

    def load(self, array: str, lanes: int, at: str, size: str = "") -> str:
        # A GPU waits for each load that is inside a branch, so the index is clamped instead.
        at = f"min({at}, max({size}, 1u) - 1u)" if size else at
        return f"{array}[{at} / 4u]" if lanes else f"{array}_get({at})"

    def lane(self, array: str, vector: str, lane: int) -> str:
        return f"{array}_lane({vector}, {lane}u)"

    def widened(self, carrier: str, element: str) -> str:
        return element

    def store(self, array: str, lanes: int, at: str, values: Sequence[str]) -> str:
        listed = ", ".join(values)
        return (
            f"{array}[{at} / 4u] = {array}_pack({listed})"
            if lanes
            else f"{array}_set({at}, {listed})"
        )


class Cpp(Printer):
    """It reaches a buffer through the functions of storage.cuh."""

    bits_of_float64 = "bits_of"
    misjudged: tuple[str, ...] = ("where",)

    def access(self, routines: Sequence[Routine]) -> str:
        """A kernel's buffers are its parameters, so the routines that use them are in a struct."""
        members = {scalar_name(name): self.type(INDEX) for r in routines for name in r.scalars}
        functions = [*map(self.routine, routines)]
        for routine in routines:
            for array, is_written, _ in routine.accesses:
                members[array.name] = f"{'const ' * (not is_written)}{array.name}_Element*"
            aligned = [f"is_aligned<{n}>({array.name})" for array, _, n in routine.accesses if n]
            test = f"    return {' && '.join(aligned or ['true'])};\n"
            functions.append(self.function(f"bool {routine.name}_is_aligned()", test))
        declared = [f"{kind} {name};" for name, kind in members.items()]
        value = f"#define ACCESS Access{{{', '.join(members)}}}"
        return "\n".join(["struct Access {", *declared, *functions, "};", value])

    def function(self, signature: str, body: str) -> str:
        return f"__device__ inline {signature} {{\n{body}}}"

    def parameter(self, parameter: Parameter, is_output: bool) -> str:
        kind, name = self.type(parameter.dtype), parameter.name
        if not parameter.length:
            return f"{kind} {name}"
        return f"{'const ' * (not is_output)}{kind} (&{name})[{parameter.length}]"

    def record(self, fields: str) -> str:
        return f"{RECORD}{{{fields}}}"

    def vector_type(self, array: str) -> str:
        return "auto"

    def load(self, array: str, lanes: int, at: str, size: str = "") -> str:
        if size:
            return f"load_{f'vector_within<{lanes}>' if lanes else 'within'}({array}, {at}, {size})"
        return f"load_vector<{lanes}>({array} + {at})" if lanes else f"{array}[{at}]"

    def lane(self, array: str, vector: str, lane: int) -> str:
        return f"{vector}.at[{lane}]"

    def widened(self, carrier: str, element: str) -> str:
        return f"{carrier}({element})"

    def store(self, array: str, lanes: int, at: str, values: Sequence[str]) -> str:
        narrowed = ", ".join(f"{array}_Element({value})" for value in values)
        if lanes:
            return f"store_vector<{lanes}>({array} + {at}, {{{{{narrowed}}}}})"
        return f"{array}[{at}] = {narrowed}"


class CppForCpu(Cpp):
    """Its accumulator is always a struct, whose fields cells.h can list."""

    index_carrier = "uint64"
    choice = "op_where({}, {}, {})"
    bits_of_float64 = "as_word"
    misjudged = ()

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields, self.is_bare = fields, False

    def access(self, routines: Sequence[Routine]) -> str:
        """storage.h's `Watcher` has the function for a `watched` step."""
        text = super().access(routines).replace("struct Access {", "struct Access : Watcher {", 1)
        return text.replace("#define ACCESS Access{", "#define ACCESS Access{{hazards}, ", 1)

    def accumulator(self) -> str:
        listed = " ".join(f"EACH(f{k}, {self.type(dtype)})" for k, dtype in enumerate(self.fields))
        return f"{super().accumulator()}\n#define FIELDS(EACH) {listed}"
