"""Checks and times a problem's candidate schedules, and records the winner."""

import statistics
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.errors import InvalidArtifact
from accy.model.device import Gpu
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.ops.problem import Problem
from accy.runtime import planner
from accy.runtime.backend import Backend
from accy.runtime.devices import backend_of
from accy.tuning.record import Record
from accy.tuning.records import RECORDS

MARGIN = 0.02  # By which a candidate must beat the default.
_FEWEST_SAMPLES, _MOST_SAMPLES = 9, 101
_BUDGET_SECONDS = 0.5  # For samples beyond the fewest.
_HOPELESS = 3  # A candidate whose every sample is this many times the best is timed no further.


@dataclass(frozen=True)
class Trial:
    operands: Sequence[Any]  # Resident.
    expected: NDArray[Any]
    error: float = 0  # The most that is right, relative to the expected value.

    def accepts(self, flat: NDArray[Any]) -> bool:
        result, expected = flat.view(self.expected.dtype), self.expected.ravel()
        if self.error:
            return np.allclose(result, expected, self.error, atol=0, equal_nan=True)
        return np.array_equal(result, expected, equal_nan=True)


def tune(problem: Problem, gpu: Gpu, candidates: list[Schedule], trials: list[Trial]) -> Record:
    backend, plans = backend_of(gpu), {}
    for schedule in candidates:
        plan = planner.plan(problem, gpu, schedule)
        if all(_is_right(backend, plan, trial) for trial in trials):
            plans[schedule] = plan
        else:
            warnings.warn(
                f"accy: {problem.operation} with {schedule} gives a wrong result on {gpu}, and is "
                "not timed; please report the output of: accy check",
                RuntimeWarning,
                stacklevel=1,
            )
    if not plans:
        raise InvalidArtifact(
            f"no schedule gives a right result on {gpu}; please report the output of: accy check"
        )
    samples = _sample(backend, plans, trials)
    seconds = {schedule: max(map(statistics.median, times)) for schedule, times in samples.items()}
    default, winner = candidates[0], min(seconds, key=seconds.__getitem__)
    if default in seconds and seconds[winner] > (1 - MARGIN) * seconds[default]:
        winner = default
    record = Record(
        key=planner.tuning_key(problem, gpu),
        device=gpu.name,
        schedule=winner,
        seconds=seconds[winner],
        runner_up_seconds=min((t for s, t in seconds.items() if s != winner), default=None),
        default_seconds=seconds.get(default),
        samples=len(samples[winner][0]),
    )
    RECORDS.add(record)
    return record


def _is_right(backend: Backend, plan: Plan, trial: Trial) -> bool:
    """Once with cleared buffers, as reused ones may hold an earlier candidate's right answer, and
    once as a call runs it, which also prepares it to be timed."""
    results, intermediates = (
        tuple(replace(buffer, zeroed=True) for buffer in buffers)
        for buffers in (plan.results, plan.intermediates)
    )
    return all(
        trial.accepts(backend.download(backend.run(form, trial.operands)[0]))
        for form in (replace(plan, results=results, intermediates=intermediates), plan)
    )


def _sample(
    backend: Backend, plans: dict[Schedule, Plan], trials: list[Trial]
) -> dict[Schedule, list[list[float]]]:
    """Each candidate's times on each trial. They take turns, so that drift touches all alike."""
    samples: dict[Schedule, list[list[float]]] = {s: [[] for _ in trials] for s in plans}
    running, deadline = list(plans), time.perf_counter() + _BUDGET_SECONDS
    for taken in range(1, _MOST_SAMPLES + 1):
        for schedule in running:
            for trial, times in zip(trials, samples[schedule], strict=True):
                times.append(backend.time(plans[schedule], trial.operands))
        if taken >= _FEWEST_SAMPLES and time.perf_counter() > deadline:
            break
        if taken >= 2:
            least = {schedule: max(map(min, samples[schedule])) for schedule in running}
            running = [s for s in running if least[s] <= _HOPELESS * min(least.values())]
    return samples
