"""Runs a graph on XLA's own buffers, with no copy: by NumPy on the CPU, and by CuPy on CUDA."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from types import SimpleNamespace

import numpy as np
from jax.experimental.buffer_callback import Buffer, ExecutionContext

from accy.cpu.probe import CPU
from accy.jax.graphs import Graph
from accy.model.device import Device
from accy.program.compiling import Caller, compiled
from accy.program.program import Out, Request
from accy.program.rewriting import without_surrogates
from accy.runtime.arrays import Array
from accy.runtime.devices import find

Callback = Callable[[Graph, ExecutionContext, Sequence[Buffer], Sequence[Buffer]], None]

_CALLER = Caller("jax", ())  # As in a fused function, a number is a constant until it changes.


def run(graph: Graph, device: Device, outs: Sequence[Array], operands: Sequence[Array]) -> None:
    request = _request_for(graph, device)
    slots = [each.slot for each in graph.inputs] + [each.slot for each in request.outs]
    arrays = dict(zip(slots, [*operands, *outs], strict=True))
    inputs = [arrays.get(slot, outs[0]) for slot in range(slots[-1] + 1)]  # The gaps go unread.
    compiled(request, graph.numbers, False, _CALLER).run(inputs, graph.numbers)


@lru_cache(512)
def _request_for(graph: Graph, device: Device) -> Request:
    nodes = without_surrogates([*graph.results, *(each.node for each in graph.checks)])
    results, checked = nodes[: len(graph.results)], nodes[len(graph.results) :]
    checks = (each._replace(node=own) for each, own in zip(graph.checks, checked, strict=True))
    outs = (Out(each.slot, each.layout, each.on_host) for each in graph.new_inputs(graph.layouts))
    return Request((*results,), device, device == CPU, (*checks,), (*outs,))


def on_cpu(
    graph: Graph, context: ExecutionContext, outs: Sequence[Buffer], operands: Sequence[Buffer]
) -> None:
    run(graph, CPU, [*map(np.asarray, outs)], [*map(np.asarray, operands)])


def on_cuda(
    graph: Graph, context: ExecutionContext, outs: Sequence[Buffer], operands: Sequence[Buffer]
) -> None:
    """The kernels join XLA's stream, so neither side waits for the other."""
    import cupy

    _, index = outs[0].__dlpack_device__()
    stream = SimpleNamespace(__cuda_stream__=lambda: (0, context.stream))
    with cupy.cuda.Device(index), cupy.cuda.Stream.from_external(stream):
        arrays = ([*map(cupy.from_dlpack, each)] for each in (outs, operands))
        run(graph, find("cuda", index), *arrays)


CALLBACKS: dict[str, Callback] = {"cpu": on_cpu, "cuda": on_cuda}
