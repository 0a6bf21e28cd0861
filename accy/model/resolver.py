"""Resolves a pipeline's derivations against one call's scalars and one device's limits."""

import math
from collections.abc import Iterator, Sequence
from numbers import Integral, Real

import numpy as np

from accy.errors import DeviceLimitExceeded, LaunchArgumentMismatch
from accy.model.derivation import Calculator, describe, substitute
from accy.model.device import ArtifactFormat, Limits
from accy.model.kernel import Kernel, ScalarParameter
from accy.model.launch import fold_grid
from accy.model.pipeline import Pipeline
from accy.model.plan import Plan, PlannedBuffer, PlannedStage
from accy.model.schedule import Schedule
from accy.model.validation import validate


class Resolver:
    """Validates a pipeline once, so that planning it at a new size is only arithmetic."""

    def __init__(self, pipeline: Pipeline, format: ArtifactFormat, limits: Limits) -> None:
        self.pipeline, self._format, self._limits = pipeline, format, limits
        kernels = validate(pipeline, format)
        self._refusals = [reason for kernel in kernels for reason in _excesses(kernel, limits)]
        self._calculator = calculator = Calculator(pipeline.scalar_count)
        self._bounds = [(calculator.add(b.of, is_extent=True), b) for b in pipeline.bounds]
        self._buffers = [
            [(np.dtype(b.dtype), calculator.add(b.extent, is_extent=True), b.zeroed) for b in group]
            for group in (pipeline.operands, pipeline.results, pipeline.intermediates)
        ]
        positions = {reference: position for position, reference in enumerate(pipeline.buffers)}
        self._stages = []
        self._arguments: dict[tuple[int, str], ScalarParameter] = {}  # By slot and dtype.
        for stage, kernel in zip(pipeline.stages, kernels, strict=True):
            grid = [substitute(axis, stage.scalars) for axis in kernel.launch.grid]
            arguments = []
            for derivation, parameter in zip(stage.scalars, kernel.scalars, strict=True):
                key = calculator.add(derivation), parameter.dtype
                self._arguments.setdefault(key, parameter)
                arguments.append([*self._arguments].index(key))
            buffers = tuple(map(positions.__getitem__, stage.buffers))
            slots = [calculator.add(axis, is_extent=True) for axis in grid]
            self._stages.append((kernel, slots, buffers, arguments))

    def plan(
        self, scalars: Sequence[float], schedule: Schedule | None = None, tuned: bool = False
    ) -> Plan:
        """A stage with an empty grid is left out."""
        pipeline, limits = self.pipeline, self._limits
        if len(scalars) != pipeline.scalar_count:
            raise LaunchArgumentMismatch(
                f"{pipeline.target} takes {pipeline.scalar_count} scalars, not {len(scalars)}"
            )
        values = self._calculator.run(scalars)
        for slot, bound in self._bounds:
            if values[slot] > bound.maximum:
                raise LaunchArgumentMismatch(
                    f"with the scalars {list(scalars)}, {describe(bound.of)} is {values[slot]}, "
                    f"over {pipeline.target}'s bound of {bound.maximum}; build or export it for "
                    "these sizes"
                )
        operands, results, intermediates = (
            tuple([PlannedBuffer(dtype, values[slot], zeroed) for dtype, slot, zeroed in group])
            for group in self._buffers
        )
        for buffer in (*operands, *results, *intermediates):
            check_buffer(buffer.type, buffer.length, limits)
        if self._refusals:
            raise DeviceLimitExceeded(self._refusals[0])
        typed = [
            _typed(values[slot], parameter) for (slot, _), parameter in self._arguments.items()
        ]
        stages = []
        for kernel, (x, y, z), buffers, arguments in self._stages:
            grid = fold_grid(values[x], values[y], values[z], limits.grid)
            if 0 not in grid:
                stages.append(
                    PlannedStage(kernel, grid, buffers, tuple([typed[i] for i in arguments]))
                )
        buffers_in_order = operands, results, intermediates
        return Plan(
            pipeline.target, self._format, *buffers_in_order, tuple(stages), schedule, tuned
        )


def check_buffer(dtype: np.dtype[np.generic], length: int, limits: Limits) -> None:
    if length * dtype.itemsize > limits.buffer_bytes:
        raise DeviceLimitExceeded(
            f"{length:,} elements of {dtype} need {length * dtype.itemsize:,} bytes, and this "
            f"device's limit for one buffer binding is {limits.buffer_bytes:,}; split the array, "
            "use a narrower dtype, or use another device"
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
    if parameter.dtype == "uint32" and type(value) is int and 0 <= value < 2**32:
        return np.uint32(value)  # The usual case, without the slow checks below.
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
