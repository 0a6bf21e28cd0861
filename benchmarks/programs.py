"""Whole jobs on a graph, each written as plain indexing and arithmetic.

A function takes its libraries as `np` and `accy`, so that a peer can run the very same lines.
"""

import types
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import accy

HEADS = 4


def edge_dot(z, source, target):
    return (z[source] * z[target]).sum(-1)


def attention(q, k, v, source, by_target):
    scores = (q[by_target.ids] * k[source]).sum(-1) / q.shape[-1] ** 0.5
    weights = accy.segment_softmax(scores, by_target)
    return accy.segment_sum(weights[..., None] * v[source], by_target)


def edge_maximum(a, b, source, target, by_target):
    return accy.segment_max(np.maximum(a[source] - b[target], 0), by_target)


def shortest_paths(distance, source, length, by_target):
    return np.minimum(distance, accy.segment_min(distance[source] + length, by_target))


def pair_forces(position, source, target, by_target):
    gap = position[source] - position[target]
    squared = (gap * gap).sum(-1) + 0.01
    return accy.segment_sum(gap / (squared * np.sqrt(squared))[:, None], by_target)


def describe(x, y, ids, n):
    by = {"segment_ids": ids, "num_segments": n}
    return accy.segment_mean(x, **by), accy.segment_max(x, **by), accy.segment_sum(x * y, **by)


@dataclass
class Graph:
    """Its edges are random, and sorted by their targets. Each node is the target of some."""

    nodes: int = 2**16
    edges: int = 2**20
    features: int = 64

    def __post_init__(self):
        self._random = random = np.random.default_rng(0)
        self.source = random.integers(self.nodes, size=self.edges, dtype="int32")
        extra = random.integers(self.nodes, size=self.edges - self.nodes)
        self.target = np.sort(np.append(np.arange(self.nodes), extra)).astype("int32")

    @cached_property
    def by_target(self):
        return accy.segments(self.target.searchsorted(np.arange(self.nodes + 1)))

    def values(self, *shape):
        return self._random.standard_normal(shape, "float32")


@dataclass(frozen=True)
class Program:
    function: Callable
    arguments: Callable  # From a Graph.

    def using(self, np, accy):
        """The function, with other libraries under those names."""
        return types.FunctionType(self.function.__code__, globals() | {"np": np, "accy": accy})

    def answer(self, *arguments):
        """By NumPy alone, in float64."""
        wide = (a.astype(float) if getattr(a, "dtype", "") == "float32" else a for a in arguments)
        return self.using(np, ByReduceat)(*wide)


class ByReduceat:
    """The segment operations in plain NumPy, for segments that are in order and not empty."""

    def segment_sum(x, groups):
        return np.add.reduceat(x, groups.offsets[:-1])

    def segment_min(x, groups):
        return np.minimum.reduceat(x, groups.offsets[:-1])

    def segment_max(x, groups):
        return np.maximum.reduceat(x, groups.offsets[:-1])

    def segment_softmax(x, groups):
        powers = np.exp(x - ByReduceat.segment_max(x, groups)[groups.ids])
        return powers / ByReduceat.segment_sum(powers, groups)[groups.ids]


def resident(arguments, device):
    def placed(each):
        if isinstance(each, accy.Segments):
            return accy.segments(accy.asarray(each.offsets, device))
        return accy.asarray(each, device) if isinstance(each, np.ndarray) else each

    return [*map(placed, arguments)]


def _by_heads(g):
    return g.values(g.nodes, HEADS, g.features // HEADS)


PROGRAMS = {
    "a dot product for each edge": Program(
        edge_dot, lambda g: [g.values(g.nodes, g.features), g.source, g.target]
    ),
    "attention": Program(
        attention, lambda g: [_by_heads(g), _by_heads(g), _by_heads(g), g.source, g.by_target]
    ),
    "a maximum over edges": Program(
        edge_maximum, lambda g: [*g.values(2, g.nodes, g.features), g.source, g.target, g.by_target]
    ),
    "a step of shortest paths": Program(
        shortest_paths, lambda g: [g.values(g.nodes), g.source, abs(g.values(g.edges)), g.by_target]
    ),
    "forces between pairs": Program(
        pair_forces, lambda g: [g.values(g.nodes, 3), g.source, g.target, g.by_target]
    ),
}
WITH_FEATURES = [*PROGRAMS][:3]
