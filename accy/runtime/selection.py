"""Runs a selection in two halves, and reads the size of its result between them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.model.device import Gpu
from accy.model.pipeline import Pipeline
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.ops.compress import Compress
from accy.runtime import planner, samples, tuner
from accy.runtime.devices import backend_of, resident
from accy.tuning.record import Record


def select(
    problem: Compress, gpu: Gpu, schedule: Schedule, operands: Sequence[Any]
) -> tuple[Any, int]:
    """The flat result, where the first operand is, and how many the last one, the mask, keeps."""
    backend = backend_of(gpu)
    placed = resident(gpu, operands)
    (ends,) = backend.run(_halves(problem, gpu, schedule)[0], placed[-1:])
    kept = int(backend.download(ends)[-1]) if problem.length else 0
    plan = _plan_moving(problem, gpu, schedule, kept)
    (result,) = backend.run(plan, [*placed, ends], download=isinstance(operands[0], np.ndarray))
    return result, kept


def tune(
    problem: Compress,
    gpu: Gpu,
    candidates: list[Schedule],
    on_host: Callable[..., NDArray[Any]],
    operands: Sequence[Any],
) -> Record:
    """Times whole pipelines on data like the operands, with just the room that its mask needs."""
    sampled = [samples.sample(a.shape, a.dtype, "max", a.dtype)[0] for a in operands]
    trial = tuner.Trial([*map(backend_of(gpu).upload, sampled)], on_host(*sampled))
    kept = int(np.count_nonzero(sampled[-1]))
    return tuner.tune(replace(problem, kept=kept), gpu, candidates, [trial])


@functools.lru_cache(256)
def _halves(problem: Compress, gpu: Gpu, schedule: Schedule) -> tuple[Plan, Pipeline]:
    counting = problem.counting(schedule, gpu.format)
    plan = planner.resolve_on(counting, [problem.length], gpu)
    return plan, problem.moving(schedule, gpu.format)


@functools.lru_cache(256)  # Apart from the planner's, which masks that vary would flush.
def _plan_moving(problem: Compress, gpu: Gpu, schedule: Schedule, kept: int) -> Plan:
    scalars = list(replace(problem, kept=kept).scalars.values())
    return planner.resolve_on(_halves(problem, gpu, schedule)[1], scalars, gpu)
