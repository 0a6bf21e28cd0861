"""Elementwise nodes from functions of values that have several results, and their derivatives."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from accy.expressions.derivatives import gradients
from accy.expressions.dtypes import Dtype, name_of, part_of
from accy.expressions.expression import Expression, Step
from accy.expressions.powers import plainly
from accy.expressions.tracing import (
    PYTHON_NUMBERS,
    Value,
    cast,
    constant,
    freeze,
    inline,
    parameter,
    parameters,
    thaw,
)
from accy.expressions.translation import Function, Translator, Weak
from accy.program import building
from accy.program.nodes import Elementwise, Node, Number

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

Cotangents = list[tuple[Node, Node]]  # Nodes, each with one term of its cotangent.


@dataclass(frozen=True)
class _Formula:
    expression: Expression

    def __call__(self, *values: Value) -> Value:
        return inline(self.expression, *values)[0]


@dataclass(frozen=True)
class Inlined:
    """An expression, as a function for `mapped`."""

    expression: Expression

    def __call__(self, *values: Value) -> list[Value]:
        return inline(self.expression, *values)


def mapped(function: Callable[..., Sequence[Value]], *nodes: Node) -> list[Node]:
    """A node for each result. It has only the operands that it reads, so no other need be kept."""
    made = []
    for formula, read in _formulas(function, tuple(name_of(each.dtype) for each in nodes)):
        operands = [nodes[k] for k in read]
        made.append(building.elementwise(formula, *operands) if formula else operands[0])
    return made


@functools.lru_cache(1024)
def _formulas(
    function: Callable[..., Sequence[Value]], dtypes: tuple[str, ...]
) -> list[tuple[_Formula | None, list[int]]]:
    """Each with the positions of its operands. None stands for an operand as it is."""
    formulas = []
    for result in function(*parameters(dtypes)):
        read = sorted((whole := freeze([result])).details("parameter"))
        renumbered = [parameter(each, sum(r < k for r in read)) for k, each in enumerate(dtypes)]
        formula = _Formula(freeze(inline(whole, *renumbered)))
        formulas.append((None if result.op == "parameter" else formula, read))
    return formulas


def working_dtype(*nodes: Node, least: Dtype = FLOAT32) -> Dtype:
    """What a derivative is worked out in. It is rounded only once it reaches an input."""
    floats = (part_of(each.dtype) for each in nodes if each.dtype.kind in "fc")
    return np.result_type(least, *floats)


def in_dtype(dtype: Dtype, nodes: Sequence[Node]) -> list[Node]:
    return [building.astype(each, dtype) for each in nodes]


def widened(expression: Expression, dtype: str) -> Expression:
    """With each narrower float in this dtype, its parameters included."""

    def widen(step: Step, operands: list[Value]) -> Value:
        if not _is_narrower(step.dtype, dtype):
            return thaw(step, operands)
        if step.op == "constant":
            return constant(np.frombuffer(step.detail, step.dtype)[0], dtype)
        if step.op == "astype":
            return cast(operands[0], dtype)
        return thaw(step._replace(dtype=dtype), operands)

    return freeze(expression.interpret(widen))


def _is_narrower(own: str, other: str) -> bool:
    return own.startswith("float") and np.dtype(own).itemsize < np.dtype(other).itemsize


def of_elementwise(node: Elementwise, g: Node) -> Cotangents:
    """Of real numbers. Each cotangent still has to be summed along its operand's broadcast."""
    weak = tuple(_python_type(each) for each in node.operands)
    typed = (each for each, kind in zip(node.operands, weak, strict=True) if not kind)
    g = building.astype(g, working_dtype(g, node, *typed))
    slopes = mapped(_Backwards(node.function, weak), g, *node.operands)
    return [
        (each, own)
        for each, own in zip(node.operands, slopes, strict=True)
        if own.operands or own is g
    ]


def _python_type(node: Node) -> type | None:
    return node.kind if type(node) is Number and node.kind in PYTHON_NUMBERS else None


@dataclass(frozen=True)
class _Backwards:
    """From the cotangent of a function's result, and its operands: their cotangents."""

    function: Function
    weak: tuple[type | None, ...]  # The type of each operand that is a Python number.

    def __call__(self, g: Value, *operands: Value) -> list[Value]:
        own = parameters(each.type for each in operands)
        given = [Weak(k, kind) if kind else own[k] for k, kind in enumerate(self.weak)]
        translator = Translator(lambda use: cast(own[use.slot], use.dtype), plainly)
        expression = freeze([translator.step(self.function, given, is_single=False)])
        wide = [
            cast(each, g.type) if _is_narrower(each.type, g.type) else each for each in operands
        ]
        return gradients(inline(widened(expression, g.type), *wide), [g], wide)
