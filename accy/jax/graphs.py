"""Programs as hashable values that a jaxpr can hold, with their gradients and their batches."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from accy.program import building
from accy.program.batching import batched, batched_checks
from accy.program.checks import Check, NotNegative
from accy.program.derivatives import overlaps
from accy.program.gradients import gradients
from accy.program.nodes import Input, Node, in_order
from accy.program.rewriting import rewritten
from accy.program.steps import Numbers
from accy.runtime.launching import Layout

_NO_OVERLAP = NotNegative(
    "accy.jax: offsets that decrease have no derivative; list each segment's rows in indices=, "
    "with offsets that rise"
)


@dataclass(frozen=True)
class Graph:
    results: tuple[Node, ...]
    checks: tuple[Check, ...]
    numbers: Numbers
    platform: str  # An operation may build other nodes for a GPU than for the CPU.
    is_derivative: bool = False  # A derivative is linear in its cotangents, though it tests them.

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        """The inputs that the graph reads, in the order of the primitive's operands."""
        nodes = in_order([*self.results, *(each.node for each in self.checks)])
        return (*sorted((e for e in nodes if type(e) is Input), key=lambda each: each.slot),)

    @property
    def layouts(self) -> list[Layout]:
        return [each.layout for each in self.results]

    @property
    def built(self) -> "Graph":
        return self

    def new_inputs(self, layouts: list[Layout], *others: Input) -> tuple[Input, ...]:
        """Makes inputs whose slots come after those of the graph's own inputs and of `others`."""
        first = max((each.slot + 1 for each in (*self.inputs, *others)), default=0)
        on_host = self.platform == "cpu"
        return (*(building.input_at(k, *each, on_host) for k, each in enumerate(layouts, first)),)

    def __repr__(self) -> str:
        labels = (getattr(each, "label", None) for each in in_order(self.results))
        return "+".join(dict.fromkeys(each.operation for each in labels if each)) or "map"


@dataclass(frozen=True)
class Transposed:
    """The transpose of a graph that is linear in some of its inputs.

    A forward derivative is the transpose of a gradient. JAX differentiates backwards by transposing
    that again, which gives the gradient itself. So this is built only if it is run.
    """

    graph: Graph
    linear: tuple[Input, ...]  # There is a result for each of these.

    @cached_property
    def given(self) -> tuple[Input, ...]:
        """The inputs that it is linear in, one for each of the graph's results."""
        return self.graph.new_inputs(self.graph.layouts, *self.linear)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return *(each for each in self.graph.inputs if each not in self.linear), *self.given

    @property
    def layouts(self) -> list[Layout]:
        return [each.layout for each in self.linear]

    @cached_property
    def derivative(self) -> Graph:
        """The graph's gradient, which may still read the linear inputs to skip their zeros."""
        found = gradients(self.graph.results, self.given, self.linear)
        return replace(self.graph, results=(*found,))

    @cached_property
    def built(self) -> Graph:
        one = building.literal(1, building.INT64)
        ones: dict[Node, Node] = {
            each: building.copy(building.converted(one, each.dtype), each.shape)
            for each in self.linear
        }
        return replace(self.graph, results=(*rewritten(self.derivative.results, ones.get),))


transposed = lru_cache(512)(Transposed)


class Gradient(NamedTuple):
    graph: Graph
    saved: tuple[Input, ...]  # These stand for the results, which need not be computed again.
    cotangents: tuple[Input, ...]  # There is one for each result that is not an integer.


@lru_cache(512)
def gradient_of(graph: Graph, wanted: tuple[Input, ...]) -> Gradient:
    inexact = [each for each in graph.results if is_inexact(each)]
    saved = graph.new_inputs(graph.layouts)
    cotangents = graph.new_inputs([each.layout for each in inexact], *saved)
    stand_ins: dict[Node, Node] = dict(zip(graph.results, saved, strict=True))
    found = rewritten(gradients(inexact, cotangents, wanted), stand_ins.get)
    decreases = filter(None, map(overlaps.decreases, in_order(inexact)))
    # The forward pass's checks are done again, as `jit` drops that pass if its results go unused.
    checks = *graph.checks, *(Check(_minus_one_if(each), _NO_OVERLAP, "") for each in decreases)
    backwards = replace(graph, results=(*found,), checks=checks, is_derivative=True)
    return Gradient(backwards, saved, cotangents)


class Batch(NamedTuple):
    graph: Graph
    inputs: tuple[Input, ...]  # These take the place of the mapped ones.
    has_axis: list[bool]  # A result that is the same for every example has no axis for them.


@lru_cache(512)
def batch_of(graph: Graph, mapped: tuple[Input, ...], size: int) -> Batch | None:
    """The graph for a batch, or None if none serves, as when each has Segments of its own."""
    inputs = graph.new_inputs([Layout((size, *each.shape), each.dtype) for each in mapped])
    batches: dict[Node, Node] = dict(zip(mapped, inputs, strict=True))

    def varies(node: Node) -> bool:
        return not batches.keys().isdisjoint(in_order([node]))

    if not size:
        return None
    varying = [*filter(varies, graph.results)]
    try:
        made = dict(zip(varying, batched(varying, batches), strict=True))
        checks = (*(own for each in graph.checks for own in batched_checks(each, batches)),)
    except NotImplementedError:
        return None
    results = (*(made.get(each, each) for each in graph.results),)
    has_axis = [each in made for each in graph.results]
    return Batch(replace(graph, results=results, checks=checks), inputs, has_axis)


def is_inexact(node: Node) -> bool:
    return node.dtype.kind in "fc"


def _minus_one_if(condition: Node) -> Node:
    return building.elementwise(np.negative, building.astype(condition, building.INT64))
