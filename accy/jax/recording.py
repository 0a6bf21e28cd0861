"""Builds any of accy's operations on JAX's arrays: by itself, or as part of a fused function."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import ShapedArray
from jax.extend.core import set_current_trace, take_current_trace

from accy.arguments.array_like import ArrayLike
from accy.arguments.segments import plain_segments
from accy.jax.deferred import Deferred, Deferring, deferred_in
from accy.jax.trace import computed_as, held_as
from accy.lazy.array import Lazy, mapped_over
from accy.operations.segments.grouping import Segments
from accy.runtime.arrays import HostArray

R = TypeVar("R")

_signature_of = functools.cache(inspect.signature)


class Composite:
    """An argument that holds JAX's arrays, and gives an operation something else in their place."""

    def _within(self, trace: Deferring) -> object:
        raise NotImplementedError


def deferring(build: Callable[[Deferring], R]) -> R:
    """Calls `build` in a trace, and computes its results unless a fused function is running."""
    with take_current_trace() as outer:
        trace = outer if isinstance(outer, Deferring) else Deferring(outer)
    if trace is outer:
        return build(trace)
    trace.graph.front_end = operation_on
    with set_current_trace(trace):
        leaves, structure = jax.tree.flatten(trace.graph.build(build, trace))
    return structure.unflatten(trace.computed(leaves))  # type: ignore[no-any-return]


def operation_on(body: Callable[..., R], args: Sequence[object], named: Mapping[str, object]) -> R:
    """What an operation's body gives, with its arguments and its results in JAX's dtypes."""
    bound = _signature_of(body).bind(*args, **named)
    for name, value in bound.arguments.items():
        is_an_option = bound.signature.parameters[name].annotation is not ArrayLike
        if is_an_option and isinstance(value, Array | np.ndarray):
            bound.arguments[name] = static(value, name).tolist()
    if bound.arguments.get("out") is not None:
        raise TypeError("JAX's arrays never change, so there is no out=; use the result")
    return deferring(lambda trace: _recorded(trace, body, bound))


def static(array: Array, argument: str) -> HostArray:
    try:
        return np.asarray(array)
    except jax.errors.TracerArrayConversionError:
        raise TypeError(
            f"{argument} is traced, and must be static; work it out before the transformed "
            "function, and for a number use jit's static_argnames"
        ) from None


def _recorded(trace: Deferring, body: Callable[..., R], bound: inspect.BoundArguments) -> R:
    graph, given = trace.graph, trace.deferred(bound.arguments)
    floats = [each for each in deferred_in(given) if jnp.issubdtype(each.dtype, jnp.floating)]
    common = jnp.result_type(*floats) if floats else np.dtype(np.float32)
    if (requested := given.get("dtype")) is not None:
        common = held_as(np.dtype(requested))
        given["dtype"] = computed_as(common)

    def passed(value: object) -> object:
        if not isinstance(value, Deferred):
            return value._within(trace) if isinstance(value, Composite) else _on_host(value)
        is_weak = value.weak_type and value.dtype.kind == "f" and requested is None
        lazy = Lazy(graph, value._node)
        return lazy.astype(computed_as(common)) if is_weak else lazy

    def result(made: Lazy) -> Deferred:
        """A float32 result becomes bfloat16 if that was asked for, or is the arguments' dtype."""
        dtype = common if made.dtype == computed_as(common) else held_as(made.dtype)
        return Deferred(trace, made._node, ShapedArray(made.shape, dtype))

    bound.arguments = mapped_over(given, object, passed)
    graph.front_end, graph.operation = None, body.__name__  # The body may call other operations.
    graph.drops_stray_ids = given.get("mode") != "raise"
    try:
        return mapped_over(graph.build(body, *bound.args, **bound.kwargs), Lazy, result)
    finally:
        graph.front_end, graph.operation = operation_on, ""


def _on_host(value: object) -> object:
    """Segments from the rest of accy become constants, wherever they are resident."""
    plain = plain_segments(value)
    return plain.to("cpu") if isinstance(plain, Segments) else value
