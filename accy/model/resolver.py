"""Resolves a pipeline's derivations against one call's scalars and one device's limits."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral, Real
from operator import gt, itemgetter
from typing import Any, NoReturn, TypeVar

import numpy as np

from accy.errors import DeviceLimitExceeded, LaunchArgumentMismatch, TooLarge
from accy.model.derivation import Calculator, describe, substitute
from accy.model.device import ArtifactFormat, Limits
from accy.model.kernel import Kernel, ScalarParameter
from accy.model.launch import fold_grid
from accy.model.pipeline import Pipeline
from accy.model.plan import Plan, PlannedBuffer, PlannedStage
from accy.model.schedule import Schedule
from accy.model.validation import validate

T = TypeVar("T")

_UINT32 = np.dtype(np.uint32)
# These skip the named tuples' own constructors, which are written in Python.
_as_buffer: Callable[[tuple[object, ...]], PlannedBuffer] = partial(tuple.__new__, PlannedBuffer)
_as_stage: Callable[[tuple[object, ...]], PlannedStage] = partial(tuple.__new__, PlannedStage)


class Resolver:
    """Validates a pipeline once, so that planning it at a new size is only arithmetic.

    Every mini-batch has a new size, so `plan` works out once whatever several stages share.
    """

    def __init__(self, pipeline: Pipeline, format: ArtifactFormat, limits: Limits) -> None:
        self.pipeline, self._format, self._limits = pipeline, format, limits
        kernels = validate(pipeline, format)
        self._refusals = [reason for kernel in kernels for reason in _excesses(kernel, limits)]
        self._calculator = calculator = Calculator(pipeline.scalar_count, format._index_bits)
        extent = partial(calculator.add, is_extent=True)
        self._bounds = [(extent(bound.of), bound) for bound in pipeline.bounds]
        self._buffers = [
            (np.dtype(b.dtype), extent(b.extent), b.zeroed) for b in pipeline.buffers.values()
        ]
        most = [(slot, bound.maximum) for slot, bound in self._bounds]
        most += [(slot, limits.buffer_bytes // dtype.itemsize) for dtype, slot, _ in self._buffers]
        self._most = dict(sorted(most, reverse=True))  # The least limit on each slot.
        positions = {reference: position for position, reference in enumerate(pipeline.buffers)}
        self._arguments: dict[tuple[int, str], ScalarParameter] = {}  # By slot and dtype.
        self._grids: list[tuple[int, ...]] = []
        self._stages = []
        for stage, kernel in zip(pipeline.stages, kernels, strict=True):
            arguments = []
            for derivation, parameter in zip(stage.scalars, kernel.scalars, strict=True):
                key = calculator.add(derivation), parameter.dtype
                self._arguments.setdefault(key, parameter)
                arguments.append([*self._arguments].index(key))
            grid = tuple(extent(substitute(axis, stage.scalars)) for axis in kernel.launch.grid)
            if grid not in self._grids:
                self._grids.append(grid)
            buffers = tuple(map(positions.__getitem__, stage.buffers))
            self._stages.append((kernel, self._grids.index(grid), buffers, _picker(arguments)))
        self._pick_arguments = _picker([slot for slot, _ in self._arguments])
        self._takes_only_words = all(dtype == "uint32" for _, dtype in self._arguments)

    def plan(
        self, scalars: Sequence[float], schedule: Schedule | None = None, tuned: bool = False
    ) -> Plan:
        """The plan for one call's scalars. A stage with an empty grid is left out."""
        pipeline, limit = self.pipeline, self._limits.grid
        if len(scalars) != pipeline.scalar_count:
            raise LaunchArgumentMismatch(
                f"{pipeline.target} takes {pipeline.scalar_count} scalars, not {len(scalars)}"
            )
        values = self._calculator.run(scalars)
        if self._refusals or any(map(gt, map(values.__getitem__, self._most), self._most.values())):
            self._refuse(scalars, values)
        buffers = tuple([_as_buffer((t, values[slot], z)) for t, slot, z in self._buffers])
        grids = [fold_grid(values[x], values[y], values[z], limit) for x, y, z in self._grids]
        typed = self._typed(self._pick_arguments(values))
        stages = [
            _as_stage((kernel, grids[grid], bound, pick(typed)))
            for kernel, grid, bound, pick in self._stages
            if 0 not in grids[grid]
        ]
        first = len(pipeline.operands)
        last = first + len(pipeline.results)
        by_role = buffers[:first], buffers[first:last], buffers[last:]
        return Plan(pipeline.target, self._format, *by_role, tuple(stages), schedule, tuned)

    def _typed(self, given: Sequence[Any]) -> list[np.generic]:
        if self._format is ArtifactFormat.CPU_NATIVE:
            return [*given]
        are_integers = self._takes_only_words and {*map(type, given)} == {int}
        if are_integers and min(given) >= 0 and max(given) < 2**32:
            return [*np.array(given, _UINT32).flat]
        return [*map(_typed, given, self._arguments.values())]

    def _refuse(self, scalars: Sequence[float], values: Sequence[int]) -> NoReturn:
        for slot, bound in self._bounds:
            if values[slot] > bound.maximum:
                raise LaunchArgumentMismatch(
                    f"with the scalars {list(scalars)}, {describe(bound.of)} is {values[slot]}, "
                    f"over {self.pipeline.target}'s bound of {bound.maximum}; build or export it "
                    "for these sizes"
                )
        for dtype, slot, _ in self._buffers:
            check_buffer(dtype, values[slot], self._limits)
        raise DeviceLimitExceeded(self._refusals[0])


def _picker(positions: Sequence[int]) -> Callable[[Sequence[T]], tuple[T, ...]]:
    """As `itemgetter`, but the function gives a tuple even for one position, or none."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return lambda values: tuple([values[position] for position in positions])


def check_buffer(dtype: np.dtype[np.generic], length: int, limits: Limits) -> None:
    if length * dtype.itemsize > limits.buffer_bytes:
        raise TooLarge(
            f"the call needs {length * dtype.itemsize:,} bytes in one buffer, and this device's "
            f"limit for one buffer binding is {limits.buffer_bytes:,}; split the array, use a "
            "narrower dtype, or use another device"
        )


def _excesses(kernel: Kernel, limits: Limits) -> Iterator[str]:
    for need, limit, what in (
        (math.prod(kernel.launch.threads), limits.threads, "threads in a group"),
        (kernel.shared_bytes, limits.shared_bytes, "bytes of shared memory"),
        (len(kernel.buffers), limits.buffers, "buffers"),
    ):
        if need > limit:
            yield (
                f"{kernel.target} needs {need:,} {what}, and this device's limit is {limit:,}; "
                "use a schedule that needs less, if there is one, fewer arrays, or another device"
            )


def _typed(value: object, parameter: ScalarParameter) -> np.generic:
    dtype = np.dtype(parameter.dtype)
    if dtype.kind == "f":
        fits = isinstance(value, Real)
    else:
        limits = np.iinfo(dtype)
        fits = isinstance(value, Integral) and limits.min <= int(value) <= limits.max
    if not fits:
        raise LaunchArgumentMismatch(f"{parameter.name} must be a {dtype}, not {value!r}")
    scalar: np.generic = dtype.type(value)
    return scalar
