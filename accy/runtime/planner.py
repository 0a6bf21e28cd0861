"""Picks a primitive's schedule on a device, and resolves its pipeline to a plan.

A pipeline is built and validated once. A call at a new size then only does some arithmetic.
"""

import functools
import math
from collections.abc import Iterator
from contextlib import suppress

from accy.errors import DeviceLimitExceeded, TooLarge
from accy.model.derivation import Calculator
from accy.model.device import Gpu, Processor, Target
from accy.model.pipeline import Pipeline
from accy.model.plan import NumPyPlan, Plan
from accy.model.resolver import Resolver
from accy.model.schedule import NUMPY, Schedule
from accy.primitives.primitive import MAX_LENGTH, Primitive, Sizes
from accy.primitives.stages import Stages
from accy.runtime.devices import cpu_backend
from accy.tuning.key import TuningKey, bucket, fingerprint
from accy.tuning.records import RECORDS

_KEPT = 1024  # Plans, and as many primitives' pipelines.

_SMALL = 2**8
_TILE = 2**16  # The elements that a thread of the CPU takes at once. They fit its own cache.

Scalars = tuple[int, ...]


def plan(
    primitive: Primitive,
    sizes: Sizes,
    target: Target,
    schedule: Schedule | None = None,
    compiles: bool = False,
) -> Plan:
    """With the schedule given, else this device's record, else the default.

    With `compiles`, the CPU's default is a kernel even if the sizes are small.
    """
    # A scalar that kernels lack is no word, and may equal another, as 0.0 does -0.0.
    planning = _cached_plan if primitive.is_compilable else _plan
    scalars = scalars_of(primitive, sizes)
    return planning(_planner(primitive, target, compiles), scalars, schedule, RECORDS.revision)


def schedules(
    primitive: Primitive, sizes: Sizes, target: Target, compiles: bool = False
) -> list[Schedule]:
    """The candidates within the device's limits, the default first. Raises if there is none."""
    planner, scalars = _planner(primitive, target, compiles), scalars_of(primitive, sizes)
    fitting = planner.fitting(scalars, planner.candidates(planner.checked_sizes(scalars)))
    return [each.schedule for each in fitting if each.schedule]


def pipeline(primitive: Primitive, sizes: Sizes, target: Target, schedule: Schedule) -> Pipeline:
    return (
        _planner(primitive, target, False).resolver(scalars_of(primitive, sizes), schedule).pipeline
    )


def scalars_of(primitive: Primitive, sizes: Sizes) -> Scalars:
    return tuple(map(sizes.__getitem__, primitive.scalars))


def tuning_key(primitive: Primitive, sizes: Sizes, target: Target) -> TuningKey:
    buckets = tuple(map(bucket, primitive.extents(primitive.derive(sizes))))
    label = primitive.family, primitive.operation, primitive.types
    return TuningKey(fingerprint(target), *label, buckets)


def is_small(elements: int) -> bool:
    """Whether the CPU uses NumPy for so few, and so compiles nothing."""
    return elements < _SMALL


def check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise TooLarge(
            f"{length:,} elements are past the limit of {MAX_LENGTH:,} that 32-bit indices set; "
            "split the input"
        )


class _Planner:
    """One primitive on one device, with the pipelines that have been built for it."""

    def __init__(self, primitive: Primitive, target: Target) -> None:
        self._primitive, self._target, self._fingerprint = primitive, target, fingerprint(target)
        # There may be one more offset than the limit.
        self._operands = {each.axes for each in primitive.operands if "edges" not in each.axes}
        # Each list stays short, as an observation has only a few outcomes.
        self._built: dict[Schedule, list[_Built]] = {}

    def plan(self, scalars: Scalars, schedule: Schedule | None, revision: object) -> Plan:
        primitive, target, sizes = self._primitive, self._target, self.checked_sizes(scalars)
        candidates = self.candidates(sizes)
        if schedule is not None:
            if schedule not in candidates:
                raise ValueError(
                    f"schedule {schedule} does not apply to this call on {target}; "
                    "pick one of accy.schedules(...) with the same arguments"
                )
            return self.planned(scalars, schedule)
        is_tuned = RECORDS.has_any(self._fingerprint, revision)
        record = RECORDS.find(tuning_key(primitive, sizes, target)) if is_tuned else None
        if record is not None and (recorded := self.offered(record.schedule, candidates)):
            with suppress(DeviceLimitExceeded):
                return self.planned(scalars, recorded, tuned=True)
        default = next(self.fitting(scalars, candidates))
        if record is not None:  # Only now, as a call that nothing can run says nothing of it.
            RECORDS.reject(record, f"{target} cannot run its schedule, {record.schedule}")
        return default

    def candidates(self, sizes: Sizes) -> list[Schedule]:
        assert isinstance(self._target, Gpu)
        return self._primitive.candidates(sizes, self._target)

    def offered(self, recorded: Schedule, candidates: list[Schedule]) -> Schedule | None:
        """The nearest candidate, as an accumulator may be wider than when the record was made.

        Options such as weights share a record too, and may leave no room for its launch bounds.
        """
        if recorded.threads > self._target.limits.threads:
            return None
        alike = [
            s
            for s in candidates
            if (s.algorithm, s.delays) == (recorded.algorithm, recorded.delays)
            and s.resident in (None, recorded.resident)
        ]

        def distance(s: Schedule) -> tuple[int, ...]:
            more_items = s.items - recorded.items
            return (
                abs(s.threads - recorded.threads),
                more_items > 0,
                abs(more_items),
                not s.resident,
            )

        return min(alike, key=distance, default=None)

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
                fitted = self.planned(scalars, schedule)
            except DeviceLimitExceeded as refusal:
                refusals.append(refusal)
            else:
                yield fitted
        if len(refusals) == len(candidates):
            raise refusals[0]

    def planned(self, scalars: Scalars, schedule: Schedule, tuned: bool = False) -> Plan:
        return self.resolver(scalars, schedule).plan(scalars, schedule, tuned)

    def resolver(self, scalars: Scalars, schedule: Schedule) -> Resolver:
        known = self._built.setdefault(schedule, [])
        for built in known:
            if built.serves(scalars):
                return built.resolver
        known.append(built := _Built(self._primitive, scalars, self._target, schedule))
        return built.resolver


