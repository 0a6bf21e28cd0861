"""Makes a function of JAX's arrays from each operation."""

import inspect
from collections.abc import Callable
from typing import TypeAlias

from jax import Array

from accy.arguments.tensors import NOT_IN_ACCY_TORCH
from accy.jax.recording import operation_on
from accy.operations.declaration import OPERATIONS, docstring_like, public

Results: TypeAlias = Array | tuple[Array, ...]

_LEFT_OUT = {*NOT_IN_ACCY_TORCH, "arange", "zeros"}  # `jax.numpy` has these.


def _on_jax_arrays(name: str, plain: Callable[..., object]) -> Callable[..., Results]:
    body, parameters = inspect.unwrap(plain), dict(inspect.signature(plain).parameters)
    if "segment_ids" in parameters:  # By default offsets are checked, and stray ids are dropped.
        parameters["mode"] = parameters["mode"].replace(default=None)
    own = [each for each in parameters.values() if each.name not in ("device", "schedule", "out")]
    signature = inspect.Signature(own, return_annotation=Results)

    def function(*args: object, **named: object) -> Results:
        given = signature.bind(*args, **named).arguments
        if given.get("mode") is None:
            given.pop("mode", None)
        unnamed = [given.pop(each.name) for each in own if each.kind is each.POSITIONAL_ONLY]
        return operation_on(body, unnamed, given)

    function.__name__ = function.__qualname__ = name
    function.__module__, vars(function)["__signature__"] = "accy.jax", signature
    difference = "with JAX's arrays, to which gradients flow."
    function.__doc__ = docstring_like(plain, signature.parameters, difference)
    return public(function, f"jax.{name}")


FUNCTIONS = {
    name: _on_jax_arrays(name, each.function)
    for name, each in OPERATIONS.items()
    if name not in _LEFT_OUT
}
