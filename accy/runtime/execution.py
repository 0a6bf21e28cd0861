"""The one way that a primitive is executed, on any device.

An operation is ordinary Python that hands jobs to `execute`. To explain, tune or remember a call,
a watcher takes those jobs instead, so no operation is written a second time for that.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from accy.cpu.backend import Hazard
from accy.expressions.casts import castable
from accy.model.device import Device, Gpu, Target
from accy.model.pipeline import Pipeline
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.primitives.primitive import Primitive, Sizes
from accy.runtime import planner
from accy.runtime.devices import backend_of, cpu_backend, target_of
from accy.runtime.samples import Samples

T = TypeVar("T")

# The operands that say where the data is. Those that are uploaded are accy's own copies.
STRUCTURE = ("offsets", "ids", "order", "indices")

_FEW = 2**20

Check = Callable[[Any], None]  # Raises if a resident operand's values are unsound.


class Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Retry(NamedTuple):
    """The CPU runs this primitive in a job's place, if the job has met any of the hazards."""

    primitive: Primitive
    hazards: Hazard


@dataclass(slots=True)
class Job:
    primitive: Primitive
    sizes: Sizes
    operands: Mapping[str, Any]  # By name. Those on the host are uploaded.
    device: Device
    layouts: Sequence[Layout] = ()  # Of the first results. The rest are flat.
    schedule: object = None
    download: bool = False
    out: Any = None  # Where the one result goes: on the host, or resident and of its layout.
    checks: Sequence[tuple[str, Check]] = ()  # Each with its operand's name.
    # Only a call's main job has these. It is the one that `schedule=` and tuning apply to.
    samples: Samples | None = None
    chunks: int = 0  # How many the call is cut into, if this is for one of them.
    retry: Retry | None = None

    def __post_init__(self) -> None:
        if self.layouts and 0 in self.layouts[0].shape and isinstance(self.device, Gpu):
            # An empty array's other extents may be past any limit. Nothing depends on them.
            shapes = [self.layouts[0].shape, *(array.shape for array in self.arrays)]
            if any(0 in each and math.prod(filter(None, each)) > _FEW for each in shapes):
                self.sizes = {name: min(value, 1) for name, value in self.sizes.items()}

    @property
    def target(self) -> Target:
        return target_of(self.device)

    @property
    def arrays(self) -> list[Any]:
        """The operands, in the pipeline's order."""
        return [self.operands[each.name] for each in self.primitive.operands]

    def plan(self) -> Plan:
        if self.schedule is not None and not isinstance(self.schedule, Schedule):
            raise TypeError(f"schedule must be one of accy.schedules(...), not {self.schedule!r}")
        return planner.plan(self.primitive, self.sizes, self.target, self.schedule)

    def pipeline(self) -> Pipeline:
        """What `plan` is resolved from."""
        schedule = self.plan().schedule
        assert schedule is not None
        return planner.pipeline(self.primitive, self.sizes, self.target, schedule)


class Watcher(Protocol):
    inspects: bool  # Whether it wants a call's jobs for their plans, and not for their results.

    def execute(self, job: Job) -> list[Any]: ...

    def decide(self, read: Callable[[], T], assumed: T | None) -> T: ...


WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def watching(watcher: Watcher | None, function: Callable[..., T], /, *args: Any, **named: Any) -> T:
    """Calls the function, while the watcher takes the jobs that it executes."""
    token = WATCHER.set(watcher)
    try:
        return function(*args, **named)
    finally:
        WATCHER.reset(token)


def execute(job: Job) -> list[Any]:
    """The job's results."""
    watcher = WATCHER.get()
    return run(job) if watcher is None else watching(None, watcher.execute, job)


def decide(read: Callable[[], T], assumed: T | None = None) -> T:
    """What a call reads from its data to choose its next jobs. A dry run takes `assumed`."""
    watcher = WATCHER.get()
    return read() if watcher is None else watching(None, watcher.decide, read, assumed)


def is_inspected() -> bool:
    watcher = WATCHER.get()
    return watcher is not None and watcher.inspects


def run(job: Job) -> list[Any]:
    return launcher_for(job).run(job.arrays, job.out)


def launcher_for(job: Job) -> "Launcher":
    return GpuLauncher(job) if isinstance(job.device, Gpu) else CpuLauncher(job)


class Launcher(ABC):
    """All of a job that does not depend on its arrays' contents. It holds none of them."""

    def __init__(self, job: Job) -> None:
        self.plan = job.plan()  # First, so that a limit is met before anything is moved.
        self.target, self.names = job.target, [each.name for each in job.primitive.operands]
        self.checks = [(self.names.index(n), check) for n, check in job.checks if n in self.names]

    @abstractmethod
    def run(self, arrays: list[Any], out: Any) -> list[Any]:
        """The results, or `[out]`."""


class GpuLauncher(Launcher):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.download = job.download
        # With no download to wait for, the caller could refill a pinned array too soon.
        self.uploads = [
            (position, not (job.download or name in STRUCTURE))
            for position, name in enumerate(self.names)
            if isinstance(job.operands[name], np.ndarray)
        ]
        flat = [((result.length,), result.type) for result in self.plan.results]
        self.layouts = [(k, each) for k, each in enumerate(job.layouts) if each != flat[k]]

    def run(self, arrays: list[Any], out: Any) -> list[Any]:
        backend = backend_of(self.target)
        for position, check in self.checks:
            check(arrays[position])
        for position, blocking in self.uploads:
            arrays[position] = backend.upload(arrays[position], blocking=blocking)
        if not (out is None or self.download):
            return backend.run(self.plan, arrays, out=out)
        results = backend.run(self.plan, arrays, download=self.download)
        for k, layout in self.layouts:
            flat = results[k]
            results[k] = _viewed(flat, layout) if self.download else backend.view(flat, *layout)
        return results if out is None else _cast_into(out, *results)


class CpuLauncher(Launcher):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.layouts, self.backend = job.layouts, cpu_backend(self.target)
        self.retry, self.sizes = job.retry, job.sizes if job.retry else {}

    def run(self, arrays: list[Any], out: Any) -> list[Any]:
        for position, check in self.checks:
            check(arrays[position])
        target = out if out is not None and out.dtype == self.layouts[0].dtype else None
        if not self.retry:
            results = self.backend.run(self.plan, arrays, out=target)
        else:
            results, met = self.backend.run_and_report(self.plan, arrays, target)
            if met and met & self.retry.hazards:
                plan = planner.plan(
                    self.retry.primitive, self.sizes, self.target, self.plan.schedule
                )
                results = self.backend.run(plan, arrays, out=target)
        if results[0] is out:
            return results
        for k, layout in enumerate(self.layouts):
            results[k] = _viewed(results[k], layout)
        return results if out is None else _cast_into(out, *results)


def _viewed(result: Any, layout: Layout) -> Any:
    same_dtype = result if result.dtype == layout.dtype else result.view(layout.dtype)
    return same_dtype if same_dtype.shape == layout.shape else same_dtype.reshape(layout.shape)


@np.errstate(all="ignore")  # A warning that was made an error would leave it half written.
def _cast_into(out: Any, result: Any) -> list[Any]:
    np.copyto(out, castable(result, out.dtype), casting="unsafe")
    return [out]
