"""Runs a recipe on tensors, or says without running it what it would give and read."""

from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import SymFloat, SymInt, Tensor

from accy.cpu.probe import CPU
from accy.model.device import Device
from accy.program.compiling import Caller
from accy.program.fitting import with_known_sorts
from accy.program.numbers import bits_of
from accy.program.rewriting import without_surrogates
from accy.runtime.cache import Cache
from accy.runtime.reference import H100
from accy.torch import cuda
from accy.torch.bridge import SIDES, Bridge
from accy.torch.dtypes import Typed, is_inexact
from accy.torch.recipes import DECREASING, TRANSFORMS, built, gradient_of
from accy.torch.sizes import extent_of, symbol_of
from accy.torch.trace import Reading, TensorLayout, TensorTrace, layouts_of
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


_lowered, _saved = Cache[_Lowered](), Cache[tuple[int, ...]]()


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
    layouts = layouts_of(tensors)
    key = recipe, bridge.side, RECORDS.revision, bits_of([*numbers]), *integers, *layouts
    if (lowered := _lowered.get(key)) is None or not lowered.serves(bridge, tensors):
        lowered = _lower(trace := TensorTrace(layouts, tensors, bridge), recipe, integers, numbers)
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
    roots = with_known_sorts(roots, trace.sorts, trace.on_cpu)
    if recipe.startswith((*TRANSFORMS,)):  # It is lowered as a fused function is.
        trace.caller = Caller(recipe, trace.numbers)
    read = trace.tensors_read_by([*roots, *(each.node for each in trace.checks)])
    reading = Reading(trace.prepare(tuple(roots), is_final=True), read)
    return _Lowered(reading, [each.dtype for each in results], trace.rereads)


def described(
    recipe: str, tensors: list[Tensor], integers: list[int], numbers: Numbers = None
) -> list[Tensor]:
    """Results with no values. An extent that differs between two guesses depends on the data."""
    trace, results = outline(recipe, layouts := layouts_of(tensors), integers, numbers)
    shapes = [[*map(symbol_of, each.node.shape)] for each in results]
    if trace.tensors_read_by(trace.peeked):
        _, others = outline(recipe, layouts, integers, numbers, guess=3)
        for shape, other in zip(shapes, others, strict=True):
            for axis, extent in enumerate(other.node.shape):
                if str(symbol_of(extent)) != str(shape[axis]):
                    shape[axis] = unknown_size(recipe.partition("(")[0], "pass an int as the count")
    first = next((each for each in tensors if each.dim()), tensors[0])
    return [first.new_empty(s, dtype=each.dtype) for s, each in zip(shapes, results, strict=True)]


def tensors_to_save(
    recipe: str,
    layouts: list[TensorLayout],
    inputs: int,
    wanted: tuple[int, ...],
    integers: list[int],
    numbers: Numbers,
    given: tuple[int, ...] | None = None,
) -> tuple[int, ...]:
    """The positions of the inputs and results that the gradient, or any derivative of it, reads.

    The results at `given` have cotangents, or by default all that can. As in a compiled graph, the
    answer serves all extents from 2 up.
    """
    sizes = [*integers, *[extent for each in layouts for extent in each[0]]]
    key, device = None, _device_like(layouts)  # A GPU's gradient may read more.
    if {*map(type, sizes)} <= {int}:
        axes, extents = sizes[: len(integers)], sizes[len(integers) :]
        kinds = [(len(shape), dtype) for shape, dtype, _ in layouts]
        key = recipe, device.kind, wanted, given, *kinds, *map(min, axes, repeat(_MOST_AXES))
        key += (*map(min, extents, repeat(2)),)
    if key is None or (saved := _saved.get(key)) is None:
        results = layouts[inputs:]
        given = given or tuple(k for k, each in enumerate(results) if is_inexact(each[1]))
        if not (wanted and given):
            return ()
        gradient = gradient_of(recipe, inputs, wanted, given)
        every = [*layouts, *(results[k] for k in given)]
        trace, found = outline(gradient, every, integers, numbers, device=device)
        read = trace.tensors_read_by([*(e.node for e in found), *trace.overlaps, *trace.peeked])
        saved = _saved[key] = tuple(k for k in read if k < len(layouts))
    return saved


def _device_like(layouts: list[TensorLayout]) -> Device:
    """One of the call's kind. The real one need not be present while a graph is traced."""
    return H100 if any(SIDES.get(device.type) is cuda for *_, device in layouts) else CPU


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


def outline(
    recipe: str,
    layouts: list[TensorLayout],
    integers: list[int],
    numbers: Numbers,
    guess: int = 2,
    device: Device = CPU,
) -> tuple[TensorTrace, list[Typed]]:
    """A program with no values. No shape depends on a number, so zero stands for a symbol."""
    trace = TensorTrace(layouts, guess=guess, assumed=device)
    numbers = [*map(_concrete, numbers or ())]
    return trace, built(recipe, trace, [*map(extent_of, integers)], numbers)


def _concrete(number: complex) -> complex:
    return {SymFloat: 0.0, SymInt: 0}.get(type(number), number)
