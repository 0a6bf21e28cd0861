"""Lays a program's passes out as steps, with the uploads, checks and downloads between them."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from accy.errors import TooLarge
from accy.expressions.dtypes import name_of
from accy.model.device import Device, Gpu
from accy.primitives.primitive import Sizes
from accy.primitives.segment.screen import Screen
from accy.program import building, steps
from accy.program.checks import Check
from accy.program.joining import Joined
from accy.program.nodes import (
    Input,
    Narrowed,
    Node,
    Reinterpret,
    Reshape,
    SortedIds,
    is_on_host,
    storage_of,
)
from accy.program.numbers import TABLE
from accy.program.passes import Pass
from accy.program.program import Out, Program, Request
from accy.program.steps import Numbers, Runner, Slots, Step
from accy.runtime.arrays import Array
from accy.runtime.launching import Job, Launcher, Layout, compile_together

_FEW = 2**12  # NumPy checks so many sooner than a screen is planned.


class Listed(NamedTuple):
    """A job, for those who look at a program and do not run it."""

    job: Job
    operands: Sequence[Node]
    outputs: Sequence[Node]
    made: Pass | None  # None for a sort of ids.


class Executable:
    """Runs a program on a list of slots. Inputs have indices from 0, and the rest negative ones."""

    def __init__(self, program: Program, numbers: Numbers) -> None:
        self.program, self._request, self._numbers = program, program.request, numbers
        self.steps: list[Step] = []
        self.launches: dict[Pass, steps.Launch] = {}
        self._slots: dict[Node, int] = {}
        self._resident: dict[int, int] = {}  # The slot of each host array's upload.
        self._on_host: set[int] = set()
        self._count = 1  # The slot -1 stays empty.
        self._unchecked = [*program.direct_checks]
        # At a stray, all these checks are done in turn, so that the first fault is the one named.
        self._on_stray: list[steps.Enforce] = []
        self._watchers: set[Pass] = set()  # The passes whose kernels stand in for a screen.
        self._not_yet_run: list[Launcher] = []
        self._is_judged = program.verdict is None
        try:
            self.results = self._lay_out()
        except TooLarge as error:
            raise TooLarge(f"{self._request.argument} is too large: {error}") from None
        self._blank: Slots = [None] * self._count  # type: ignore[list-item]
        self._script = self._with_last_reads()
        del self._numbers
        self.run: Runner = self._only_launch() or self._run_steps
        if program.compiles and not self._request.outs:
            verdicts = [self._slots[storage_of(program.verdict)]] if program.verdict else []
            wanted = dict(zip(self.results, (each.layout for each in program.results), strict=True))
            work = [each for each in self.steps if type(each) is not _Judge]
            self.run = Joined(work, wanted, verdicts, self.run).run

    def _only_launch(self) -> Runner | None:
        """Most calls are one launch on their inputs, perhaps after checks, and need no slots."""
        launch, checks = self.steps[-1] if self.steps else None, self.steps[:-1]
        if type(launch) is not steps.Launch or launch.targets != self.results:
            return None
        given = [(each.check, each.reads[0]) for each in checks if type(each) is steps.Enforce]

        def check_and_launch(inputs: Sequence[Array], numbers: Numbers) -> list[Array]:
            for check, slot in given:
                check.enforce(inputs[slot])
            return launch.results(inputs, numbers)

        return None if len(given) < len(checks) else check_and_launch if given else launch.results

    def _run_steps(self, inputs: Sequence[Array], numbers: Numbers) -> list[Array]:
        if launchers := self._not_yet_run:
            self._not_yet_run = []
            compile_together(launchers)
        slots = [*inputs, *self._blank]
        for run, freed in self._script:
            run(slots, numbers)
            for each in freed:
                slots[each] = None  # type: ignore[call-overload]
        return [slots[each] for each in self.results]

    def jobs(self, numbers: Numbers) -> Iterator["Listed"]:
        """In order. Any ids are taken to be unsorted."""
        passes = {id(launch): made for made, launch in self.launches.items()}
        for step in self.steps:
            if isinstance(step, steps.SortByIds):
                yield Listed(step.job, step.node.operands, step.node.both, None)
            elif made := passes.get(id(getattr(step, "through_order", step))):
                operands = [made.sources[e.name] for e in made.primitive.operands if e != TABLE]
                job, _ = self.launches[made].job_for(numbers.values)
                yield Listed(job, operands, made.outputs, made)

    def operands_of(self, made: Pass, inputs: Sequence[Array], numbers: Numbers) -> list[Array]:
        """Runs the steps before a pass."""
        slots, launch = [*inputs, *self._blank], self.launches[made]
        for step in self.steps:
            if launch is getattr(step, "through_order", step):
                break
            step.run(slots, numbers)
        names = [each.name for each in made.primitive.operands]
        arrays = {name: slots[slot] for name, slot in zip(names, launch.operands, strict=True)}
        if arrays.get("order", True) is None:  # The ids were sorted already.
            arrays["order"] = np.arange(made.sizes["rows"], dtype=made.sources["order"].dtype)
        if TABLE.name in arrays:
            arrays[TABLE.name] = np.asarray(launch.job_for(numbers.values)[1])
        return [*arrays.values()]

    def _lay_out(self) -> list[int]:
        program, request = self.program, self._request
        # A GPU reads the verdict last, so that it waits only once. `out` is not written until then.
        judges_early = bool(request.outs) or not isinstance(request.device, Gpu)
        self._check_what_is_ready()
        for made in program.passes:
            self._add_pass(made)
            self._check_what_is_ready()
            if judges_early and program.verdict in self._slots:
                self._judge()
        self._judge()
        if not request.outs:
            return [*map(self._slot_to_return, program.results)]
        for result, out in zip(program.results, request.outs, strict=True):
            self._write(result, out)
        return [out.slot for out in request.outs]

    def _add_pass(self, made: Pass) -> None:
        out, layouts = None, [each.layout for each in made.outputs]
        if self._writes_straight_to_out(made):
            out, layouts = self._request.outs[0].slot, [self.program.results[0].layout]
        download = out is None and self._downloads_at_once(made)
        targets = [self._new_slot(on_host=download) for _ in made.outputs]

        def launch_of(form: Pass) -> steps.Launch:
            return self._launch(form, made is self.program.main, layouts, targets, out, download)

        self.launches[made] = launch = launch_of(made)
        launch.on_stray = [*self._on_stray] if made in self._watchers else []
        # It is prepared now, so that a limit is met before anything is moved.
        _, launcher, _, _ = launch.prepared(self._numbers)
        if if_sorted := made.if_sorted:
            simpler = functools.cache(lambda: launch_of(if_sorted()))
            self.steps.append(steps.LaunchByIds(launch, self._slot(made.sources["order"]), simpler))
        else:
            self.steps.append(launch)
            self._not_yet_run.append(launcher)
        self._slots.update(zip(made.outputs, targets if out is None else [out], strict=True))

    def _launch(
        self,
        made: Pass,
        is_main: bool,
        layouts: Sequence[Layout],
        targets: Sequence[int],
        out: int | None,
        download: bool,
    ) -> steps.Launch:
        names = (each.name for each in made.primitive.operands)
        operands = [-1 if n == TABLE.name else self._on_device(made.sources[n]) for n in names]
        job_for = partial(self.program.job, made, layouts=layouts, is_main=is_main)
        return steps.Launch(job_for, operands, targets, out, download, bool(made.numbers))

    def _writes_straight_to_out(self, made: Pass) -> bool:
        outs, program = self._request.outs, self.program
        if len(outs) != 1 or made is not program.passes[-1] or self._unchecked:
            return False
        is_reachable = outs[0].on_host != isinstance(self._request.device, Gpu)
        is_whole = [*made.outputs] == [storage_of(program.results[0])]
        return is_reachable and is_whole and self._is_judged

    def _downloads_at_once(self, made: Pass) -> bool:
        """A launch that downloads its results takes one submission for both."""
        if not (self._request.ends_on_host and isinstance(self._request.device, Gpu)):
            return False
        results = {*map(storage_of, self.program.results)}
        return made is self.program.passes[-1] and {*made.outputs} <= results

    def _check_what_is_ready(self) -> None:
        for check in [*self._unchecked]:
            if type(base := storage_of(check.node)) is Input or base in self._slots:
                self._unchecked.remove(check)
                self._add_check(check)

    def _add_check(self, check: Check) -> None:
        """On the CPU a kernel looks for a stray, and only if it finds one does NumPy check."""
        enforce = steps.Enforce(check, (self._slot(check.node),))
        if not (self.program.compiles and (screen := check.rule.screen(check.node))):
            self.steps.append(enforce)
            return
        self._on_stray.append(enforce)
        key = storage_of(check.node), check.rule
        watchers = (each for each in self.program.passes if key in each.watched())
        if not self._request.outs and (watcher := next(watchers, None)):
            self._watchers.add(watcher)
            return
        screened = partial(
            _screening, screen, self._request.device, enforce.reads, [*self._on_stray]
        )
        if check.node.size <= _FEW and not self._watchers:
            self.steps.append(replace(enforce, screened=screened))
        else:
            self.steps.append(launch := screened())
            self._not_yet_run.append(launch.prepared(self._numbers)[1])

    def _judge(self) -> None:
        if not self._is_judged and (verdict := self.program.verdict):
            self._is_judged = True
            self.steps.append(_Judge(self.program, (self._downloaded(self._slot(verdict)),)))

    def _slot_to_return(self, result: Node) -> int:
        if not self._request.download:
            return self._slot(result)
        slot = self._downloaded(self._slot(base := storage_of(result)))
        return slot if base is result else self._viewed(slot, result)

    def _write(self, result: Node, out: Out) -> None:
        if self._slots[storage_of(result)] == out.slot:
            return
        if out.on_host:
            slot = self._viewed(self._downloaded(self._slot(storage_of(result))), result)
            self.steps.append(steps.CastIntoOut((slot, out.slot)))
            return
        stored = building.input_at(self._slot(result), *result.layout, on_host=False)
        copy = building.copy(stored, result.shape)
        made = self.program.fitting.fit([], [], [copy], {stored})
        self.steps.append(self._launch(made, False, [copy.layout], [], out.slot, False))

    def _slot(self, node: Node) -> int:
        """It adds the steps that make a view, a narrowed upload or sorted ids, when first asked."""
        if type(node) is Input:
            self._on_host.update([node.slot] if node.on_host else [])
            return node.slot
        if node in self._slots:
            return self._slots[node]
        if type(node) is Reshape or type(node) is Reinterpret:
            self._slots[node] = self._viewed(self._slot(node.operands[0]), node)
        elif type(node) is Narrowed:
            narrowing = partial(steps.upload_narrowed, self._request.device, node)
            self._slots[node] = self._transformed(narrowing, self._slot(node.operands[0]))
        else:
            assert type(node) is SortedIds
            self._sort(node)
        return self._slots[node]

    def _sort(self, node: SortedIds) -> None:
        (ids,), device, groups = node.operands, self._request.device, node.groups
        if isinstance(device, Gpu) and is_on_host(ids):
            ids = building.narrowed(ids, "drop", groups.segments)
        targets = self._new_slot(), self._new_slot()
        slot, dtype = self._on_device(ids), name_of(ids.dtype)
        self.steps.append(steps.SortByIds(node, device, slot, dtype, targets))
        self._slots.update(zip(node.both, targets, strict=True))

    def _on_device(self, node: Node) -> int:
        slot, device = self._slot(node), self._request.device
        if slot in self._on_host and isinstance(device, Gpu):
            if slot not in self._resident:
                uploading = partial(steps.upload, device, False)
                self._resident[slot] = self._transformed(uploading, slot)
            return self._resident[slot]
        return slot

    def _downloaded(self, slot: int) -> int:
        device = self._request.device
        if slot in self._on_host or not isinstance(device, Gpu):
            return slot
        return self._transformed(partial(steps.download, device), slot, on_host=True)

    def _viewed(self, slot: int, node: Node) -> int:
        target = self._new_slot(slot in self._on_host)
        self.steps.append(steps.View(node.layout, (slot,), target))
        return target

    def _transformed(
        self, function: Callable[[Array], Array], slot: int, on_host: bool = False
    ) -> int:
        self.steps.append(steps.Transform(function, (slot,), target := self._new_slot(on_host)))
        return target

    def _new_slot(self, on_host: bool = False) -> int:
        self._count += 1
        self._on_host.update([-self._count] if on_host else [])
        return -self._count

    def _with_last_reads(self) -> list[tuple[Callable[[Slots, Numbers], None], list[int]]]:
        """Each step, with the arrays that can be freed after it."""
        remaining = Counter([*(each for step in self.steps for each in step.reads), *self.results])
        script = []
        for step in self.steps[:-1]:
            remaining.subtract(step.reads)
            script.append((step.run, [k for k in {*step.reads} if k < -1 and not remaining[k]]))
        return [*script, *((step.run, []) for step in self.steps[-1:])]


def _screening(
    screen: tuple[Screen, Sizes],
    device: Device,
    reads: Sequence[int],
    on_stray: Sequence[steps.Enforce],
) -> steps.Launch:
    job = Job(*screen, device, compiles=True)
    return steps.Launch(lambda _: (job, None), reads, [], None, False, False, on_stray)


@dataclass(slots=True)
class _Judge:
    """Reads the verdict. If a check has failed, it computes each array, to name the fault."""

    program: Program
    reads: tuple[int]

    def run(self, slots: Slots, numbers: Numbers) -> None:
        if not np.asarray(slots[self.reads[0]]).item():
            return
        fitting = self.program.fitting
        for check in self.program.judged_checks:
            request = Request((check.node,), fitting.device, download=True)
            program = Program(request, numbers.values, fitting.history)
            check.enforce(*Executable(program, numbers).run(slots, numbers))
