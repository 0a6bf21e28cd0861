"""Users' own kernels, and pipelines that chain them with ours."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from accy.api.naming import public_in_pipelines
from accy.api.program import Program
from accy.api.reduction import reduction_problem
from accy.api.scan import scan_problem
from accy.api.transpose import permutation
from accy.errors import InvalidArtifact, LaunchArgumentMismatch
from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, extent
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.pipeline import Buffer, Pipeline, Reference, Stage
from accy.model.validation import validate_kernel
from accy.ops.problem import REGISTRY, Problem
from accy.ops.transpose import Transpose
from accy.runtime import planner

# Adds stages to a pipeline, given a call's scalars and device.
_Step = Callable[[Pipeline, Sequence[float], Gpu], Pipeline]


@dataclass(frozen=True)
class KernelName:
    target: str
    version: int


@public_in_pipelines
def register_kernel(
    target: str,
    *,
    buffers: Mapping[str, tuple[DTypeLike, str]],
    scalars: Mapping[str, DTypeLike],
    groups: Derivation,
    threads: int,
    cuda: str | None = None,
    glsl: str | None = None,
    shared_bytes: int = 0,
    version: int = 1,
) -> KernelName:
    """Registers a kernel in either language or both, for `Builder.stage`.

    `buffers` gives each name a dtype and "read", "write" or "update". `scalars` gives each name
    uint32, int32 or float32. `groups` is derived from those scalars: `Scalar(0)` is the first.
    `shared_bytes` is the shared memory that the source declares, to hold to the device's limit.
    """
    codes = {ArtifactFormat.CUDA_PTX: cuda, ArtifactFormat.VULKAN_SPIRV: glsl}
    if not any(codes.values()) or not all(isinstance(c, str | None) for c in codes.values()):
        raise TypeError("give the kernel's source text as cuda=, glsl= or both")
    if not isinstance(target, str) or target.startswith("accy."):
        raise ValueError(f"target must be a name that does not start with 'accy.', not {target!r}")
    try:
        parameters: Any = [
            (name, np.dtype(d).name, access) for name, (d, access) in buffers.items()
        ]
        scalar_parameters: Any = [(name, np.dtype(d).name) for name, d in scalars.items()]
    except (AttributeError, TypeError, ValueError) as error:
        raise TypeError(
            f"buffers must be like {{'x': ('float32', 'read')}}, and scalars like "
            f"{{'count': 'uint32'}} ({error})"
        ) from error
    for name, dtype, _ in parameters:
        if glsl and dtype not in ("float32", "int32", "uint32"):
            raise TypeError(
                f"buffer {name} is {dtype}, and GLSL has only float32, int32 and uint32; declare "
                "it as uint32 words"
            )
    for format, code in codes.items():
        if code:
            kernel = Kernel(
                target,
                version,
                format,
                source="",
                entry="custom",
                buffers=tuple(BufferParameter(*fields) for fields in parameters),
                scalars=tuple(ScalarParameter(*fields) for fields in scalar_parameters),
                launch=Launch.derived(groups, threads),
                shared_bytes=operator.index(shared_bytes),
                code=code,
            )
            validate_kernel(kernel)
            REGISTRY.add_kernel(kernel)
    return KernelName(target, version)


class Builder:
    """Declares a pipeline's scalars and buffers, then its stages in order."""

    def __init__(self) -> None:
        self._declared = PipelineBuilder()
        self._steps: list[_Step] = []

    def scalar(self, bound: int | None = None) -> Scalar:
        """The next of the run-time scalars. With a bound, it must be an integer up to that."""
        return self._declared.scalar(bound)

    def operand(self, dtype: DTypeLike, size: Derivation) -> Reference:
        return self._declared.operand(np.dtype(dtype).name, size)

    def result(self, dtype: DTypeLike, size: Derivation, *, zeroed: bool = False) -> Reference:
        return self._declared.result(np.dtype(dtype).name, size, zeroed=zeroed)

    def intermediate(
        self, dtype: DTypeLike, size: Derivation, *, zeroed: bool = False
    ) -> Reference:
        return self._declared.intermediate(np.dtype(dtype).name, size, zeroed=zeroed)

    @public_in_pipelines
    def stage(
        self, kernel: KernelName, buffers: Sequence[Reference], scalars: Sequence[Derivation]
    ) -> None:
        """Launches a registered kernel, with its buffers and scalars in the order declared."""
        if not isinstance(kernel, KernelName):
            raise TypeError(f"kernel must come from register_kernel, not be {kernel!r}")
        self._look_up(*buffers)
        stage = Stage(kernel.target, kernel.version, tuple(buffers), tuple(scalars))
        self._steps.append(lambda pipeline, *_: replace(pipeline, stages=(*pipeline.stages, stage)))

    @public_in_pipelines
    def cumsum(self, x: Reference, y: Reference, *, exclusive: bool = False) -> None:
        """Writes `accy.cumsum(x, dtype=y's)` to y."""
        source, target = self._look_up(x, y)
        types = _real_dtypes(source, target)

        def problem(scalars: Sequence[float]) -> Problem:
            lines = 1, extent(source.extent, scalars), 1
            return scan_problem("sum", *types, lines, bool(exclusive))

        self._steps.append(partial(_include, problem, (x, y)))

    @public_in_pipelines
    def segment_sum(self, x: Reference, offsets: Reference, y: Reference) -> None:
        """Writes `accy.segment_sum(x, offsets, dtype=y's, mode="clip")` to y."""
        source, ends, target = self._look_up(x, offsets, y)
        if np.dtype(ends.dtype).kind not in "iu":
            raise TypeError(f"offsets must be integers, not {ends.dtype}")
        types = _real_dtypes(source, target)

        def problem(scalars: Sequence[float]) -> Problem:
            rows, segments = extent(source.extent, scalars), extent(target.extent, scalars)
            return reduction_problem("sum", (rows,), *types, ends.dtype, segments, ordered=False)

        self._steps.append(partial(_include, problem, (x, offsets, y)))

    @public_in_pipelines
    def transpose(
        self,
        x: Reference,
        y: Reference,
        shape: Sequence[Derivation],
        axes: Sequence[int] | None = None,
    ) -> None:
        """Writes `accy.transpose(x.reshape(shape), axes)` to y."""
        source, target = self._look_up(x, y)
        if source.dtype != target.dtype:
            raise TypeError(f"y must be {source.dtype} like x, not {target.dtype}")
        shape, order = tuple(shape), permutation(axes, len(shape))

        def problem(scalars: Sequence[float]) -> Problem:
            return Transpose.simplest(source.dtype, [extent(e, scalars) for e in shape], order)

        self._steps.append(partial(_include, problem, (x, y)))

    def finish(self, target: str, version: int = 1) -> Program:
        """The pipeline so far. It is validated for a device when it is first run or explained."""
        declared, steps = self._declared.build(target, version), tuple(self._steps)

        def pipeline_for(scalars: Sequence[float], gpu: Gpu) -> Pipeline:
            # Our operations' stages depend on the sizes and the device, so this waits for a call.
            pipeline = declared
            for step in steps:
                pipeline = step(pipeline, scalars, gpu)
            return pipeline

        return Program(pipeline_for, REGISTRY)

    def _look_up(self, *references: Reference) -> list[Buffer]:
        buffers = self._declared.build("", 1).buffers
        for reference in references:
            if not isinstance(reference, Reference) or reference not in buffers:
                raise InvalidArtifact(
                    f"{reference!r} is not one of this builder's operands, results or intermediates"
                )
        return [buffers[reference] for reference in references]


def _real_dtypes(x: Buffer, y: Buffer) -> tuple[np.dtype[Any], np.dtype[Any]]:
    types = np.dtype(x.dtype), np.dtype(y.dtype)
    if any(dtype.kind not in "biuf" for dtype in types):
        raise TypeError(f"a pipeline sums real numbers, and x and y are {x.dtype} and {y.dtype}")
    return types


def _include(
    problem_for: Callable[[Sequence[float]], Problem],
    references: Sequence[Reference],
    pipeline: Pipeline,
    scalars: Sequence[float],
    gpu: Gpu,
) -> Pipeline:
    problem = problem_for(scalars)
    plan = planner.plan(problem, gpu)
    needed = [buffer.length for buffer in plan.operands + plan.results]
    given = [extent(pipeline.buffers[reference].extent, scalars) for reference in references]
    if given != needed:
        raise LaunchArgumentMismatch(
            f"{problem.operation} needs buffers of sizes {needed}, not {given}"
        )
    assert plan.schedule
    inner = problem.pipeline(plan.schedule, gpu.format)
    return pipeline.then(inner, references, tuple(problem.scalars.values()))
