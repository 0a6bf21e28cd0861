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

_KEPT = 1024  # Plans, and as many primitives' pipelines.

Scalars = tuple[int, ...]


def plan(primitive: Primitive, sizes: Sizes, gpu: Gpu, schedule: Schedule | None = None) -> Plan:
    """With the schedule given, else this device's record, else the default."""
    scalars = scalars_of(primitive, sizes)
    return _cached_plan(_planner(primitive, gpu), scalars, schedule, RECORDS.revision)


def schedules(primitive: Primitive, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
    """The candidates within the device's limits, the default first. Raises if there is none."""
    planner, scalars = _planner(primitive, gpu), scalars_of(primitive, sizes)
    fitting = planner.fitting(scalars, primitive.candidates(planner.checked_sizes(scalars), gpu))
    return [each.schedule for each in fitting if each.schedule]


def pipeline(primitive: Primitive, sizes: Sizes, gpu: Gpu, schedule: Schedule) -> Pipeline:
    return _planner(primitive, gpu).resolver(scalars_of(primitive, sizes), schedule).pipeline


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


class _Planner:
    """One primitive on one device, with the pipelines that have been built for it."""

    def __init__(self, primitive: Primitive, gpu: Gpu) -> None:
        self._primitive, self._gpu, self._fingerprint = primitive, gpu, fingerprint(gpu)
        # There may be one more offset than the limit.
        self._operands = {each.axes for each in primitive.operands if "edges" not in each.axes}
        # Each list stays short, as an observation has only a few outcomes.
        self._built: dict[Schedule, list[_Built]] = {}

    def plan(self, scalars: Scalars, schedule: Schedule | None, revision: object) -> Plan:
        primitive, gpu, sizes = self._primitive, self._gpu, self.checked_sizes(scalars)
        candidates = primitive.candidates(sizes, gpu)
        if schedule is not None:
            if schedule not in candidates:
                raise ValueError(
                    f"schedule {schedule} does not apply to this call on {gpu}; "
                    "pick one of accy.schedules(...) with the same arguments"
                )
            return self.resolver(scalars, schedule).plan(scalars, schedule)
        is_tuned = RECORDS.has_any(self._fingerprint, revision)
        record = RECORDS.find(tuning_key(primitive, sizes, gpu)) if is_tuned else None
        if record is not None and (recorded := _as_offered(record.schedule, candidates)):
            with suppress(DeviceLimitExceeded):
                return self.resolver(scalars, recorded).plan(scalars, recorded, tuned=True)
        default = next(self.fitting(scalars, candidates))
        if record is not None:  # Only now, as a call that nothing can run says nothing of it.
            RECORDS.reject(record, f"{gpu} cannot run its schedule, {record.schedule}")
        return default

    def checked_sizes(self, scalars: Scalars) -> Sizes:
        sizes = self._primitive.derive(dict(zip(self._primitive.scalars, scalars, strict=True)))
        check_length(self._primitive.size(sizes))
        for axes in self._operands:
            check_length(math.prod(map(sizes.__getitem__, axes)))
        return sizes

    def fitting(self, scalars: Scalars, candidates: list[Schedule]) -> Iterator[Plan]:
        refusals = []
        for schedule in candidates:
            try:
                fitted = self.resolver(scalars, schedule).plan(scalars, schedule)
            except DeviceLimitExceeded as refusal:
                refusals.append(refusal)
            else:
                yield fitted
        if len(refusals) == len(candidates):
            raise refusals[0]

    def resolver(self, scalars: Scalars, schedule: Schedule) -> Resolver:
        known = self._built.setdefault(schedule, [])
        for built in known:
            if built.serves(scalars):
                return built.resolver
        known.append(built := _Built(self._primitive, scalars, self._gpu, schedule))
        return built.resolver


_planner = functools.lru_cache(_KEPT)(_Planner)
_cached_plan = functools.lru_cache(_KEPT)(_Planner.plan)


def _as_offered(recorded: Schedule, candidates: list[Schedule]) -> Schedule | None:
    """An accumulator may be wider than when the record was made. A thread then takes fewer."""
    shape = recorded.algorithm, recorded.threads
    alike = [
        s for s in candidates if (s.algorithm, s.threads) == shape and s.items <= recorded.items
    ]
    return max(alike, key=lambda schedule: schedule.items, default=None)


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
