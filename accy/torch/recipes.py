"""Builds the program that a recipe describes.

PyTorch's graphs can hold only tensors, numbers and strings. So a call is written as a string, its
**recipe**, which comes with a list of tensors, one of integers and one of other numbers. In the
recipe, the words `tensor`, `integer` and `number` each take the next item of their list. `length`
takes the next tensor's length, as `torch.jit.trace` would freeze an integer. A recipe is parsed,
and never evaluated.

    segment_sum(x=tensor, segment_ids=tensor, num_segments=integer, mode='drop')
    torch.sub(tensor, tensor, alpha=number)
    fused(RECIPE, (0, 1), RECIPE, (2,), results=(3,))
    by_rows(RECIPE, table=0)
    batched(RECIPE, mapped=(0,))
    gradient(RECIPE, inputs=2, wanted=(0,), given=(0,), kept=(1, 3))
    tangent(RECIPE, given=(0,))

The last five wrap other recipes:

- `fused` runs several steps. Each is followed by the positions of its tensors, in a list that
  holds the inputs and then the steps' results.
- `by_rows` takes one more tensor, which gets the derivatives of the rows gathered from `table`.
- `batched` gives the tensors at the positions `mapped` a leading axis.
- `gradient` gives the cotangents of the inputs that are `wanted`. It takes the inner recipe's
  `inputs`, then its results, and then the cotangents of the results that are `given`. Only the
  inputs and results at the positions `kept` have been saved.
- `tangent` gives the tangents of the float and complex results. It takes the inputs, and then the
  tangents of those that are `given`.
"""

import ast
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from accy.operations.declaration import public
from accy.program import building
from accy.program.batching import batched, batched_checks
from accy.program.derivatives import overlaps
from accy.program.gradients import gradients, tangents
from accy.program.nodes import Gather, Node, Reduce, in_order
from accy.program.rewriting import rewritten, surrogate
from accy.runtime.launching import Layout
from accy.torch.binding import Arguments, Pending, passed_to_namesake
from accy.torch.dtypes import Typed, is_inexact
from accy.torch.trace import TensorTrace

DECREASING = (
    "accy.torch: offsets that decrease have a gradient only in a reduction on the CPU; list each "
    "segment's rows in indices=, with offsets that rise"
)

_Inner = Callable[[Sequence[Typed]], list[Typed]]  # Builds a recipe that stands within another.


def built(
    recipe: str, trace: TensorTrace, integers: Sequence[int], numbers: Sequence[complex]
) -> list[Typed]:
    pending = {"integer": iter(integers), "number": iter(numbers)}
    return _results(_parsed(recipe), trace, trace.tensors, pending)


def gradient_of(
    recipe: str,
    inputs: int,
    wanted: tuple[int, ...],
    given: tuple[int, ...],
    kept: tuple[int, ...] | None = None,
) -> str:
    return f"gradient({recipe}, {inputs=}, {wanted=}, {given=}, {kept=})"


class _Parsed(NamedTuple):
    name: str
    call: ast.Call
    arguments: list["_Parsed | tuple[int, ...]"]  # These two are only for a transform.
    options: dict[str, object]


@functools.lru_cache(1024)
def _parsed(recipe: str) -> _Parsed:
    return _of_tree(ast.parse(recipe, mode="eval").body)


def _of_tree(tree: ast.expr) -> _Parsed:
    assert isinstance(tree, ast.Call)
    if (name := ast.unparse(tree.func)) not in TRANSFORMS:
        return _Parsed(name, tree, [], {})
    arguments = [_of_tree(e) if type(e) is ast.Call else ast.literal_eval(e) for e in tree.args]
    return _Parsed(
        name, tree, arguments, {str(e.arg): ast.literal_eval(e.value) for e in tree.keywords}
    )


def _results(
    recipe: _Parsed, trace: TensorTrace, tensors: Sequence[Typed], pending: Pending
) -> list[Typed]:
    name, call, arguments, options = recipe
    if name in TRANSFORMS:
        inner = (
            functools.partial(_results, e, trace, pending=pending) if type(e) is _Parsed else e
            for e in arguments
        )
        return TRANSFORMS[name](trace, tensors, *inner, **options)
    if name.startswith("torch."):
        return [passed_to_namesake(name.removeprefix("torch."), trace, tensors, pending, call)]
    return public(Arguments(trace, tensors, pending, call.keywords).passed_to, f"torch.{name}")(
        name
    )


