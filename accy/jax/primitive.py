"""The one JAX primitive, which runs any graph, with its rules for each of JAX's transformations.

Every rule binds the primitive again on a derived graph, so the transformations compose.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import ShapedArray
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from accy.cpu.probe import CPU
from accy.jax import bridge
from accy.jax.graphs import Graph, Transposed, batch_of, gradient_of, is_inexact, transposed
from accy.jax.platforms import check_runs_on
from accy.program.nodes import Input
from accy.runtime.arrays import HostArray
from accy.runtime.launching import Layout

Step = Graph | Transposed

_ALIGNMENT = 64  # JAX takes over a NumPy array that is aligned so, and copies any other.

_run = Primitive("accy")
_run.multiple_results = True


def apply(step: Step, arrays: Mapping[Input, Array]) -> list[Array]:
    """The step's results. It takes from the arrays only those that it reads."""
    return [*_run.bind(*(arrays[each] for each in step.inputs), step=step)]


def _by_input(inputs: Sequence[Input], arrays: Sequence[Array]) -> dict[Input, Array]:
    return dict(zip(inputs, arrays, strict=True))


def _shapes(*_: ShapedArray, step: Step) -> list[ShapedArray]:
    return [ShapedArray(*each) for each in step.layouts]


def _eagerly(*operands: Array, step: Step) -> list[Array]:
    """Runs a step outside `jit`. On the CPU it skips XLA, which is slow and wraps errors."""
    graph, arrays = step.built, _by_input(step.inputs, operands)
    placed = (each for each in operands if isinstance(each, Array) and each.committed)
    device, *others = {e for each in placed for e in each.devices()} or [None]
    if graph.platform != "cpu" or others or (device and device.platform != "cpu"):
        return [*_compiled(*operands, step=step)]
    outs = [*map(_aligned_empty, graph.layouts)]
    bridge.run(graph, CPU, outs, [np.asarray(arrays[each]) for each in graph.inputs])
    return [jax.device_put(each, device) for each in outs]


def _aligned_empty(layout: Layout) -> HostArray:
    memory = np.empty(math.prod(layout.shape) * layout.dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(*layout, memory, -memory.ctypes.data % _ALIGNMENT)


def _as_a_callback(*operands: Array, step: Step) -> list[Array]:
    graph, arrays = step.built, _by_input(step.inputs, operands)
    callback = partial(bridge.CALLBACKS[graph.platform], graph)
    return [*buffer_callback(callback, _shapes(step=step))([arrays[e] for e in graph.inputs])]


def _lowered(context: mlir.LoweringRuleContext, *operands: mlir.ir.Value, step: Step) -> object:
    check_runs_on(step.built.platform, [*context.module_context.platforms])
    return mlir.lower_fun(_as_a_callback)(context, *operands, step=step)


def _with_tangents(
    operands: Sequence[Array], tangents: Sequence[Array | ad.Zero], step: Step
) -> tuple[list[Array], list[Array | ad.Zero]]:
    if any(jax.typeof(each).manual_axis_type.varying for each in operands):
        raise NotImplementedError(
            "accy.jax: a derivative inside shard_map does not track the axes that it varies along; "
            "pass check_vma=False to shard_map"
        )
    graph, arrays = step.built, _by_input(step.inputs, operands)
    results, given = apply(graph, arrays), _by_input(step.inputs, tangents)
    wanted = tuple(e for e in graph.inputs if is_inexact(e) and type(given[e]) is not ad.Zero)
    found = [ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results]
    if wanted and (inexact := [k for k, each in enumerate(graph.results) if is_inexact(each)]):
        gradient = gradient_of(graph, wanted)
        forward = transposed(gradient.graph, gradient.cotangents)
        arrays |= _by_input(gradient.saved, results)
        arrays |= _by_input(forward.given, [given[each] for each in wanted])
        for k, tangent in zip(inexact, apply(forward, arrays), strict=True):
            found[k] = tangent
    return results, found


def _transpose(
    cotangents: Sequence[Array | ad.Zero], *operands: Array | ad.UndefinedPrimal, step: Step
) -> list[Array | None]:
    """The transpose rule. JAX's complex cotangents are the conjugates of accy's."""
    arrays = _by_input(step.inputs, operands)
    linear = tuple(each for each in step.inputs if ad.is_undefined_primal(arrays[each]))
    given = [_conjugate(each, own) for each, own in zip(cotangents, step.layouts, strict=True)]
    if isinstance(step, Transposed) and {*linear} <= {*step.given}:
        found = _by_input(step.given, apply(step.graph, arrays | _by_input(step.linear, given)))
    else:
        back = transposed(step.built, linear)
        if not (back.graph.is_derivative or {*linear}.isdisjoint(back.derivative.inputs)):
            raise NotImplementedError(
                f"accy.jax: {step.built} is not linear, so it has no transpose; use jax.vjp"
            )
        found = _by_input(linear, apply(back, arrays | _by_input(back.given, given)))
    return [_conjugate(found[e], e.layout) if e in linear else None for e in step.inputs]


def _conjugate(cotangent: Array | ad.Zero, layout: Layout) -> Array:
    if type(cotangent) is ad.Zero:
        return jnp.zeros(*layout)
    return jnp.conj(cotangent) if layout.dtype.kind == "c" else cotangent


def _with_a_batch(
    operands: Sequence[Array], axes: Sequence[int | None], step: Step
) -> tuple[list[Array], list[int | None]]:
    graph, arrays = step.built, _by_input(step.inputs, operands)
    mapped = {
        each: jnp.moveaxis(arrays[each], axis, 0)
        for each, axis in zip(step.inputs, axes, strict=True)
        if axis is not None and each in graph.inputs
    }
    if not mapped:
        return apply(graph, arrays), [None] * len(graph.results)
    batches = [*mapped.values()]
    if batch := batch_of(graph, (*mapped,), len(batches[0])):
        results = apply(batch.graph, arrays | _by_input(batch.inputs, batches))
        return results, [0 if each else None for each in batch.has_axis]
    results = jax.lax.map(lambda own: apply(graph, arrays | _by_input([*mapped], own)), batches)
    return results, [0] * len(results)


_compiled = jax.jit(_run.bind, static_argnames="step")
_run.def_impl(_eagerly)
_run.def_abstract_eval(_shapes)
mlir.register_lowering(_run, _lowered)
ad.primitive_jvps[_run] = _with_tangents
ad.primitive_transposes[_run] = _transpose
batching.primitive_batchers[_run] = _with_a_batch
