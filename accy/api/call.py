"""A checked call, which can be run or only explained."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from accy.model.device import Gpu
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.ops.problem import Problem
from accy.runtime import planner
from accy.runtime.devices import backend_of


@dataclass(slots=True)
class HostCall:
    compute: Callable[[], Any]
    schedule: object

    def plan(self) -> NoReturn:
        raise ValueError(
            "the CPU has no schedules or plans; pass device='cuda' or device='vulkan', or an "
            "array that is resident there"
        )

    def schedules(self) -> list[Schedule]:
        return []

    def run(self) -> Any:
        if self.schedule is not None:
            self.plan()
        return self.compute()


@dataclass(slots=True)
class GpuCall:
    gpu: Gpu
    problem: Problem
    operands: tuple[Any, ...]  # The result goes where the first came from.
    schedule: object
    check_on_device: Callable[[], None] | None = None

    def plan(self) -> Plan:
        if not isinstance(self.schedule, Schedule | None):
            raise TypeError(f"schedule must be one of accy.schedules(...), not {self.schedule!r}")
        return planner.plan(self.problem, self.gpu, self.schedule)

    def schedules(self) -> list[Schedule]:
        return list(planner.schedules(self.problem, self.gpu))

    def run(self) -> Any:
        plan = self.plan()  # First, so that a limit is met before anything is moved or launched.
        if self.check_on_device:
            self.check_on_device()
        backend = backend_of(self.gpu)
        resident = [backend.upload(a) if isinstance(a, np.ndarray) else a for a in self.operands]
        return backend.run(plan, resident, download=isinstance(self.operands[0], np.ndarray))[0]


Call = HostCall | GpuCall
