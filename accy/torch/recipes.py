"""Builds the program that a recipe describes.

PyTorch's graphs can hold only tensors, numbers and strings. So a call is written as a string, its
**recipe**, which comes with a list of tensors, one of integers and one of other numbers. In the
recipe, the words `tensor`, `integer` and `number` each take the next item of their list. `length`
takes the next tensor's length, as `torch.jit.trace` would freeze an integer. A recipe is parsed,
and never evaluated.

    segment_sum(x=tensor, segment_ids=tensor, num_segments=integer, mode='drop')
    batched(RECIPE, mapped=(0,))
    gradient(RECIPE, inputs=2, wanted=(0,), kept=(1, 3))

`batched` gives the tensors at the positions `mapped` a leading axis. `gradient` gives the
cotangents of the tensors that are `wanted`. Its own tensors are the inner recipe's `inputs`, then
its results, and then the cotangents of those that are not integers. Of the inputs and results, only
those at the positions `kept` have been saved.
"""

import ast
import functools
from collections.abc import Callable, Sequence

import torch

from accy.operations.declaration import public
from accy.program.batching import batched, batched_check
from accy.program.derivatives import overlaps
from accy.program.gradients import gradients
from accy.program.nodes import Node, Reduce, in_order
from accy.program.rewriting import rewritten
from accy.runtime.launching import Layout
from accy.torch.binding import Arguments, Pending
from accy.torch.dtypes import Typed, is_inexact
from accy.torch.trace import TensorTrace

DECREASING = (
    "accy.torch: offsets that decrease have a gradient only in a reduction on the CPU; list each "
    "segment's rows in indices=, with offsets that rise"
)


def built(
    recipe: str, trace: TensorTrace, integers: Sequence[int], numbers: Sequence[complex]
) -> list[Typed]:
    pending = {"integer": iter(integers), "number": iter(numbers)}
    return _results(_parsed(recipe), trace, trace.tensors, pending)


@functools.lru_cache(1024)
def _parsed(recipe: str) -> ast.expr:
    return ast.parse(recipe, mode="eval").body


def _results(
    recipe: ast.expr, trace: TensorTrace, tensors: Sequence[Typed], pending: Pending
) -> list[Typed]:
    assert isinstance(recipe, ast.Call)
    if (name := ast.unparse(recipe.func)) not in _TRANSFORMS:
        arguments = Arguments(trace, tensors, pending, recipe.keywords)
        return public(arguments.passed_to, f"torch.{name}")(name)
    options = {str(each.arg): ast.literal_eval(each.value) for each in recipe.keywords}
    inner = functools.partial(_results, recipe.args[0], trace, pending=pending)
    return _TRANSFORMS[name](inner, trace, tensors, **options)


def _gradient(
    inner: Callable[[Sequence[Typed]], list[Typed]],
    trace: TensorTrace,
    tensors: Sequence[Typed],
    inputs: int,
    wanted: Sequence[int],
    kept: Sequence[int] | None = None,
) -> list[Typed]:
    results, trace.checks = inner(tensors[:inputs]), ()  # The forward pass has done the checks.
    nodes = rewritten([e.node for e in results], lambda _, node: _without_overlaps(trace, node))
    inexact = [node for node, each in zip(nodes, results, strict=True) if is_inexact(each.dtype)]
    given, end = [each.node for each in tensors], inputs + len(results)
    found = gradients(inexact, given[end:], [given[k] for k in wanted])
    lost = set() if kept is None else {given[k] for k in range(end) if k not in kept}
    # A saved result need not be computed again, unless it has been rounded.
    saved = {
        node: own.node
        for node, own in zip(nodes, tensors[inputs:end], strict=True)
        if own.dtype != torch.bfloat16 and node not in given and own.node not in lost
    }
    found = rewritten(found, saved.get)
    assert lost.isdisjoint(in_order(found)), "a gradient reads a tensor that was not saved"
    return [Typed(node, tensors[k].dtype) for node, k in zip(found, wanted, strict=True)]


def _without_overlaps(trace: TensorTrace, node: Node) -> Node:
    if (decreases := overlaps.decreases(node)) is None:
        return node
    if not trace.reads_freely:
        trace.overlaps.append(decreases)
    elif trace.peek(decreases):
        if type(node) is not Reduce:
            raise RuntimeError(DECREASING)
        return overlaps.on_copies(node, trace.peek(overlaps.count_of_copies(node)).item())
    return node


def _batched(
    inner: Callable[[Sequence[Typed]], list[Typed]],
    trace: TensorTrace,
    tensors: Sequence[Typed],
    mapped: Sequence[int],
) -> list[Typed]:
    examples, batches = [*tensors], dict[Node, Node]()
    for k in mapped:
        node, dtype = tensors[k]
        examples[k] = Typed(trace.blank(Layout(node.shape[1:], node.dtype), trace.device), dtype)
        batches[examples[k].node] = node
    results = inner(examples)
    nodes = batched([each.node for each in results], batches)
    trace.checks = tuple(batched_check(each, batches) for each in trace.checks)
    return [Typed(node, each.dtype) for node, each in zip(nodes, results, strict=True)]


_TRANSFORMS: dict[str, Callable[..., list[Typed]]] = {"gradient": _gradient, "batched": _batched}