def _fused(
    trace: TensorTrace,
    tensors: Sequence[Typed],
    *steps: _Inner | tuple[int, ...],
    results: Sequence[int],
) -> list[Typed]:
    values = [*tensors]
    for step, positions in zip(steps[::2], steps[1::2], strict=True):
        values += step([values[k].rounded() for k in positions])  # type: ignore[operator, union-attr]
    return [values[k] for k in results]


def _by_rows(
    trace: TensorTrace, tensors: Sequence[Typed], inner: _Inner, table: int
) -> list[Typed]:
    *inputs, rows = tensors

    def change(old: Node, node: Node) -> Node:
        if type(old) is not Gather or old.operands[1] is not inputs[table].node:
            return node
        return surrogate(node, building.reshape(rows.node, node.shape))

    results = inner(inputs)
    nodes = rewritten([each.node for each in results], change)
    return [Typed(node, each.dtype) for node, each in zip(nodes, results, strict=True)]


def _gradient(
    trace: TensorTrace,
    tensors: Sequence[Typed],
    inner: _Inner,
    inputs: int,
    wanted: Sequence[int],
    given: Sequence[int],
    kept: Sequence[int] | None,
) -> list[Typed]:
    results = [each.node for each in _to_differentiate(trace, tensors[:inputs], inner)]
    nodes, end = [each.node for each in tensors], inputs + len(results)
    found = gradients([results[k] for k in given], nodes[end:], [nodes[k] for k in wanted])
    lost = set() if kept is None else {nodes[k] for k in range(end) if k not in kept}
    # A saved result need not be computed again, unless it has been rounded, or is a constant.
    saved = {
        node: own.node
        for node, own in zip(results, tensors[inputs:end], strict=True)
        if own.dtype != torch.bfloat16
        and node not in nodes
        and own.node not in lost
        and trace.tensors_read_by([node])
    }
    found = rewritten(found, saved.get)
    assert lost.isdisjoint(in_order(found)), "a gradient reads a tensor that was not saved"
    return [Typed(node, tensors[k].dtype) for node, k in zip(found, wanted, strict=True)]


def _tangent(
    trace: TensorTrace, tensors: Sequence[Typed], inner: _Inner, given: Sequence[int]
) -> list[Typed]:
    inputs, own = tensors[: -len(given)], [each.node for each in tensors[-len(given) :]]
    results = [each for each in _to_differentiate(trace, inputs, inner) if is_inexact(each.dtype)]
    found = tangents([each.node for each in results], [inputs[k].node for k in given], own)
    return [Typed(node, each.dtype) for node, each in zip(found, results, strict=True)]


def _to_differentiate(trace: TensorTrace, inputs: Sequence[Typed], inner: _Inner) -> list[Typed]:
    results, trace.checks = inner(inputs), ()  # The forward pass has done the checks.
    nodes = rewritten([e.node for e in results], lambda _, node: _without_overlaps(trace, node))
    return [Typed(node, each.dtype) for node, each in zip(nodes, results, strict=True)]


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
    trace: TensorTrace,
    tensors: Sequence[Typed],
    inner: _Inner,
    mapped: Sequence[int],
) -> list[Typed]:
    examples, batches = [*tensors], dict[Node, Node]()
    for k in mapped:
        node, dtype = tensors[k]
        examples[k] = Typed(trace.blank(Layout(node.shape[1:], node.dtype), trace.device), dtype)
        batches[examples[k].node] = node
    results = inner(examples)
    nodes = batched([each.node for each in results], batches)
    trace.checks = tuple(own for each in trace.checks for own in batched_checks(each, batches))
    return [Typed(node, each.dtype) for node, each in zip(nodes, results, strict=True)]


TRANSFORMS: dict[str, Callable[..., list[Typed]]] = {
    "fused": _fused,
    "by_rows": _by_rows,
    "gradient": _gradient,
    "tangent": _tangent,
    "batched": _batched,
}
