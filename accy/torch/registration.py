"""Registers an operation with `torch.library`, as `torch.ops.accy.<name>`.

An operation is a dataclass of its arguments. Its methods run it, describe its result without
running it, and give its gradients. These call other registered operations, so that they can be
traced and differentiated in turn.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from accy.torch.bridge import Bridge

ops = torch.ops.accy

_LIBRARY = torch.library.Library("accy", "DEF")
_IN_A_SCHEMA = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    list[Tensor]: "Tensor[]",
    tuple[Tensor, Tensor]: "(Tensor, Tensor)",
    int: "SymInt",
    int | None: "SymInt?",
    list[int]: "SymInt[]",
    bool: "bool",
    bool | None: "bool?",
    float: "float",
    complex | None: "Scalar?",
    str: "str",
    torch.dtype | None: "ScalarType?",
}

Gradients = dict[str, Any]  # By the name of the argument.


class Like(NamedTuple):
    """What is kept of a tensor whose values the gradients do not need."""

    shape: torch.Size
    dtype: torch.dtype


@dataclass
class Operation:
    def run(self, bridge: Bridge) -> Any:
        raise NotImplementedError

    def fake(self) -> Any:
        raise NotImplementedError

    def gradients(self, y: Any, g: Any, wanted: set[str]) -> Gradients:
        """From the result and its gradient. They may be wider than the arguments, or complex."""
        raise NotImplementedError

    def unread(self) -> tuple[str, ...]:
        """The arguments whose values `gradients` does not read, and "y" if it is so too."""
        return ()


Kind = TypeVar("Kind", bound=type[Operation])


def register(kind: Kind) -> Kind:
    """The first tensor among the arguments that has axes decides the device."""
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower()
    arguments = ", ".join(f"{_IN_A_SCHEMA[each.type]} {each.name}" for each in fields(kind))
    returns = _IN_A_SCHEMA[kind.run.__annotations__["return"]]

    def run(*given: Any) -> Any:
        if forward_ad._current_level >= 0:  # PyTorch would drop the tangents in silence.
            raise NotImplementedError(
                "accy.torch has no forward-mode gradients; use torch.autograd.functional.jvp"
            )
        return Bridge(_first_tensor(given)).run(kind(*given).run)

    _LIBRARY.define(f"{name}({arguments}) -> {returns}", tags=torch.Tag.pt2_compliant_tag)
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"accy::{name}", lambda *given: kind(*given).fake(), lib=_LIBRARY)
    if kind.gradients is not Operation.gradients:
        tape = _Tape(kind)
        torch.library.register_autograd(
            f"accy::{name}", tape.backward, setup_context=tape.save, lib=_LIBRARY
        )
    return kind


def unknown_size(function: str, way_out: str) -> Any:
    """For `fake`: a size that depends on the data."""
    try:
        return torch.library.get_ctx().new_dynamic_size()
    except RuntimeError as error:
        if type(error) is not RuntimeError:  # The compiler's own, at which it splits the graph.
            raise
        raise ValueError(
            f"accy.torch.{function}: the result's size depends on values, which a meta tensor "
            f"lacks; {way_out}"
        ) from None


def _first_tensor(given: tuple[Any, ...]) -> Tensor:
    for each in given:
        if type(each) is list and each:
            each = each[0]
        if isinstance(each, Tensor) and each.dim():
            return each
    return next(each for each in given if isinstance(each, Tensor))


class _Saved(NamedTuple):
    position: int


class _Tape:
    """Saves an operation for the backward pass, and gives its gradients as autograd wants them."""

    def __init__(self, kind: type[Operation]) -> None:
        self._kind, self._names = kind, [each.name for each in fields(kind)]

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        unread, saved = self._kind(*inputs).unread(), list[Tensor]()

        def keep(tensor: Tensor) -> _Saved:
            saved.append(tensor)
            return _Saved(len(saved) - 1)

        ctx.values = [
            _each(Tensor, _like if name in unread else keep, value)
            for name, value in zip([*self._names, "y"], [*inputs, output], strict=True)
        ]
        ctx.save_for_backward(*saved)

    def backward(self, ctx: Any, g: Any) -> tuple[Any, ...]:
        saved = ctx.saved_tensors
        *inputs, y = (_each(_Saved, lambda each: saved[each.position], v) for v in ctx.values)
        needs = dict(zip(self._names, ctx.needs_input_grad, strict=True))
        wanted = {name for name, n in needs.items() if (any(n) if type(n) is list else n)}
        found = self._kind(*inputs).gradients(y, g, wanted)
        return tuple(
            _conformed(found.get(name), argument, needs[name])
            for name, argument in zip(self._names, inputs, strict=True)
        )


def _each(kind: type, function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is list:
        return [_each(kind, function, each) for each in value]
    return function(value) if isinstance(value, kind) else value


def _like(tensor: Tensor) -> Like:
    return Like(tensor.shape, tensor.dtype)


def _conformed(gradient: Any, argument: Any, is_needed: Any) -> Any:
    if type(is_needed) is list:
        return [*map(_conformed, gradient or [None] * len(argument), argument, is_needed)]
    if gradient is None or not is_needed:
        return None
    if gradient.is_complex() and not argument.dtype.is_complex:
        gradient = gradient.real
    if gradient.dim() != len(argument.shape) or gradient.shape != argument.shape:
        gradient = ops.sum_to(gradient, argument.shape)  # The argument was broadcast.
    return gradient.to(argument.dtype)
