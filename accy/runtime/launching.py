"""Launches a primitive at given sizes, on any device."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from accy.expressions.casts import castable
from accy.expressions.dtypes import Dtype
from accy.model.device import Device, Gpu, Target
from accy.model.hazards import Hazard
from accy.model.pipeline import Pipeline
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.primitives.primitive import Primitive, Sizes
from accy.runtime import planner
from accy.runtime.arrays import Array, HostArray
from accy.runtime.backend import Resident
from accy.runtime.cache import Cache
from accy.runtime.devices import backend_of, cpu_backend, target_of
from accy.tuning.records import RECORDS

Shape = tuple[int, ...]

_FEW = 2**20


class Layout(NamedTuple):
    shape: Shape  # (-1,) stands for as many elements as the schedule gives.
    dtype: Dtype


class Retry(NamedTuple):
    """The CPU runs this primitive in a job's place, if the job has met any of the hazards."""

    primitive: Primitive
    hazards: Hazard


@dataclass(slots=True)
class Job:
    primitive: Primitive
    sizes: Sizes
    device: Device
    layouts: Sequence[Layout] = ()  # Of the first results. The rest are flat.
    schedule: Schedule | None = None
    retry: Retry | None = None

    def __post_init__(self) -> None:
        is_empty = self.layouts and 0 in self.layouts[0].shape and isinstance(self.device, Gpu)
        # An empty result's other extents may be past any limit. Nothing depends on them.
        if is_empty and math.prod(filter(None, self.sizes.values())) > _FEW:
            self.sizes = {name: min(value, 1) for name, value in self.sizes.items()}

    @property
    def target(self) -> Target:
        return target_of(self.device)

    def plan(self) -> Plan:
        return planner.plan(self.primitive, self.sizes, self.target, self.schedule)

    def pipeline(self) -> Pipeline:
        """What `plan` is resolved from."""
        schedule = self.plan().schedule
        assert schedule is not None
        return planner.pipeline(self.primitive, self.sizes, self.target, schedule)

    def launcher(self, *, download: bool = False) -> "GpuLauncher | CpuLauncher":
        """With `download`, a GPU's results are NumPy arrays."""
        return GpuLauncher(self, download) if isinstance(self.device, Gpu) else CpuLauncher(self)


class GpuLauncher:
    def __init__(self, job: Job, download: bool) -> None:
        self._plan, self._target, self._download = job.plan(), job.target, download
        flat = [((result.length,), result.type) for result in self._plan.results]
        self._layouts = [
            (k, each)
            for k, each in enumerate(job.layouts)
            if each.shape != (-1,) and each != flat[k]
        ]

    def run(self, operands: list[Array], out: Array | None) -> list[Array]:
        """`out` is resident, and has the layout of the one result."""
        backend = backend_of(self._target)
        if out is not None:
            return backend.run(self._plan, operands, out=out)
        results = backend.run(self._plan, operands, download=self._download)
        view = _viewed if self._download else backend.view
        for k, layout in self._layouts:
            results[k] = view(results[k], *layout)
        return results


class CpuLauncher:
    def __init__(self, job: Job) -> None:
        self._job, self._plan, self._backend = job, job.plan(), cpu_backend(job.target)
        self._layouts = [*enumerate(job.layouts)]

    def run(self, operands: list[Resident], out: Resident) -> list[Resident]:
        """`out` has the shape of the one result, and may have any dtype."""
        job = self._job
        target = out if out is not None and out.dtype == job.layouts[0].dtype else None
        if job.retry is None:
            results = self._backend.run(self._plan, operands, out=target)
        else:
            results, met = self._backend.run_and_report(self._plan, operands, target)
            if met and met & job.retry.hazards:
                plan = planner.plan(job.retry.primitive, job.sizes, job.target, self._plan.schedule)
                results = self._backend.run(plan, operands, out=target)
        if results[0] is out:
            return results
        for k, (shape, dtype) in self._layouts:
            results[k] = _viewed(results[k], shape, dtype)
        return results if out is None else [cast_into(out, results[0])]


def compile_together(launchers: Iterable[GpuLauncher | CpuLauncher]) -> None:
    """Only the CPU's compiler is a process, of which several can run at once."""
    if on_cpu := [each for each in launchers if type(each) is CpuLauncher]:
        on_cpu[0]._backend.compile_together(each._plan for each in on_cpu)


_readers = Cache[GpuLauncher | CpuLauncher]()


def read_out(primitive: Primitive, device: Device, array: Array, **sizes: int) -> HostArray:
    """The result of a pass over one array, on the host."""
    key = primitive, device, RECORDS.revision, *sizes.values()
    if (launcher := _readers.get(key)) is None:
        launcher = _readers[key] = Job(primitive, sizes, device).launcher(download=True)
    return np.asarray(launcher.run([array], None)[0])


def _viewed(result: HostArray, shape: Shape, dtype: Dtype) -> HostArray:
    if result.dtype != dtype:
        result = result.reshape(-1).view(dtype)
    return result if result.shape == shape else result.reshape(shape)


@np.errstate(all="ignore")  # A warning that was made an error would leave it half written.
def cast_into(out: Array, result: Array) -> Array:
    """Of two NumPy arrays."""
    np.copyto(np.asarray(out), castable(np.asarray(result), out.dtype), casting="unsafe")
    return out
