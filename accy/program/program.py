"""A request for some nodes' values, and the passes that it is lowered to."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from accy.expressions.dtypes import is_time
from accy.expressions.translation import Number
from accy.model.device import Device, Gpu
from accy.model.schedule import Schedule
from accy.program import building
from accy.program.checks import Check, Ids
from accy.program.fitting import Fitting
from accy.program.nodes import Groups, Input, Label, Node, Reduce, in_order, is_on_host, storage_of
from accy.program.numbers import History
from accy.program.passes import Pass, suits_warp_tables
from accy.program.resizing import passes_for
from accy.runtime.arrays import HostArray
from accy.runtime.launching import Job, Layout
from accy.runtime.planner import is_small


class Out(NamedTuple):
    """An array that a result is written to. It is among the program's inputs."""

    slot: int
    layout: Layout
    on_host: bool


class Request(NamedTuple):
    results: tuple[Node, ...]
    device: Device
    download: bool = False  # Whether the results are to be NumPy arrays.
    checks: tuple[Check, ...] = ()
    outs: tuple[Out, ...] = ()  # One for each result, or none.
    schedule: Schedule | None = None
    # If no pass is labelled as the main one, whether the largest is.
    needs_main: bool = False
    label: Label = Label("map")  # For the maps.
    argument: str = "x"  # The one to name, if the call is too large.

    @property
    def ends_on_host(self) -> bool:
        return self.download and all(out.on_host for out in self.outs)


class Program:
    def __init__(
        self, request: Request, numbers: Sequence[Number], history: History | None = None
    ) -> None:
        self.request = request
        self.fitting = Fitting(
            request.device, request.label, numbers, history, _in_warp_tables(request)
        )
        self.results = [*map(_moved_as_ticks, _stored_apart(self._in_dtypes_of_outs()))]
        # A direct check looks at its array as soon as that is there. The others are judged together
        # by the verdict, which is a node that is true if any of them fails.
        self.direct_checks: list[Check] = []
        self.judged_checks: list[Check] = []
        verdicts = []
        for check in self._checks_left_to_do():
            verdict = None if self._is_quick_on_host(check) else check.rule.verdict(check.node)
            (self.judged_checks if verdict else self.direct_checks).append(check)
            verdicts += [building.astype(verdict, building.BOOL)] if verdict else []
        either = functools.partial(building.elementwise, np.bitwise_or)
        self.verdict = functools.reduce(either, verdicts) if verdicts else None
        roots = [*([self.verdict] if self.verdict else []), *(c.node for c in self.direct_checks)]
        self.passes = passes_for([*roots, *self.results], self.fitting)
        # Whether the CPU runs it in kernels. NumPy would be slow even in its smallest passes.
        self.compiles = self.fitting.on_cpu and not all(map(_is_small, self.passes))

    @functools.cached_property
    def main(self) -> Pass | None:
        """The pass that `schedule=` and tuning apply to."""
        labelled = next((each for each in self.passes if each.label.is_main), None)
        if labelled or not self.request.needs_main:
            return labelled
        passes = [each for each in self.passes if each.label.operation != "greatest"]
        return max(reversed(passes), key=_elements_of, default=None)

    def job(
        self, made: Pass, numbers: Sequence[Number], layouts: Sequence[Layout], is_main: bool
    ) -> tuple[Job, HostArray | None]:
        """The pass's job, and the table of its numbers, or None if it reads no table."""
        scalars, table = made.numbers.lay_out(numbers) if made.numbers else ({}, None)
        schedule = self.request.schedule if is_main else made.label.schedule
        sizes, device = {**made.sizes, **scalars}, self.request.device
        job = Job(made.primitive, sizes, device, layouts, schedule, made.retry, self.compiles)
        return job, table

    def _in_dtypes_of_outs(self) -> list[Node]:
        """A GPU casts as it stores. On the host, NumPy does so afterwards."""
        results, outs = self.request.results, self.request.outs
        if not outs:
            return [*results]
        pairs = zip(results, outs, strict=True)
        return [n if out.on_host else building.converted(n, out.layout.dtype) for n, out in pairs]

    def _checks_left_to_do(self) -> list[Check]:
        """A GPU finds stray ids as it sorts them."""
        checks = [each for each in dict.fromkeys(self.request.checks) if each.node.size]
        if not isinstance(self.request.device, Gpu) or not any(type(c.rule) is Ids for c in checks):
            return checks
        groups = {getattr(each, "groups", None) for each in in_order(self.results)}
        groups.difference_update(self.fitting.in_warp_tables)
        sorted_ones = {(g.ids, Ids(g.segments)) for g in groups if g and g.covers and g.ids}
        return [c for c in checks if is_on_host(c.node) or c[:2] not in sorted_ones]

    def _is_quick_on_host(self, check: Check) -> bool:
        """Whether NumPy or a screen checks it. On the CPU, a verdict is quicker than NumPy."""
        node, is_uploaded = check.node, isinstance(self.request.device, Gpu)
        return is_on_host(node) and (
            is_uploaded or is_small(node.size) or bool(check.rule.screen(node))
        )


def _moved_as_ticks(result: Node) -> Node:
    """A GPU holds no times, so their ticks are moved, and become times once they are back."""
    if not is_time(result.dtype):
        return result
    return building.reinterpret(building.reinterpret(result, building.INT64), result.dtype)


def _in_warp_tables(request: Request) -> list[Groups]:
    """The groups by ids that only reductions use, of which CUDA can keep tables."""
    device, works = request.device, defaultdict[Groups, list[Node]](list)
    if not (isinstance(device, Gpu) and device.kind == "cuda") or device.exports:
        return []
    # `schedules` lists those of a sort where it cannot know that the segments are few.
    if request.schedule and request.schedule.algorithm != "tables" and not request.needs_main:
        return []
    for node in in_order([*request.results, *(each.node for each in request.checks)]):
        if (groups := getattr(node, "groups", None)) and groups.ids:
            works[groups].append(node)
    return [
        groups
        for groups, own in works.items()
        if len(reductions := [each for each in own if type(each) is Reduce]) == len(own)
        and suits_warp_tables(reductions, groups)
    ]


def _stored_apart(results: Sequence[Node]) -> list[Node]:
    """No result shares memory with an input or with another result."""
    apart, seen = [], set[Node]()
    for position, node in enumerate(results):
        if type(base := storage_of(node)) is Input or base in seen:
            node = building.copy(node, node.shape, position + 1)
        seen.add(base)
        apart.append(node)
    return apart


def _is_small(made: Pass) -> bool:
    return is_small(made.primitive.size(made.primitive.derive(made.sizes)))


def _elements_of(made: Pass) -> int:
    extents = (each.extents for each in made.works if isinstance(each, Reduce))
    return max([*map(math.prod, extents), made.outputs[0].size])
