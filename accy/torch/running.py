"""Runs a recipe on tensors, or says without running it what it would give and read."""

from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import SymFloat, SymInt, Tensor

from accy.program.compiling import Caller
from accy.program.numbers import bits_of
from accy.program.rewriting import without_surrogates
from accy.runtime.cache import Cache
from accy.torch.bridge import Bridge
from accy.torch.dtypes import Typed
from accy.torch.recipes import DECREASING, built
from accy.torch.sizes import extent_of, symbol_of
from accy.torch.trace import Reading, TensorTrace
from accy.tuning.records import RECORDS

Numbers = list[complex] | None  # TorchScript can pass no such list, so it may be left out.

_MOST_AXES = 64  # A greater integer is a size, and not an axis.


class _Lowered(NamedTuple):
    reading: Reading
    dtypes: list[torch.dtype]  # Any further results say whether segments overlap.
    rereads: list[tuple[Reading, bytes]]  # It serves only tensors that give these again.

    def serves(self, bridge: Bridge, tensors: list[Tensor]) -> bool:
        for reading, known in self.rereads:
            if np.asarray(reading.results(bridge, tensors)[0]).tobytes() != known:
                return False
        return True


_lowered, _read = Cache[_Lowered](), Cache[list[int]]()


def run(
    recipe: str, tensors: list[Tensor], integers: list[int], numbers: Numbers = None
) -> list[Tensor]:
    bridge = Bridge(tensors)
    given = bridge, recipe, tensors, integers, numbers or []
    results: list[Tensor] = bridge.side.lending(bridge.device, _run, *given)
    return results


def _run(
    bridge: Bridge, recipe: str, tensors: list[Tensor], integers: list[int], numbers: list[complex]
) -> list[Tensor]:
    layouts = [(each.shape, each.dtype, each.device) for each in tensors]
    key = recipe, bridge.side, RECORDS.revision, bits_of([*numbers]), *integers, *layouts
    if (lowered := _lowered.get(key)) is None or not lowered.serves(bridge, tensors):
        lowered = _lower(trace := TensorTrace(tensors, bridge), recipe, integers, numbers)
        if trace.on_cpu or not trace.rereads:  # A GPU would be waited for twice if they differ.
            _lowered[key] = lowered
    results, dtypes = lowered.reading.results(bridge, tensors), lowered.dtypes
    for overlaps in results[len(dtypes) :]:
        torch._assert_async(~bridge.side.tensor_of(overlaps, torch.bool), DECREASING)
    return [*map(bridge.side.tensor_of, results, dtypes)]


def _lower(
    trace: TensorTrace, recipe: str, integers: list[int], numbers: list[complex]
) -> _Lowered:
    results = built(recipe, trace, integers, numbers)
    roots = without_surrogates([*map(Typed.stored, results), *dict.fromkeys(trace.overlaps)])
    if recipe.startswith(("gradient", "batched")):  # It is lowered as a fused function is.
        trace.caller = Caller(recipe, trace.numbers)
    read = trace.tensors_read_by([*roots, *(each.node for each in trace.checks)])
    reading = Reading(trace.prepare(tuple(roots), is_final=True), read)
    return _Lowered(reading, [each.dtype for each in results], trace.rereads)


def described(
    recipe: str, tensors: list[Tensor], integers: list[int], numbers: Numbers = None
) -> list[Tensor]:
    """Results with no values. An extent that differs between two guesses depends on the data."""
    trace, results = _outline(recipe, tensors, integers, numbers, guess=2)
    shapes = [[*map(symbol_of, each.node.shape)] for each in results]
    if trace.tensors_read_by(trace.peeked):
        _, others = _outline(recipe, tensors, integers, numbers, guess=3)
        for shape, other in zip(shapes, others, strict=True):
            for axis, extent in enumerate(other.node.shape):
                if str(symbol_of(extent)) != str(shape[axis]):
                    shape[axis] = unknown_size(recipe.partition("(")[0], "pass an int as the count")
    first = next((each for each in tensors if each.dim()), tensors[0])
    return [first.new_empty(s, dtype=each.dtype) for s, each in zip(shapes, results, strict=True)]


def tensors_read(
    recipe: str, tensors: list[Tensor], integers: list[int], numbers: Numbers
) -> list[int]:
    """The positions of those whose values the recipe, or any of its derivatives, depends on.

    As in a compiled graph, the answer serves all extents from 2 up.
    """
    sizes = [*integers, *[extent for each in tensors for extent in each.shape]]
    if not {*map(type, sizes)} <= {int}:
        return _find_read(recipe, tensors, integers, numbers)
    layouts = [(each.dim(), each.dtype) for each in tensors]
    axes, extents = sizes[: len(integers)], sizes[len(integers) :]
    key = recipe, *layouts, *map(min, axes, repeat(_MOST_AXES)), *map(min, extents, repeat(2))
    if (read := _read.get(key)) is None:
        read = _read[key] = _find_read(recipe, tensors, integers, numbers)
    return read


def _find_read(
    recipe: str, tensors: list[Tensor], integers: list[int], numbers: Numbers
) -> list[int]:
    trace, results = _outline(recipe, tensors, integers, numbers, guess=2)
    return trace.tensors_read_by([*(e.node for e in results), *trace.overlaps, *trace.peeked])


def unknown_size(function: str, way_out: str) -> SymInt:
    """For a fake result: a size that depends on the data."""
    try:
        return torch.library.get_ctx().new_dynamic_size()
    except RuntimeError as error:
        if type(error) is not RuntimeError:  # The compiler's own, at which it splits the graph.
            raise
        raise ValueError(
            f"accy.torch.{function}: the result's size depends on values, which a meta tensor "
            f"lacks; {way_out}"
        ) from None


def _outline(
    recipe: str, tensors: list[Tensor], integers: list[int], numbers: Numbers, guess: int
) -> tuple[TensorTrace, list[Typed]]:
    """No shape depends on the numbers, so zero stands for a symbolic one."""
    trace, numbers = TensorTrace(tensors, None, guess), [*map(_concrete, numbers or ())]
    return trace, built(recipe, trace, [*map(extent_of, integers)], numbers)


def _concrete(number: complex) -> complex:
    return {SymFloat: 0.0, SymInt: 0}.get(type(number), number)
