"""Runs all the steps of a small program on the CPU in one native call.

Python takes longer over a step than a kernel takes over a thousand elements.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from accy.cpu.backend import dense
from accy.cpu.calling import NativeCall
from accy.model.hazards import Hazard
from accy.model.plan import Plan, PlannedBuffer
from accy.program.steps import Enforce, Launch, Numbers, Runner, Step, View
from accy.runtime.arrays import Array
from accy.runtime.backend import Resident
from accy.runtime.devices import cpu_backend
from accy.runtime.launching import KernelLauncher, Layout

_MOST_BYTES = 2**18  # Of any one array. None is freed until the end, and views are copied.


class _Call(NamedTuple):
    numbers: bytes  # It serves only these.
    inputs: list[int]
    native: NativeCall
    hazards: int  # Those after which the call is done again by steps.


class Joined:
    """It joins the steps once a call is repeated.

    If that meets a fault or a hazard, it starts again by steps, which know what to do about those.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        results: Mapping[int, Layout],  # By their slots.
        verdicts: Sequence[int],
        by_steps: Runner,
    ) -> None:
        self._steps, self._results, self._verdicts = steps, results, verdicts
        self._by_steps = by_steps
        self._call: _Call | None = None
        self._can_join = True
        self._last_numbers: bytes | None = None

    def run(self, inputs: Sequence[Resident], numbers: Numbers) -> list[Array]:
        if (call := self._call) and call.numbers == numbers.bits:
            results, met = call.native([dense(inputs[slot]) for slot in call.inputs])
            if not (met & call.hazards or (self._verdicts and results.pop().item())):
                return results  # type: ignore[return-value]
        elif self._can_join:
            if numbers.bits == self._last_numbers:
                self._call = _joined(self._steps, self._results, self._verdicts, numbers)
                self._can_join = self._call is not None
            self._last_numbers = numbers.bits
        return self._by_steps(inputs, numbers)


class _Part(NamedTuple):
    """A launch, with a name for each of its buffers: the slot that first holds it, if any does."""

    launcher: KernelLauncher
    names: list[object]
    hazards: int


def _parts(steps: Sequence[Step], numbers: Numbers) -> tuple[list[_Part], dict[int, int]] | None:
    """The launches, and the base of each view's slot; or None, if a step is no kernel's."""
    parts, viewed = list[_Part](), dict[int, int]()
    for step in steps:
        if type(step) is View:
            viewed[step.target] = viewed.get(step.reads[0], step.reads[0])
            continue
        if type(step) is Enforce and step.screened:
            step = step.screened()
        if type(step) is not Launch:
            return None
        _, launcher, table, _ = step.prepared(numbers)
        if type(launcher) is not KernelLauncher or table is not None:
            return None
        names: list[object] = [*(viewed.get(slot, slot) for slot in step.operands), *step.targets]
        names += [object() for _ in _buffers_of(launcher.plan)[len(names) :]]
        strays = Hazard.STRAY if step.on_stray else 0
        parts.append(_Part(launcher, names, int(launcher.retry_hazards | strays)))
    return parts, viewed


def _joined(
    steps: Sequence[Step], results: Mapping[int, Layout], verdicts: Sequence[int], numbers: Numbers
) -> _Call | None:
    if not (found := _parts(steps, numbers)):
        return None
    (parts, viewed), buffers, hazards = found, dict[object, PlannedBuffer](), 0
    # In reverse, so that the launch that makes a buffer has the last word on zeroing it.
    for launcher, names, own_hazards in reversed(parts):
        buffers.update(zip(names, _buffers_of(launcher.plan), strict=True))
        hazards |= own_hazards
    if any(each.nbytes > _MOST_BYTES for each in buffers.values()):
        return None
    inputs = [name for name in buffers if isinstance(name, int) and name >= 0]
    outputs = [viewed.get(slot, slot) for slot in (*results, *verdicts)]
    scratch = [name for name in buffers if name not in (*inputs, *outputs)]
    position = {name: k for k, name in enumerate([*inputs, *outputs, *scratch])}
    whole = replace(
        parts[0].launcher.plan,
        operands=tuple(buffers[name] for name in inputs),
        results=tuple(buffers[name] for name in outputs),
        intermediates=tuple(buffers[name] for name in scratch),
        stages=tuple(
            stage._replace(buffers=tuple(position[names[k]] for k in stage.buffers))
            for launcher, names, _ in parts
            for stage in launcher.plan.stages
        ),
    )
    native = cpu_backend(parts[0].launcher.job.target).prepare(whole, [*results.values()])
    return _Call(numbers.bits, inputs, native, hazards)


def _buffers_of(plan: Plan) -> tuple[PlannedBuffer, ...]:
    return *plan.operands, *plan.results, *plan.intermediates
