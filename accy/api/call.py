"""A checked call, which can be run, explained or tuned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from accy.api.dtypes import Dtype, part_of
from accy.api.out import Out
from accy.model.device import Gpu
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.ops.convert import Converted
from accy.ops.problem import Problem
from accy.runtime import planner, samples, tuner
from accy.runtime.devices import backend_of, resident
from accy.tuning.record import Record

OnHost = Callable[..., NDArray[Any]]  # The whole operation, from its operands as NumPy arrays.
Check = Callable[[Any], None]  # Raises if the last operand, which is resident, is unsound.

_NO_SCHEDULES = (
    "the CPU has no schedules or plans; pass device='cuda' or device='vulkan', or an array that is "
    "resident there"
)


class Call(Protocol):
    def plan(self) -> Plan: ...
    def schedules(self) -> list[Schedule]: ...
    def run(self) -> Any: ...
    def tune(self) -> Record: ...


@dataclass(slots=True)
class HostCall:
    on_host: OnHost
    operands: tuple[NDArray[Any], ...]
    schedule: object
    out: Out | None = None

    def plan(self) -> NoReturn:
        raise ValueError(_NO_SCHEDULES)

    tune = plan

    def schedules(self) -> list[Schedule]:
        return []

    def run(self) -> Any:
        if self.schedule is not None:
            self.plan()
        result = self.on_host(*self.operands)
        return result if self.out is None else self.out.fill(result)


@dataclass(slots=True)
class Prepared:
    """All of a GPU call that does not depend on its arrays' contents. It holds none of them."""

    gpu: Gpu
    plan: Plan
    uploads: bool
    check: Check | None
    # The result's shape and dtype, unless it is flat and of the dtype that kernels write.
    layout: tuple[tuple[int, ...], Dtype] | None

    def run(self, operands: Sequence[Any], out: Any) -> Any:
        """`out` is None, or resident."""
        if self.check:
            self.check(operands[-1])
        backend, download = backend_of(self.gpu), False
        if self.uploads:
            from_host = isinstance(operands[0], np.ndarray)
            download = from_host and out is None
            # With no download to wait for, the caller could refill a pinned x too soon. Offsets and
            # ids are our own copies.
            operands = resident(self.gpu, operands, blocking=from_host and not download)
        (result,) = backend.run(self.plan, operands, download=download, out=out)
        if out is not None:
            return out
        if self.layout is None:
            return result
        shape, dtype = self.layout
        return result.view(dtype).reshape(shape) if download else backend.view(result, shape, dtype)


@dataclass(slots=True)
class GpuCall:
    gpu: Gpu
    problem: Problem
    on_host: OnHost  # Only to judge candidates by.
    operands: tuple[Any, ...]  # The result goes where the first came from.
    schedule: object
    check: Check | None = None
    shape: tuple[int, ...] | None = None  # The result's, if it is not flat.
    dtype: Dtype | None = None  # The result's, if it is not the first operand's.
    out: Out | None = None
    operator: str = "sum"  # For tuning: what the first operand's sample must suit.
    # For tuning: values for the operands after the first, each of which a winner must suit.
    workloads: Callable[[], list[tuple[NDArray[Any], ...]]] = lambda: [()]

    def plan(self) -> Plan:
        if not isinstance(self.schedule, Schedule | None):
            raise TypeError(f"schedule must be one of accy.schedules(...), not {self.schedule!r}")
        return planner.plan(self._delivered(), self.gpu, self.schedule)

    def schedules(self) -> list[Schedule]:
        return list(planner.schedules(self.problem, self.gpu))

    def run(self) -> Any:
        out = self.out
        if out is not None and out.resident:
            return self.prepare().run(self.operands, out.array)
        result = self.prepare().run(self.operands, None)
        return result if out is None else out.fill(result)

    def prepare(self) -> Prepared:
        plan = self.plan()  # First, so that a limit is met before anything is moved or launched.
        flat = (plan.results[0].length,), plan.results[0].type
        layout = (
            flat[0] if self.shape is None else self.shape,
            flat[1] if self.dtype is None else self.dtype,
        )
        uploads = any(isinstance(operand, np.ndarray) for operand in self.operands)
        return Prepared(self.gpu, plan, uploads, self.check, None if layout == flat else layout)

    def tune(self) -> Record:
        candidates = self._schedules_to_tune()
        if self.check:
            self.check(self.operands[-1])
        shape, dtype = self.operands[0].shape, self.operands[0].dtype
        result = dtype if self.dtype is None else self.dtype
        x, error = samples.sample(shape, dtype, self.operator, result)
        backend = backend_of(self.gpu)
        placed = backend.upload(x)
        trials = [
            tuner.Trial([placed, *map(backend.upload, others)], self.on_host(x, *others), error)
            for others in self.workloads()
        ]
        return tuner.tune(self.problem, self.gpu, candidates, trials)

    def _schedules_to_tune(self) -> list[Schedule]:
        if self.schedule is not None:
            raise ValueError("the schedule is what tuning chooses; leave schedule= out")
        return self.schedules()

    def _delivered(self) -> Problem:
        """The problem, with a cast to a resident `out` of another dtype."""
        if self.out is None or not self.out.resident or self.dtype is None:
            return self.problem
        wanted = self.out.array.dtype
        if wanted == self.dtype:
            return self.problem
        to_complex = wanted.kind == "c" and self.dtype.kind != "c"
        return Converted(self.problem, "result", part_of(wanted), to_complex)


def run_plan(plan: Plan, gpu: Gpu, operands: tuple[Any, ...]) -> list[Any]:
    """Uploads what is not resident. The results are downloaded if the first operand was not."""
    from_host = bool(operands) and isinstance(operands[0], np.ndarray)
    placed = resident(gpu, operands, blocking=not from_host)
    return backend_of(gpu).run(plan, placed, download=from_host)
