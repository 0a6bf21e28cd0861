"""Launches a primitive at given sizes, on any device."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from accy.cpu.calling import NativeCall, is_dense
from accy.expressions.casts import castable
from accy.expressions.dtypes import Dtype
from accy.model.device import Device, Gpu, Target
from accy.model.hazards import Hazard
from accy.model.pipeline import Pipeline
from accy.model.plan import NumPyPlan, Plan
from accy.model.schedule import Schedule
from accy.primitives.primitive import Primitive, Sizes
from accy.runtime import planner
from accy.runtime.arrays import Array, HostArray
from accy.runtime.backend import Resident
from accy.runtime.cache import Cache
from accy.runtime.devices import backend_of, cpu_backend, target_of
from accy.runtime.views import Preparation, adapted_to
from accy.tuning.records import RECORDS

Shape = tuple[int, ...]

_FEW = 2**20  # A job with an empty result is planned for at most so many elements.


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
    # Whether it is part of a program that is worth compiling for the CPU, however small it is.
    compiles: bool = False

    def __post_init__(self) -> None:
        is_empty = self.layouts and 0 in self.layouts[0].shape and isinstance(self.device, Gpu)
        # An empty result's other extents may be past any limit. Nothing depends on them.
        if is_empty and math.prod(filter(None, self.sizes.values())) > _FEW:
            self.sizes = {name: min(value, 1) for name, value in self.sizes.items()}

    @property
    def target(self) -> Target:
        return target_of(self.device)

    def plan(self) -> Plan:
        return planner.plan(self.primitive, self.sizes, self.target, self.schedule, self.compiles)

    def schedules(self) -> list[Schedule]:
        return planner.schedules(self.primitive, self.sizes, self.target, self.compiles)

    def pipeline(self) -> Pipeline:
        """What `plan` is resolved from."""
        schedule = self.plan().schedule
        assert schedule is not None
        return planner.pipeline(self.primitive, self.sizes, self.target, schedule)

    def launcher(self, *, download: bool = False) -> "Launcher":
        """With `download`, a GPU's results are NumPy arrays."""
        if isinstance(self.device, Gpu):
            return GpuLauncher(self, download)
        plan = self.plan()
        return NumPyLauncher(self, plan) if type(plan) is NumPyPlan else KernelLauncher(self, plan)


class GpuLauncher:
    def __init__(self, job: Job, download: bool) -> None:
        self.plan, self._target, self._download = job.plan(), job.target, download
        flat = [((result.length,), result.type) for result in self.plan.results]
        self._layouts = [
            (k, each)
            for k, each in enumerate(job.layouts)
            if each.shape != (-1,) and each != flat[k]
        ]

    def run(self, operands: list[Array], out: Array | None) -> list[Array]:
        """`out` is resident, and has the layout of the one result."""
        backend = backend_of(self._target)
        if out is not None:
            return backend.run(self.plan, operands, out=out)
        results = backend.run(self.plan, operands, download=self._download)
        view = _viewed if self._download else backend.view
        for k, layout in self._layouts:
            results[k] = view(results[k], *layout)
        return results


class CpuLauncher:
    def __init__(self, job: Job, plan: Plan) -> None:
        self.job, self.plan = job, plan
        self.retry_hazards = int(job.retry.hazards) if job.retry else 0

    def run(self, operands: list[Resident], out: Resident) -> list[Resident]:
        """`out` has the shape of the one result, and may have any dtype."""
        return self.run_and_report(operands, out)[0]

    def run_and_report(self, operands: list[Resident], out: Resident) -> tuple[list[Resident], int]:
        """It also gives the bits of each `Hazard` that was met."""
        results, met = self._attempt(operands, out)
        if met & self.retry_hazards:
            del results
            return self._careful.run_and_report(operands, out)
        return results if out is None or results[0] is out else [cast_into(out, results[0])], met

    def _attempt(self, operands: list[Resident], out: Resident) -> tuple[list[Resident], int]:
        raise NotImplementedError

    @functools.cached_property
    def _careful(self) -> "CpuLauncher":
        assert self.job.retry
        primitive, schedule = self.job.retry.primitive, self.plan.schedule
        job = replace(self.job, primitive=primitive, schedule=schedule, retry=None)
        return type(self)(job, job.plan())


class NumPyLauncher(CpuLauncher):
    plan: NumPyPlan

    def _attempt(self, operands: list[Resident], out: Resident) -> tuple[list[Resident], int]:
        met = [int(Hazard.STRAY)]  # It does not look, so there may be one.
        with np.errstate(all="call", call=lambda _, bits: met.append(bits)):
            results = self.plan.function(*operands)
        for k, layout in enumerate(self.job.layouts):
            results[k] = _viewed(results[k], *layout)
        return results, functools.reduce(operator.or_, met)


class KernelLauncher(CpuLauncher):
    # No `cached_property` will do, as Python 3.11's would hold a shared lock while it compiles.
    _call: NativeCall | None = None
    # For the last operands that were not all dense: their layouts, call and preparations.
    _for_views: tuple[object, NativeCall, list[Preparation]] | None = None

    def _attempt(self, operands: list[Resident], out: Resident) -> tuple[list[Resident], int]:
        if all(map(is_dense, operands)):
            call = self._call = self._call or self._prepared(self.plan)
        else:
            call, preparations = self._call_for_views(operands)
            operands = [*map(operator.call, preparations, operands)]
        return call(operands, out if out is not None and self._can_fill(out, operands) else None)

    def _prepared(self, plan: Plan) -> NativeCall:
        return cpu_backend(self.job.target).prepare(plan, self.job.layouts)

    def _can_fill(self, out: HostArray, operands: list[HostArray]) -> bool:
        is_plain = out.flags.carray and out.dtype == self.job.layouts[0].dtype
        return is_plain and not any(np.may_share_memory(out, each) for each in operands)

    def _call_for_views(self, arrays: list[HostArray]) -> tuple[NativeCall, list[Preparation]]:
        job, key = self.job, [(each.shape, each.strides, each.flags.aligned) for each in arrays]
        if (last := self._for_views) is None or last[0] != key:
            primitive, sizes, preparations = adapted_to(arrays, job.primitive, job.sizes)
            plan = planner.plan(primitive, sizes, job.target, self.plan.schedule)
            self._for_views = last = key, self._prepared(plan), preparations
        return last[1:]


Launcher = GpuLauncher | CpuLauncher


def compile_together(launchers: Iterable[Launcher]) -> None:
    """Only the CPU's compiler is a process, of which several can run at once."""
    if on_cpu := [each for each in launchers if type(each) is KernelLauncher]:
        cpu_backend(on_cpu[0].job.target).compile_together(each.plan for each in on_cpu)


_readers = Cache[Launcher]()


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
    """Copies `result` into `out`, with a cast. Both are on the host."""
    np.copyto(np.asarray(out), castable(np.asarray(result), out.dtype), casting="unsafe")
    return out
