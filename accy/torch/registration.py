"""Registers an operation with `torch.library`, as `torch.ops.accy.<name>`.

An operation is a dataclass of its arguments. Its methods run it, describe its result without
running it, and give its gradients. These call other registered operations, so that they can be
traced and differentiated in turn.
"""

import re
from dataclasses import dataclass, fields
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from accy.torch.autograd import PLAIN, recorded
from accy.torch.bridge import Bridge

ops = SimpleNamespace()  # Those of `torch.ops.accy`, with no search among overloads on each call.

_LIBRARY = torch.library.Library("accy", "DEF")
_BACKENDS = torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA
# Checking offsets or indices waits for the device, which is forbidden inside a CUDA graph.
_TAGS = [torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe]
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
    has_gradients = kind.gradients is not Operation.gradients

    def run(*given: Any) -> Any:
        return Bridge(_first_tensor(given)).run(kind(*given).run)

    def run_below_autograd(keys: Any, given: tuple[Any, ...]) -> Any:
        keys = keys & torch._C._after_autograd_keyset
        with torch._C._AutoDispatchBelowAutograd():
            if keys.highestPriorityTypeId() in _BACKENDS:  # Nothing is tracing, or wraps a tensor.
                return run(*given)
            return getattr(ops, name).redispatch(keys, *given)

    def run_with_autograd(keys: Any, *given: Any) -> Any:
        if forward_ad._current_level >= 0:  # The tangents would be dropped in silence.
            raise NotImplementedError(
                "accy.torch has no forward-mode gradients; use torch.autograd.functional.jvp"
            )
        if has_gradients and torch.is_grad_enabled() and _needs_gradient(given):
            return recorded(kind(*given), partial(run_below_autograd, keys, given))
        return run_below_autograd(keys, given)

    _LIBRARY.define(f"{name}({arguments}) -> {returns}", tags=_TAGS)
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    _LIBRARY.impl(name, run_with_autograd, "Autograd", with_keyset=True)
    torch.library.register_fake(f"accy::{name}", lambda *given: kind(*given).fake(), lib=_LIBRARY)
    setattr(ops, name, getattr(torch.ops.accy, name).default)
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


def _needs_gradient(given: Any) -> bool:
    for each in given:
        if type(each) in PLAIN:
            continue
        if _needs_gradient(each) if type(each) is list else getattr(each, "requires_grad", False):
            return True
    return False


def _first_tensor(given: tuple[Any, ...]) -> Tensor:
    for each in given:
        if type(each) is list and each:
            each = each[0]
        if type(each) not in PLAIN and isinstance(each, Tensor) and each.dim():
            return each
    return next(each for each in given if isinstance(each, Tensor))
