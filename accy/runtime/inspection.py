"""Watchers that take a call apart, to explain it or to tune it."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from accy.expressions.dtypes import OPAQUE, numpy_dtype
from accy.model.builder import PipelineBuilder
from accy.model.derivation import substitute
from accy.model.pipeline import Pipeline, Reference
from accy.primitives.primitive import Fused
from accy.runtime.execution import Job, Layout, run, watching
from accy.runtime.placeholder import placeholder

T = TypeVar("T")


class DryRun:
    """Plans each of a call's jobs, and launches none."""

    inspects = True

    def __init__(self, call: Callable[[], object]) -> None:
        self.jobs: list[Job] = []
        self.results: list[list[Any]] = []  # Each job's.
        watching(self, call)

    @property
    def main(self) -> Job:
        return next((job for job in self.jobs if job.samples), self.jobs[-1])

    def as_one_pipeline(self) -> tuple[Pipeline, list[str]]:
        """All the jobs, and the names of the scalars. Jobs share a scalar if they name it alike."""
        build, main = PipelineBuilder(), self.main.primitive
        names = [*main.scalars, *(name for job in self.jobs for name in job.primitive.scalars)]
        scalars = {name: build.scalar() for name in dict.fromkeys(names)}
        made = {id(result) for results in self.results for result in results}
        buffers: dict[int, Reference] = {}  # By the id of the array.
        inner = [job.pipeline() for job in self.jobs]
        own = [[scalars[name] for name in job.primitive.scalars] for job in self.jobs]
        for k in reversed(range(len(self.jobs))):  # So that the last job's operands come first.
            for array, buffer in zip(self.jobs[k].arrays, inner[k].operands, strict=True):
                if id(array) not in made and id(array) not in buffers:
                    buffers[id(array)] = build.operand(
                        buffer.dtype, substitute(buffer.extent, own[k])
                    )
        for k, (job, results) in enumerate(zip(self.jobs, self.results, strict=True)):
            declare = build.result if job is self.jobs[-1] else build.intermediate
            for array, buffer in zip(results, inner[k].results, strict=True):
                length = substitute(buffer.extent, own[k])
                buffers[id(array)] = declare(buffer.dtype, length, zeroed=buffer.zeroed)
            build.include(
                inner[k], [buffers[id(array)] for array in (*job.arrays, *results)], own[k]
            )
        return build.build(f"accy.pipeline.{main.operation}", main.version), [*scalars]

    def execute(self, job: Job) -> list[Any]:
        flat = [Layout((result.length,), result.type) for result in job.plan().results]
        if not flat and isinstance(job.primitive, Fused):  # A plan for NumPy has no buffers.
            sizes = job.primitive.derive(job.sizes)
            for array in job.primitive.results:
                length = math.prod(sizes[axis] for axis in array.axes)
                dtype = object if array.dtype == OPAQUE else numpy_dtype(array.dtype)
                flat.append(Layout((length,), np.dtype(dtype)))
        layouts = [*job.layouts, *flat[len(job.layouts) :]]
        self.jobs.append(job)
        self.results.append([placeholder(*layout, job.device) for layout in layouts])
        return [*self.results[-1]]

    def decide(self, read: Callable[[], T], assumed: T | None) -> T:
        return read() if assumed is None else assumed


class _Reached(Exception):
    """Carries the main job out of the call."""


class _UpToTheMainJob:
    inspects = True

    def execute(self, job: Job) -> list[Any]:
        if job.samples:
            raise _Reached(job)
        return run(job)

    def decide(self, read: Callable[[], T], assumed: T | None) -> T:
        return read()


def main_job(call: Callable[[], object]) -> Job:
    """Runs the jobs before a call's main one, so that its operands are real."""
    try:
        watching(_UpToTheMainJob(), call)
    except _Reached as reached:
        job: Job = reached.args[0]
        return job
    raise AssertionError("every operation has a main job")
