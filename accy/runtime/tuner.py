"""Checks and times a job's candidate schedules, and records the winner."""

import statistics
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from accy.errors import InvalidArtifact
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.runtime import planner
from accy.runtime.arrays import Array, HostArray
from accy.runtime.backend import Backend
from accy.runtime.devices import backend_of
from accy.runtime.launching import Job
from accy.runtime.samples import sample, workloads
from accy.statistics.statistic import Samples
from accy.tuning.record import Record
from accy.tuning.records import RECORDS

MARGIN = 0.02  # By which a candidate must beat the default.
_FEWEST_SAMPLES, _MOST_SAMPLES = 9, 101
_BUDGET_SECONDS = 0.5  # For samples beyond the fewest.
_HOPELESS = 3  # A candidate whose every sample is this many times the best is timed no further.
_PROMISED = 1e-5  # The accuracy of a float32 sum.
_ROUGHLY = 1e-3  # Of the largest result, for a user's arithmetic, whose accuracy is unknown.


@dataclass(frozen=True)
class Trial:
    operands: Sequence[Array]  # Resident.
    expected: Sequence[HostArray]
    samples: Samples | None

    def accepts(self, results: Sequence[HostArray]) -> bool:
        return all(map(self._agree, results, self.expected))

    def _agree(self, result: HostArray, expected: HostArray) -> bool:
        result, expected = result.reshape(-1), expected.reshape(-1)
        if expected.dtype.kind != "f" or self.samples == "any":
            return np.array_equal(result, expected, equal_nan=True)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        absolute = _ROUGHLY * scale if self.samples == "given" else 0
        relative = max(_PROMISED, float(np.finfo(expected.dtype).eps))
        return np.allclose(result, expected, relative, absolute, equal_nan=True)


def tune(job: Job, operands: Mapping[str, Array], kind: Samples) -> Record:
    gpu, primitive, plans = job.target, job.primitive, {}
    if job.schedule is not None:
        raise ValueError("the schedule is what tuning chooses; leave schedule= out")
    candidates = job.schedules()
    backend, trials = backend_of(gpu), _trials(job, operands, kind)
    for schedule in candidates:
        plan = planner.plan(primitive, job.sizes, gpu, schedule)
        if all(_is_right(backend, plan, trial) for trial in trials):
            plans[schedule] = plan
        else:
            warnings.warn(
                f"accy: {primitive.operation} with {schedule} gives a wrong result on {gpu}, and "
                "is not timed; please report the output of: accy check",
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
        key=planner.tuning_key(primitive, job.sizes, gpu),
        device=gpu.name,
        schedule=winner,
        seconds=seconds[winner],
        runner_up_seconds=min((t for s, t in seconds.items() if s != winner), default=None),
        default_seconds=seconds.get(default),
        samples=len(samples[winner][0]),
    )
    RECORDS.add(record)
    return record


def _trials(job: Job, given: Mapping[str, Array], kind: Samples) -> list[Trial]:
    """The job on data of our own, and with each workload of offsets, beside NumPy's answer."""
    backend, primitive, host = backend_of(job.target), job.primitive, {}
    for name in (operand.name for operand in primitive.operands):
        array = given[name]
        if kind != "given" and name.startswith("x"):  # The rest say where the data is.
            host[name] = sample(kind, array.shape, array.dtype, job.layouts[0].dtype)
        else:
            host[name] = array if isinstance(array, np.ndarray) else backend.download(array)
    placed, trials = {name: backend.upload(array) for name, array in host.items()}, []
    offsets = workloads(host["offsets"], job.sizes["rows"]) if "offsets" in host else []
    for changed in [{"offsets": each} for each in offsets] or [{}]:
        with np.errstate(all="ignore"):
            expected = primitive.in_numpy(primitive.derive(job.sizes), host | changed)
        operands = placed | {name: backend.upload(array) for name, array in changed.items()}
        trials.append(Trial([*operands.values()], expected, kind))
    return trials


def _is_right(backend: Backend, plan: Plan, trial: Trial) -> bool:
    """Once with cleared buffers, as reused ones may hold an earlier candidate's right answer, and
    once as a call runs it, which also prepares it to be timed."""
    results, intermediates = (
        tuple(buffer._replace(zeroed=True) for buffer in buffers)
        for buffers in (plan.results, plan.intermediates)
    )
    return all(
        trial.accepts([*map(backend.download, backend.run(form, trial.operands))])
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
