"""A checked call, which can be run, explained or tuned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from accy.model.device import Gpu
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.ops.problem import Problem
from accy.runtime import planner, tuner
from accy.runtime.devices import backend_of
from accy.tuning.record import Record

OnHost = Callable[..., NDArray[Any]]  # The whole operation, from its operands as NumPy arrays.

NO_SCHEDULES = (
    "the CPU has no schedules or plans; pass device='cuda' or device='vulkan', or an array that is "
    "resident there"
)


@dataclass(slots=True)
class HostCall:
    on_host: OnHost
    operands: tuple[NDArray[Any], ...]
    schedule: object

    def plan(self) -> NoReturn:
        raise ValueError(NO_SCHEDULES)

    tune = plan

    def schedules(self) -> list[Schedule]:
        return []

    def run(self) -> Any:
        if self.schedule is not None:
            self.plan()
        return self.on_host(*self.operands)


@dataclass(slots=True)
class GpuCall:
    gpu: Gpu
    problem: Problem
    on_host: OnHost  # Only to judge candidates by.
    operands: tuple[Any, ...]  # The result goes where the first came from.
    schedule: object
    check_on_device: Callable[[], None] | None = None
    shape: tuple[int, ...] | None = None  # The result's, if it is not flat.
    # For tuning: values for the operands after the first, each of which a winner must suit.
    workloads: Callable[[], list[tuple[NDArray[Any], ...]]] = lambda: [()]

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
        (result,) = run_plan(plan, self.gpu, self.operands)
        return result if self.shape is None else result.reshape(self.shape)

    def tune(self) -> Record:
        if self.schedule is not None:
            raise ValueError("the schedule is what tuning chooses; leave schedule= out")
        candidates = self.schedules()
        if self.check_on_device:
            self.check_on_device()
        x = tuner.exact_sample(self.operands[0].shape, self.operands[0].dtype)
        backend = backend_of(self.gpu)
        resident = backend.upload(x)
        trials = [
            tuner.Trial([resident, *map(backend.upload, others)], self.on_host(x, *others))
            for others in self.workloads()
        ]
        return tuner.tune(self.problem, self.gpu, candidates, trials)


Call = HostCall | GpuCall


def run_plan(plan: Plan, gpu: Gpu, operands: tuple[Any, ...]) -> list[Any]:
    """Uploads what is not resident. The results are downloaded if the first operand was not."""
    backend = backend_of(gpu)
    resident = [backend.upload(a) if isinstance(a, np.ndarray) else a for a in operands]
    from_host = bool(operands) and isinstance(operands[0], np.ndarray)
    return backend.run(plan, resident, download=from_host)
