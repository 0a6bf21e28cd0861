"""Arithmetic for gradients, in which an output that nobody used contributes nothing.

Such an output has a gradient of zero, and PyTorch's own arithmetic would make a NaN of that
wherever it meets an infinite slope.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from accy.arguments.call import Call
from accy.expressions.derivatives import gradients
from accy.expressions.dtypes import name_of, numpy_dtype
from accy.expressions.text import as_text, from_text
from accy.expressions.tracing import Value, freeze, inline, parameter, parameters
from accy.operations.framework.mapping import Mapping, apply
from accy.torch.bridge import Bridge
from accy.torch.dtypes import TORCHS, in_numpy
from accy.torch.registration import Gradients, Operation, ops, register

Fields = list[Tensor]


def mapped(function: Callable[..., Value | Sequence[Value]], *x: Tensor) -> Fields:
    """A function of traced values, of each element of real tensors that broadcast to the first."""
    results: Fields = ops.apply_text(_text_of(function, dtypes_of(x)), x)
    return results


def dtypes_of(x: Sequence[Tensor]) -> tuple[str, ...]:
    return tuple(name_of(in_numpy(each.dtype)) for each in x)


def floats_among(values: Sequence[Value]) -> list[Value]:
    return [each for each in values if each.dtype.kind == "f"]


@functools.lru_cache(256)
def derivative(expression: str, dtypes: tuple[str, ...]) -> str:
    """From the arguments and the float results' gradients: the float arguments' gradients."""
    inputs = parameters(dtypes)
    results = floats_among(inline(from_text(expression)[0], *inputs))
    given = [parameter(each.type, len(inputs) + k) for k, each in enumerate(results)]
    return as_text(freeze(gradients(results, given, floats_among(inputs))))


@functools.cache
def _text_of(function: Callable[..., Value | Sequence[Value]], dtypes: tuple[str, ...]) -> str:
    results = function(*parameters(dtypes))
    return as_text(freeze([results] if isinstance(results, Value) else results))


@register
@dataclass
class ApplyText(Operation):
    """An expression with float results, of each element. The tensors broadcast to the first."""

    expression: str
    x: Fields

    def run(self, bridge: Bridge) -> Fields:
        (expression,), arrays = from_text(self.expression), [*map(bridge.bits, self.x)]
        mapping = Mapping("derivative", expression, tuple(map(numpy_dtype, expression.dtypes)))
        call, _ = Call.on(arrays[0], bridge.device, None)
        return [*map(bridge.tensor, apply(call, mapping, arrays, arrays[0].shape))]

    def fake(self) -> Fields:
        dtypes = map(numpy_dtype, from_text(self.expression)[0].dtypes)
        return [self.x[0].new_empty(self.x[0].shape, dtype=TORCHS[each]) for each in dtypes]

    def unread(self) -> tuple[str, ...]:
        return ("y",)

    def gradients(self, y: object, g: Fields, wanted: set[str]) -> Gradients:
        found = iter(ops.apply_text(derivative(self.expression, dtypes_of(self.x)), [*self.x, *g]))
        return {"x": [next(found) if each.is_floating_point() else None for each in self.x]}


@register
@dataclass
class Times(Operation):
    """a * b, in which a zero outweighs an infinity or a NaN. It also takes complex numbers."""

    a: Tensor
    b: Tensor

    def run(self, bridge: Bridge) -> Tensor:
        y = (self.a * self.b).contiguous()
        if y.is_cpu and not y.sum().isnan():
            return y
        return y.masked_fill_((self.a == 0) | (self.b == 0), 0)

    def fake(self) -> Tensor:
        return (self.a * self.b).contiguous()

    def unread(self) -> tuple[str, ...]:
        return ("y",)

    def gradients(self, y: object, g: Tensor, wanted: set[str]) -> Gradients:
        others = {"a": self.b, "b": self.a}
        return {name: ops.times(g, others[name].conj()) for name in wanted}
