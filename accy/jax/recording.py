"""Builds any of accy's operations on JAX's arrays: by itself, or as part of a fused function."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import set_current_trace, take_current_trace

from accy.arguments.segments import plain_segments
from accy.jax.deferred import Deferred, Deferring, deferred_in
from accy.jax.trace import computed_as, held_as
from accy.lazy.array import Lazy, mapped_over
from accy.operations.segments.grouping import Segments

R = TypeVar("R")


class Composite:
    """An argument that holds JAX's arrays, and gives an operation something else in their place."""

    def _within(self, trace: Deferring) -> object:
        raise NotImplementedError


def deferring(build: Callable[[Deferring], R]) -> R:
    """Inside a fused function the results stay lazy. Anywhere else they are computed."""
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
    return deferring(lambda trace: _recorded(trace, body, args, named))


def _recorded(
    trace: Deferring, body: Callable[..., R], args: Sequence[object], named: Mapping[str, object]
) -> R:
    if named.get("out") is not None:
        raise TypeError("JAX's arrays never change, so there is no out=; use the result")
    graph, call = trace.graph, trace.deferred((args, named))
    floats = [each for each in deferred_in(call) if jnp.issubdtype(each.dtype, jnp.floating)]
    common = jnp.result_type(*floats) if floats else np.dtype(np.float32)
    if (requested := named.get("dtype")) is not None:
        common = held_as(np.dtype(requested))  # type: ignore[call-overload]
        call = call[0], {**call[1], "dtype": computed_as(common)}

    def passed(value: object) -> object:
        if not isinstance(value, Deferred):
            return value._within(trace) if isinstance(value, Composite) else _on_host(value)
        is_weak = value.weak_type and value.dtype.kind == "f" and requested is None
        lazy = Lazy(graph, value._node)
        return lazy.astype(computed_as(common)) if is_weak else lazy

    def result(made: Lazy) -> Deferred:
        """float32 stands for bfloat16, if that is asked for, or is the arguments' float."""
        dtype = common if made.dtype == computed_as(common) else held_as(made.dtype)
        return Deferred(trace, made._node, ShapedArray(made.shape, dtype))

    args, named = mapped_over(call, object, passed)
    graph.front_end, graph.operation = None, body.__name__  # The body may call other operations.
    graph.drops_stray_ids = named.get("mode") != "raise"
    try:
        return mapped_over(graph.build(body, *args, **named), Lazy, result)
    finally:
        graph.front_end, graph.operation = operation_on, ""


def _on_host(value: object) -> object:
    """Segments from the rest of accy become constants, wherever they are resident."""
    plain = plain_segments(value)
    return plain.to("cpu") if isinstance(plain, Segments) else value
