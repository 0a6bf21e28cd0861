"""Builds a call's programs and keeps them, for `explain`, `tune` and export, and runs no result."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from accy.lazy.finishing import last_run, lazies_in
from accy.lazy.trace import Holder, Run, Trace, is_a_summary_of_host_arrays
from accy.model.plan import PassSummary, Plan
from accy.program import building
from accy.program.chunks.streaming import Streamed
from accy.program.executable import Executable
from accy.program.lowering import RESULT
from accy.program.nodes import Input, Node, in_order, storage_of
from accy.program.passes import Pass
from accy.program.steps import Numbers
from accy.runtime.arrays import Array, HostArray
from accy.runtime.blank import Blank
from accy.runtime.devices import target_of
from accy.runtime.launching import Job


class Planned(NamedTuple):
    """A program as it would run; or if it streams, that of its first chunk."""

    executable: Executable
    inputs: Sequence[Array]
    numbers: Numbers
    reason: str
    chunks: int = 1


class DryRun(Trace):
    is_inspected = True

    def __init__(
        self,
        build: Callable[..., object],
        args: Sequence[object],
        kwargs: Mapping[str, object],
        *,
        assumes: bool,
    ) -> None:
        super().__init__()
        self._may_assume, self.planned = assumes, list[Planned]()
        # The cuts that run no pass, by the number of programs before each.
        self._pauses: dict[int, list[PassSummary]] = defaultdict(list)
        if lazies := lazies_in(self, build(self, *args, **kwargs)):
            self.checks = () if assumes else self.checks
            self._keep(last_run(self, lazies))
        self.is_over = True

    @property
    def assumes(self) -> bool:  # type: ignore[override]
        """A fused function may look at any value, so all of its values must be true ones."""
        return self._may_assume and not self.caller

    def peek(self, node: Node, assumed: object = None) -> HostArray:
        if type(storage_of(node)) is not Input or node.dtype != bool:
            self._pause("an operation needs values to find a size")
        arrays = (self.inputs[each.slot] for each in in_order([node]) if type(each) is Input)
        is_blank = any(isinstance(each, Blank) for each in arrays)
        if is_blank and assumed is None:
            return np.broadcast_to(np.zeros((), node.dtype), node.shape)
        may_assume = assumed is not None and self.assumes
        if may_assume and (is_blank or not is_a_summary_of_host_arrays(node)):
            return np.asarray(assumed)
        return super().peek(node)

    def compute(self, holders: Sequence[Holder], reason: str) -> None:
        checks, programs = self.checks, len(self.planned)
        self.checks = ()
        super().compute(holders, reason)
        self.checks = checks
        if len(self.planned) == programs:
            self._pause(reason)

    def _pause(self, reason: str) -> None:
        if self.caller:
            self._pauses[len(self.planned)].append(PassSummary("read values", 0, reason))

    def run(self, run: Run) -> list[Array]:
        self._keep(run)
        if not self.assumes:
            return super().run(run)
        results = run.compiled.program.results
        return [cast(Array, Blank(*each.layout, self.device)) for each in results]

    def jobs(self) -> list[Job]:
        return [e.job for each in self.planned for e in each.executable.jobs(each.numbers)]

    def main_pass(self) -> Pass:
        return self._main()[1]

    def main_job(self) -> Job:
        planned, made = self._main()
        return planned.executable.launches[made].job_for(planned.numbers.values)[0]

    def main_operands(self) -> dict[str, Array]:
        """It runs the passes before the main one."""
        (executable, inputs, numbers, *_), made = self._main()
        arrays = executable.operands_of(made, inputs, numbers)
        return dict(zip((each.name for each in made.primitive.operands), arrays, strict=True))

    def plan(self) -> Plan:
        """One table of all the stages, with the main pass's schedule. It cannot be run."""
        plans, summaries, scratch = [], [*self._pauses[0]], []
        for turn, planned in enumerate(self.planned, 1):
            program = planned.executable.program
            returned = {*map(storage_of, program.results)} if not planned.reason else set()
            for job, _, outputs, made in planned.executable.jobs(planned.numbers):
                plans.append(plan := job.plan())
                kept = [k for k, each in enumerate(outputs) if each not in returned]
                between = [plan.results[k] for k in kept] if plan.results else []
                scratch += [*plan.intermediates, *between]
                summaries.append(_summary(outputs, made, planned.reason))
            summaries += self._pauses[turn]
        if not plans:
            format = target_of(self.device).format
            return Plan("", format, (), (), (), (), passes=tuple(summaries), is_fused=True)
        main = self.main_job().plan() if self._mains() else plans[-1]
        return replace(
            main,
            results=plans[-1].results,
            intermediates=tuple(scratch),
            stages=tuple(stage for plan in plans for stage in plan.stages),
            chunks=max(each.chunks for each in self.planned),
            passes=tuple(summaries),
            is_fused=self.caller is not None,
        )

    def _keep(self, run: Run) -> None:
        inputs, numbers = [*run.inputs], run.numbers._replace(values=[*run.numbers.values])
        if executable := run.compiled.executable_for(inputs):
            self.planned.append(Planned(executable, inputs, numbers, run.reason))
            return
        task, site, chunks = Streamed(run.compiled.program, inputs, numbers).first_task()
        executable, numbers = task.executable(site)
        self.planned.append(Planned(executable, task.inputs, numbers, run.reason, chunks))

    def _mains(self) -> list[tuple[Planned, Pass]]:
        return [(each, main) for each in self.planned if (main := each.executable.program.main)]

    def _main(self) -> tuple[Planned, Pass]:
        if not (mains := self._mains()):
            raise ValueError(
                "the function returns no array that accy computes, so it has no schedule"
            )
        return mains[-1]


def _summary(outputs: Sequence[Node], made: Pass | None, cut: str) -> PassSummary:
    nbytes = sum(map(building.nbytes, outputs))
    if made is None:
        return PassSummary("sort the ids", nbytes, "a reduction by ids needs their order")
    work = " + ".join(each.label.operation for each in made.works) or made.primitive.family
    reasons = dict.fromkeys(cut if cut and each == RESULT else each for each in made.reasons)
    return PassSummary(work, nbytes, "; ".join(reasons))
