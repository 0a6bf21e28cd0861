"""Graph layers in accy.jax, forward and backward, beside the same in jitted jax.ops."""

from functools import partial

import numpy as np
import pytest

import accy
from benchmarks.selection import Values

jax = pytest.importorskip("jax")

FEATURES, HEADS, DEGREE = 64, 8, 16


def edges(device):
    none = device.kind != "cpu"
    return Values([] if none else [200_000], smoke=[] if none else [1000])


def random_graph(count, *shapes):
    """Its sources, its targets in no order, and an array of floats for each shape."""
    random = np.random.default_rng(0)
    ends = random.integers(count // DEGREE, size=(2, count), dtype=np.int32)
    return jax.device_put([*ends, *(random.standard_normal(each, np.float32) for each in shapes)])


def compare(bench, layer, count, forwards, inputs):
    """Each forward comes with its graph. That is an argument, so that XLA folds no constants."""

    @partial(jax.jit, static_argnums=0)
    def step(forward, inputs, graph):
        y, backwards = jax.vjp(lambda *inputs: forward(*inputs, *graph), *inputs)
        return y, *backwards(y)

    def waited_for(forward, *graph):
        return jax.block_until_ready(step(forward, inputs, graph))

    calls = {name: partial(waited_for, *each) for name, each in forwards.items()}
    ours, *others = (call() for call in calls.values())
    for theirs in others:
        for mine, its in zip(ours, theirs, strict=True):
            assert np.linalg.norm(mine - its) < 1e-4 * np.linalg.norm(its)
    table = "graph layers in JAX, forward and backward"
    bench.measure(table, layer, calls, elements=count, dtype="edges")


@pytest.mark.sweep(count=edges, given=["ids", "Segments"], weights=["fixed", "learned"])
def test_graph_convolution(bench, device, count, given, weights):
    nodes = count // DEGREE
    sources, targets, x, w = random_graph(count, (nodes, FEATURES), (count, 1))

    @accy.jax.fuse
    def ours(x, w, sources, by):
        named = {"segment_ids": by, "num_segments": nodes} if given == "ids" else {"offsets": by}
        return accy.segment_sum(w * x[sources], **named)

    def plain(x, w, sources, targets):
        return jax.ops.segment_sum(w * x[sources], targets, nodes)

    by = targets if given == "ids" else accy.jax.segments(segment_ids=targets, num_segments=nodes)
    inputs, fixed = ([x, w], []) if weights == "learned" else ([x], [w])
    forwards = {"accy": (ours, *fixed, sources, by), "jax.ops": (plain, *fixed, sources, targets)}
    compare(bench, f"GCN by {given}, {weights} weights", count, forwards, inputs)


@pytest.mark.sweep(count=edges)
def test_graph_attention(bench, device, count):
    nodes = count // DEGREE
    sources, targets, *inputs = random_graph(count, *[(nodes, HEADS, FEATURES // HEADS)] * 3)

    @accy.jax.fuse
    def ours(q, k, v, sources, groups):
        weights = accy.segment_softmax((q[groups.ids] * k[sources]).sum(-1), groups)
        return accy.segment_sum(weights[..., None] * v[sources], groups)

    def plain(q, k, v, sources, targets):
        scores = (q[targets] * k[sources]).sum(-1)
        peaks = jax.ops.segment_max(jax.lax.stop_gradient(scores), targets, nodes)
        powers = jax.numpy.exp(scores - peaks[targets])
        weights = powers / jax.ops.segment_sum(powers, targets, nodes)[targets]
        return jax.ops.segment_sum(weights[..., None] * v[sources], targets, nodes)

    groups = accy.jax.segments(segment_ids=targets, num_segments=nodes)
    forwards = {"accy": (ours, sources, groups), "jax.ops": (plain, sources, targets)}
    compare(bench, "attention", count, forwards, inputs)