class _CpuPlanner(_Planner):
    """NumPy is one more schedule. It is the default wherever compiling would not pay, or cannot."""

    def __init__(self, primitive: Primitive, target: Target, compiles: bool) -> None:
        super().__init__(primitive, target)
        self._compiles = compiles

    def plan(self, scalars: Scalars, schedule: Schedule | None, revision: object) -> Plan:
        is_default = schedule is None and not RECORDS.has_any(self._fingerprint, revision)
        if is_default and self._prefers_numpy(self.checked_sizes(scalars)):
            return self.planned(scalars, NUMPY)  # Listing the others would start the compiler.
        algorithm = schedule and schedule.algorithm
        if algorithm == self._primitive.cpu_algorithm and self._primitive.is_empty(
            self.checked_sizes(scalars)
        ):
            schedule = NUMPY  # There is nothing for a kernel to do.
        return super().plan(scalars, schedule, revision)

    def candidates(self, sizes: Sizes) -> list[Schedule]:
        assert isinstance(self._target, Processor)
        if not self._primitive.suits_cpu_kernels(sizes):
            return [NUMPY]
        if (backend := cpu_backend(self._target)).obstacle():
            if not self._prefers_numpy(sizes):
                backend.warn_of_obstacle()
            return [NUMPY]
        # All that have one size of tile give the same bits.
        most, algorithm = self._target.limits.threads, self._primitive.cpu_algorithm
        compiled = [Schedule(algorithm, most >> k, _TILE) for k in range(most.bit_length())]
        compiled.append(Schedule(algorithm, most, _TILE // 16))
        return [NUMPY, *compiled] if self._prefers_numpy(sizes) else [*compiled, NUMPY]

    def checked_sizes(self, scalars: Scalars) -> Sizes:
        return self._primitive.derive(dict(zip(self._primitive.scalars, scalars, strict=True)))

    def offered(self, recorded: Schedule, candidates: list[Schedule]) -> Schedule | None:
        """The process may have another number of threads than the one that tuned."""
        alike = [
            s for s in candidates if (s.algorithm, s.items) == (recorded.algorithm, recorded.items)
        ]
        return min(alike, key=lambda s: abs(s.threads - recorded.threads), default=None)

    def planned(self, scalars: Scalars, schedule: Schedule, tuned: bool = False) -> Plan:
        if schedule != NUMPY:
            return super().planned(scalars, schedule, tuned)
        primitive, format = self._primitive, self._target.format
        function = primitive.numpy_function(self.checked_sizes(scalars))
        return NumPyPlan(
            primitive.operation, format, (), (), (), (), NUMPY, tuned, function=function
        )

    def _prefers_numpy(self, sizes: Sizes) -> bool:
        primitive, threads = self._primitive, self._target.limits.threads
        is_alone_and_small = not self._compiles and is_small(primitive.size(sizes))
        return is_alone_and_small or primitive.is_faster_in_numpy(sizes, threads)


@functools.lru_cache(_KEPT)
def _planner(primitive: Primitive, target: Target, compiles: bool) -> _Planner:
    if isinstance(target, Gpu):
        return _Planner(primitive, target)
    return _CpuPlanner(primitive, target, compiles)


def _plan(planner: _Planner, scalars: Scalars, schedule: Schedule | None, revision: object) -> Plan:
    return planner.plan(scalars, schedule, revision)


_cached_plan = functools.lru_cache(_KEPT)(_plan)


class _Built:
    """A pipeline, and a test of whether other sizes would have given the same one."""

    def __init__(
        self, primitive: Primitive, scalars: Scalars, target: Target, schedule: Schedule
    ) -> None:
        stages = Stages(target, dict(zip(primitive.scalars, scalars, strict=True)))
        stages.sizes.update(primitive.derive(stages.sizes))
        for operand in primitive.operands:
            stages.operand(operand)
        (primitive.add_cpu_stages if stages.on_cpu else primitive.add_stages)(stages, schedule)
        built = stages.build.build(f"accy.pipeline.{primitive.operation}", 1)
        self.resolver = Resolver(built, target.format, target.limits)
        self._calculator = Calculator(len(scalars), 64)
        self._observations = [
            (decide, [*map(self._calculator.add, of)], outcome)
            for decide, of, outcome in dict.fromkeys(stages.observations)
        ]

    def serves(self, scalars: Scalars) -> bool:
        if not self._observations:
            return True
        value = self._calculator.run(scalars).__getitem__
        return all(decide(*map(value, of)) == outcome for decide, of, outcome in self._observations)
