"""Runs all the steps of a small program on the CPU in one native call.

Python takes longer over a step than a kernel takes over a thousand elements.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from accy.cpu.backend import dense
from accy.cpu.calling import NativeCall
from accy.model.hazards import Hazard
from accy.model.plan import PlannedBuffer
from accy.program.steps import Launch, Numbers, Runner, Step, View
from accy.runtime.arrays import Array
from accy.runtime.backend import Resident
from accy.runtime.devices import cpu_backend
from accy.runtime.launching import KernelLauncher, Layout

_MOST_BYTES = 2**18  # Of any one array. None is freed until the end, and views are copied.


class _Call(NamedTuple):
    numbers: bytes  # It serves only these.
    inputs: list[int]
    native: NativeCall
    hazards: int  # Those that call for the steps.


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
                self._call = self._joined(numbers)
                self._can_join = self._call is not None
            self._last_numbers = numbers.bits
        return self._by_steps(inputs, numbers)

    def _joined(self, numbers: Numbers) -> _Call | None:
        """None, if some step is not a kernel's, or some array is large."""
        # Each buffer has a name: the slot that first holds it, or else a new object.
        buffers: dict[object, PlannedBuffer] = {}
        viewed: dict[int, int] = {}
        launches: list[tuple[KernelLauncher, list[object]]] = []
        hazards = Hazard.NONE
        for step in self._steps:
            if type(step) is View:
                viewed[step.target] = viewed.get(step.reads[0], step.reads[0])
                continue
            if type(step) is not Launch:
                return None
            _, launcher, table, _ = step.prepared(numbers)
            if type(launcher) is not KernelLauncher or table is not None:
                return None
            plan, retry = launcher.plan, launcher.job.retry
            own = *plan.operands, *plan.results, *plan.intermediates
            names: list[object] = [*(viewed.get(e, e) for e in step.operands), *step.targets]
            names += [object() for _ in own[len(names) :]]
            buffers = dict(zip(names, own, strict=True)) | buffers
            launches.append((launcher, names))
            hazards |= (retry.hazards if retry else 0) | (Hazard.STRAY if step.on_stray else 0)
        if any(each.nbytes > _MOST_BYTES for each in buffers.values()):
            return None
        inputs = [name for name in buffers if isinstance(name, int) and name >= 0]
        results = [viewed.get(slot, slot) for slot in (*self._results, *self._verdicts)]
        scratch = [name for name in buffers if name not in (*inputs, *results)]
        position = {name: k for k, name in enumerate([*inputs, *results, *scratch])}
        stages = [
            stage._replace(buffers=tuple(position[names[k]] for k in stage.buffers))
            for launcher, names in launches
            for stage in launcher.plan.stages
        ]
        of: Callable[[object], PlannedBuffer] = buffers.__getitem__
        whole = replace(
            plan,
            operands=tuple(map(of, inputs)),
            results=tuple(map(of, results)),
            intermediates=tuple(map(of, scratch)),
            stages=tuple(stages),
        )
        native = cpu_backend(launcher.job.target).prepare(whole, [*self._results.values()])
        return _Call(numbers.bits, inputs, native, int(hazards))
