"""Picks a problem's schedule on a device, and resolves its pipeline to a plan."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from accy.errors import DeviceLimitExceeded
from accy.model.device import Gpu
from accy.model.pipeline import Pipeline
from accy.model.plan import Plan
from accy.model.resolver import resolve
from accy.model.schedule import Schedule
from accy.ops.offsets import check_pipeline
from accy.ops.problem import MAX_LENGTH, Problem
from accy.ops.segment_ids import finding
from accy.tuning.key import TuningKey, bucket, fingerprint
from accy.tuning.records import RECORDS

_CACHED_PLANS = 1024


def plan(problem: Problem, gpu: Gpu, schedule: Schedule | None = None) -> Plan:
    """With the schedule given, else this device's record, else the default."""
    return _cached_plan(problem, gpu, schedule, RECORDS.revision)


def schedules(problem: Problem, gpu: Gpu) -> Iterator[Schedule]:
    """The candidates within the device's limits, default first. Raises if there is none."""
    if problem.size > MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"{problem.size:,} elements are past the limit of {MAX_LENGTH:,} that 32-bit "
            "indices set; split the input"
        )
    candidates = problem.candidates(gpu)
    refusals = []
    for schedule in candidates:
        try:
            _plan_with(problem, gpu, schedule)
        except DeviceLimitExceeded as refusal:
            refusals.append(refusal)
        else:
            yield schedule
    if len(refusals) == len(candidates):
        raise refusals[0]


def tuning_key(problem: Problem, gpu: Gpu) -> TuningKey:
    return TuningKey(
        fingerprint(gpu),
        problem.family,
        problem.operation,
        problem.types,
        problem.version,
        tuple(map(bucket, problem.extents)),
    )


@functools.lru_cache(_CACHED_PLANS)
def plan_offsets_check(dtype: str, rows: int, segments: int, gpu: Gpu) -> Plan:
    return resolve_on(check_pipeline(dtype, gpu), (rows, segments), gpu)


@functools.lru_cache(_CACHED_PLANS)
def plan_finding_ends(dtype: str, rows: int, segments: int, gpu: Gpu) -> Plan:
    return resolve_on(finding(dtype, gpu), (rows, segments), gpu)


@functools.lru_cache(_CACHED_PLANS)
def _cached_plan(problem: Problem, gpu: Gpu, schedule: Schedule | None, revision: object) -> Plan:
    default = next(schedules(problem, gpu))
    if schedule is not None:
        if schedule not in problem.candidates(gpu):
            raise ValueError(
                f"schedule {schedule} does not apply to this call on {gpu}; "
                "pick one of accy.schedules(...) with the same arguments"
            )
        return _plan_with(problem, gpu, schedule)
    record = RECORDS.find(tuning_key(problem, gpu))
    if record is not None:
        if record.schedule in problem.candidates(gpu):
            with suppress(DeviceLimitExceeded):
                return replace(_plan_with(problem, gpu, record.schedule), tuned=True)
        RECORDS.reject(record, f"{gpu} cannot run its schedule, {record.schedule}")
    return _plan_with(problem, gpu, default)


@functools.lru_cache(64)  # Choosing a schedule plans it once already.
def _plan_with(problem: Problem, gpu: Gpu, schedule: Schedule) -> Plan:
    pipeline = problem.pipeline(schedule, gpu.format)
    return replace(resolve_on(pipeline, tuple(problem.scalars.values()), gpu), schedule=schedule)


def resolve_on(pipeline: Pipeline, scalars: Sequence[int], gpu: Gpu) -> Plan:
    return resolve(pipeline, scalars, gpu.format, gpu.limits)
