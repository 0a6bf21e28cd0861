"""Runs some nodes on arrays and numbers that are collected as the nodes are built."""

from collections.abc import Sequence
from typing import NamedTuple

from accy.expressions.translation import Number
from accy.model.device import Device
from accy.model.schedule import Schedule
from accy.program import building
from accy.program.checks import Check
from accy.program.executable import Executable
from accy.program.nodes import Label, Node
from accy.program.numbers import bits_of
from accy.program.program import Program, Request
from accy.program.steps import Numbers
from accy.runtime.arrays import Array
from accy.runtime.cache import Cache
from accy.runtime.devices import gpu_of
from accy.tuning.records import RECORDS

_executables = Cache[Executable]()


class Site(NamedTuple):
    """Where a chunk is worked on."""

    device: Device
    download: bool = True
    schedule: Schedule | None = None


class Task:
    """A small program of accy's own. Every number is passed to it at run time."""

    def __init__(self, numbers: Sequence[Number] = ()) -> None:
        self.inputs: list[Array] = []
        self.numbers = [*numbers]
        self.results: Sequence[Node] = ()
        self.checks: Sequence[Check] = ()
        self.label = Label("map")

    def input(self, array: Array) -> Node:
        self.inputs.append(array)
        on_host = gpu_of(array) is None
        return building.input_at(len(self.inputs) - 1, array.shape, array.dtype, on_host)

    def number(self, number: Number) -> Node:
        self.numbers.append(number)
        kind: type = type(number)
        return building.number_at(len(self.numbers) - 1, kind)

    def executable(self, site: Site) -> tuple[Executable, Numbers]:
        results, checks = tuple(self.results), tuple(self.checks)
        request = Request(
            results, site.device, site.download, checks, schedule=site.schedule, label=self.label
        )
        numbers, key = Numbers(self.numbers, bits_of(self.numbers)), (request, RECORDS.revision)
        if (executable := _executables.get(key)) is None:
            executable = _executables[key] = Executable(Program(request, self.numbers), numbers)
        return executable, numbers

    def run(self, site: Site) -> list[Array]:
        executable, numbers = self.executable(site)
        return executable.run(self.inputs, numbers)
