"""Picks a primitive's schedule on a device, and resolves its pipeline to a plan.

A pipeline is built and validated once. A call at a new size then only does some arithmetic.
"""

import functools
import math
from collections.abc import Iterator
from contextlib import suppress

from accy.errors import DeviceLimitExceeded
from accy.model.derivation import Calculator
from accy.model.device import Gpu
from accy.model.pipeline import Pipeline
from accy.model.plan import Plan
from accy.model.resolver import Resolver
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, Primitive, Sizes
from accy.primitives.stages import Stages
from accy.tuning.key import TuningKey, bucket, fingerprint
from accy.tuning.records import RECORDS

_KEPT = 1024  # Plans, and as many pipelines.

Scalars = tuple[int, ...]


def plan(primitive: Primitive, sizes: Sizes, gpu: Gpu, schedule: Schedule | None = None) -> Plan:
    """With the schedule given, else this device's record, else the default."""
    return _cached_plan(primitive, scalars_of(primitive, sizes), gpu, schedule, RECORDS.revision)


def schedules(primitive: Primitive, sizes: Sizes, gpu: Gpu) -> Iterator[Schedule]:
    """The candidates within the device's limits, the default first. Raises if there is none."""
    scalars = scalars_of(primitive, sizes)
    candidates = primitive.candidates(_checked_sizes(primitive, scalars), gpu)
    return (schedule for schedule, _ in _fitting(primitive, scalars, gpu, candidates))


def pipeline(primitive: Primitive, sizes: Sizes, gpu: Gpu, schedule: Schedule) -> Pipeline:
    return _resolver(primitive, scalars_of(primitive, sizes), gpu, schedule).pipeline


def scalars_of(primitive: Primitive, sizes: Sizes) -> Scalars:
    return tuple(map(sizes.__getitem__, primitive.scalars))


def tuning_key(primitive: Primitive, sizes: Sizes, gpu: Gpu) -> TuningKey:
    buckets = tuple(map(bucket, primitive.extents(primitive.derive(sizes))))
    label = primitive.family, primitive.operation, primitive.types, primitive.version
    return TuningKey(fingerprint(gpu), *label, buckets)


def check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"{length:,} elements are past the limit of {MAX_LENGTH:,} that 32-bit indices set; "
            "split the input"
        )


@functools.lru_cache(_KEPT)
def _cached_plan(
    primitive: Primitive, scalars: Scalars, gpu: Gpu, schedule: Schedule | None, revision: object
) -> Plan:
    sizes = _checked_sizes(primitive, scalars)
    candidates = primitive.candidates(sizes, gpu)
    if schedule is not None:
        if schedule not in candidates:
            raise ValueError(
                f"schedule {schedule} does not apply to this call on {gpu}; "
                "pick one of accy.schedules(...) with the same arguments"
            )
        return _resolver(primitive, scalars, gpu, schedule).plan(scalars, schedule)
    record = RECORDS.find(tuning_key(primitive, sizes, gpu))
    if record is not None and record.schedule in candidates:
        with suppress(DeviceLimitExceeded):
            resolver = _resolver(primitive, scalars, gpu, record.schedule)
            return resolver.plan(scalars, record.schedule, tuned=True)
    _, default = next(_fitting(primitive, scalars, gpu, candidates))
    if record is not None:  # Only now, as a call that nothing can run says nothing of the record.
        RECORDS.reject(record, f"{gpu} cannot run its schedule, {record.schedule}")
    return default


def _checked_sizes(primitive: Primitive, scalars: Scalars) -> Sizes:
    sizes = primitive.derive(dict(zip(primitive.scalars, scalars, strict=True)))
    check_length(primitive.size(sizes))
    for operand in primitive.operands:
        if "edges" not in operand.axes:  # There may be one more offset than the limit.
            check_length(math.prod([sizes[axis] for axis in operand.axes]))
    return sizes


def _fitting(
    primitive: Primitive, scalars: Scalars, gpu: Gpu, candidates: list[Schedule]
) -> Iterator[tuple[Schedule, Plan]]:
    refusals = []
    for schedule in candidates:
        try:
            fitted = _resolver(primitive, scalars, gpu, schedule).plan(scalars, schedule)
        except DeviceLimitExceeded as refusal:
            refusals.append(refusal)
        else:
            yield schedule, fitted
    if len(refusals) == len(candidates):
        raise refusals[0]


class _Built:
    """A pipeline, and a test of whether other sizes would have given the same one."""

    def __init__(
        self, primitive: Primitive, scalars: Scalars, gpu: Gpu, schedule: Schedule
    ) -> None:
        stages = Stages(gpu, dict(zip(primitive.scalars, scalars, strict=True)))
        stages.sizes.update(primitive.derive(stages.sizes))
        for operand in primitive.operands:
            stages.operand(operand)
        primitive.add_stages(stages, schedule)
        built = stages.build.build(f"accy.pipeline.{primitive.operation}", primitive.version)
        self.resolver = Resolver(built, gpu.format, gpu.limits)
        self._calculator = Calculator(len(scalars))
        self._observations = [
            (decide, [*map(self._calculator.add, of)], outcome)
            for decide, of, outcome in dict.fromkeys(stages.observations)
        ]

    def serves(self, scalars: Scalars) -> bool:
        if not self._observations:
            return True
        value = self._calculator.run(scalars).__getitem__
        return all(decide(*map(value, of)) == outcome for decide, of, outcome in self._observations)


@functools.lru_cache(_KEPT)
def _built_for(primitive: Primitive, gpu: Gpu, schedule: Schedule) -> list[_Built]:
    return []  # It stays short, as each observation has only a few outcomes.


def _resolver(primitive: Primitive, scalars: Scalars, gpu: Gpu, schedule: Schedule) -> Resolver:
    known = _built_for(primitive, gpu, schedule)
    for built in known:
        if built.serves(scalars):
            return built.resolver
    known.append(built := _Built(primitive, scalars, gpu, schedule))
    return built.resolver
