"""Resolves a pipeline's derivations against one call's scalars and one device's limits."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np

from accy.errors import DeviceLimitExceeded, LaunchArgumentMismatch
from accy.model.derivation import describe, evaluate, extent
from accy.model.device import ArtifactFormat, Limits
from accy.model.kernel import Kernel, ScalarParameter
from accy.model.pipeline import Buffer, Pipeline
from accy.model.plan import Plan, PlannedBuffer, PlannedStage
from accy.model.validation import validate


def resolve(
    pipeline: Pipeline, scalars: Sequence[float], format: ArtifactFormat, limits: Limits
) -> Plan:
    """Validates the pipeline, and plans it. A stage with an empty grid is left out."""
    kernels = validate(pipeline, format)
    _check_scalars(pipeline, scalars)

    def sized(buffers: tuple[Buffer, ...]) -> tuple[PlannedBuffer, ...]:
        planned = [PlannedBuffer(b.dtype, extent(b.extent, scalars), b.zeroed) for b in buffers]
        for buffer in planned:
            check_buffer(buffer, limits)
        return tuple(planned)

    operands, results, intermediates = map(
        sized, (pipeline.operands, pipeline.results, pipeline.intermediates)
    )
    positions = {reference: position for position, reference in enumerate(pipeline.buffers)}
    stages = []
    for stage, kernel in zip(pipeline.stages, kernels, strict=True):
        _check_kernel(kernel, limits)
        values = [evaluate(derivation, scalars) for derivation in stage.scalars]
        arguments = tuple(map(_typed, values, kernel.scalars))
        grid = kernel.launch.resolve(values, limits.grid)
        if 0 not in grid:
            buffers = tuple(positions[reference] for reference in stage.buffers)
            stages.append(PlannedStage(kernel, grid, buffers, arguments))
    return Plan(pipeline.target, format, operands, results, intermediates, tuple(stages))


def check_buffer(buffer: PlannedBuffer, limits: Limits) -> None:
    if buffer.nbytes > limits.buffer_bytes:
        raise DeviceLimitExceeded(
            f"{buffer.length:,} elements of {buffer.dtype} need {buffer.nbytes:,} bytes, and this "
            f"device's limit for one buffer binding is {limits.buffer_bytes:,}; split the array, "
            "use a narrower dtype, or use another device"
        )


def _check_scalars(pipeline: Pipeline, scalars: Sequence[float]) -> None:
    if len(scalars) != pipeline.scalar_count:
        raise LaunchArgumentMismatch(
            f"{pipeline.target} takes {pipeline.scalar_count} scalars, not {len(scalars)}"
        )
    for bound in pipeline.bounds:
        if (value := extent(bound.of, scalars)) > bound.maximum:
            raise LaunchArgumentMismatch(
                f"with the scalars {list(scalars)}, {describe(bound.of)} is {value}, over "
                f"{pipeline.target}'s bound of {bound.maximum}; build or export it for these sizes"
            )


def _check_kernel(kernel: Kernel, limits: Limits) -> None:
    for need, limit, what in (
        (math.prod(kernel.launch.threads), limits.threads, "threads in a group"),
        (kernel.shared_bytes, limits.shared_bytes, "bytes of shared memory"),
        (len(kernel.buffers), limits.buffers, "buffers"),
    ):
        if need > limit:
            raise DeviceLimitExceeded(
                f"{kernel.target} needs {need:,} {what}, and this device's limit is {limit:,}; "
                "use a schedule that needs less, if there is one, or another device"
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
