"""Pipelines that chain users' own kernels with ours."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.axis import permutation
from accy.errors import InvalidArtifact, LaunchArgumentMismatch
from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, extent
from accy.model.device import Gpu
from accy.model.pipeline import Buffer, Pipeline, Reference
from accy.operations.declaration import public_in_pipelines
from accy.operations.inspection import dry_run
from accy.operations.scans import cumsum
from accy.operations.segments.reductions import segment_sum
from accy.operations.transposes import transpose
from accy.pipelines.kernel import RegisteredKernel
from accy.pipelines.program import Program
from accy.runtime import planner
from accy.runtime.arrays import Array
from accy.runtime.blank import Blank

_Inputs = Sequence[tuple[str, Sequence[Derivation]]]  # Each input's dtype and shape.
# Adds stages to a pipeline, given a call's scalars and device.
_Step = Callable[[PipelineBuilder, Sequence[float], Gpu], None]


class Builder:
    """Declares a pipeline's scalars and buffers, then its stages in order."""

    def __init__(self) -> None:
        self._declared = PipelineBuilder()
        self._steps: list[_Step] = []
        self._references: list[Reference] = []

    def scalar(self, bound: int | None = None) -> Scalar:
        """The next of the run-time scalars. With a bound, it must be an integer up to that."""
        return self._declared.scalar(bound)

    def operand(self, dtype: DTypeLike, size: Derivation) -> Reference:
        """The next input, of `size` elements."""
        return self._own(self._declared.operand(np.dtype(dtype).name, size))

    def result(self, dtype: DTypeLike, size: Derivation, *, zeroed: bool = False) -> Reference:
        """The next output. Unless it is `zeroed`, what no stage writes is unspecified."""
        return self._own(self._declared.result(np.dtype(dtype).name, size, zeroed=zeroed))

    def intermediate(
        self, dtype: DTypeLike, size: Derivation, *, zeroed: bool = False
    ) -> Reference:
        """Scratch between stages, declared as a `result` is."""
        return self._own(self._declared.intermediate(np.dtype(dtype).name, size, zeroed=zeroed))

    @public_in_pipelines
    def stage(
        self, kernel: RegisteredKernel, buffers: Sequence[Reference], scalars: Sequence[Derivation]
    ) -> None:
        """Launches a registered kernel, with its buffers and scalars in the order declared.

        A scalar is a derivation, or a constant of its own type.
        """
        if not isinstance(kernel, RegisteredKernel):
            raise TypeError(f"kernel must come from register_kernel, not be {kernel!r}")
        self._look_up(*buffers)
        self._steps.append(partial(_launch, kernel, tuple(buffers), tuple(scalars)))

    @public_in_pipelines
    def cumsum(self, x: Reference, y: Reference, *, exclusive: bool = False) -> None:
        """Writes `accy.cumsum(x, dtype=y's)` to y."""
        source, target = self._look_up_apart(x, y)
        _check_real(source, target)
        call = partial(cumsum, dtype=target.dtype, exclusive=bool(exclusive))
        self._steps.append(partial(_include, call, [(source.dtype, [source.extent])], (x, y)))

    @public_in_pipelines
    def segment_sum(self, x: Reference, offsets: Reference, y: Reference) -> None:
        """Writes `accy.segment_sum(x, offsets, dtype=y's, mode="clip")` to y.

        If y has several elements for each segment, then x has as many in each of its rows.
        """
        source, ends, target = self._look_up_apart(x, offsets, y)
        if np.dtype(ends.dtype).kind not in "iu":
            raise TypeError(f"offsets must be integers, not {ends.dtype}")
        _check_real(source, target)
        call = partial(segment_sum, dtype=target.dtype, mode="clip")

        def step(build: PipelineBuilder, scalars: Sequence[float], gpu: Gpu) -> None:
            size, edges, sums = (extent(each.extent, scalars) for each in (source, ends, target))
            width = sums // (edges - 1) if edges > 1 else 1
            shape = (size // width, width) if width else (0, 0)
            inputs = [(source.dtype, shape), (ends.dtype, (max(edges, 1),))]
            _include(call, inputs, (x, offsets, y), build, scalars, gpu)

        self._steps.append(step)

    @public_in_pipelines
    def transpose(
        self,
        x: Reference,
        y: Reference,
        shape: Sequence[Derivation],
        axes: Sequence[int] | None = None,
    ) -> None:
        """Writes `accy.transpose(x.reshape(shape), axes)` to y."""
        source, target = self._look_up_apart(x, y)
        if source.dtype != target.dtype:
            raise TypeError(f"y must be {source.dtype} like x, not {target.dtype}")
        call = partial(transpose, axes=permutation(axes, len(shape)))
        self._steps.append(partial(_include, call, [(source.dtype, tuple(shape))], (x, y)))

    def finish(self, target: str, version: int = 1) -> Program:
        """The pipeline so far. It is validated for a device when it is first run or explained."""
        declared, steps = copy.deepcopy(self._declared), tuple(self._steps)

        def pipeline_for(scalars: Sequence[float], gpu: Gpu) -> Pipeline:
            # The stages of accy's own operations depend on the sizes and the device, so the
            # pipeline is built only when it is called.
            build = copy.deepcopy(declared)
            for step in steps:
                step(build, scalars, gpu)
            return build.build(target, version)

        return Program(pipeline_for)

    def _own(self, reference: Reference) -> Reference:
        self._references.append(reference)
        return reference

    def _look_up_apart(self, *references: Reference) -> list[Buffer]:
        buffers = self._look_up(*references)
        if references[-1] in references[:-1]:
            raise InvalidArtifact("y is also an input; write to another intermediate or result")
        return buffers

    def _look_up(self, *references: Reference) -> list[Buffer]:
        for reference in references:
            # References are compared by identity, as another builder's may be equal.
            if not any(reference is own for own in self._references):
                raise InvalidArtifact(
                    f"{reference!r} is not one of this builder's operands, results or intermediates"
                )
        return [*map(self._declared.buffer, references)]


def _check_real(x: Buffer, y: Buffer) -> None:
    if any(np.dtype(each.dtype).kind not in "biuf" for each in (x, y)):
        raise TypeError(f"a pipeline sums real numbers, and x and y are {x.dtype} and {y.dtype}")


def _launch(
    kernel: RegisteredKernel,
    buffers: Sequence[Reference],
    derived: Sequence[Derivation],
    build: PipelineBuilder,
    scalars: Sequence[float],
    gpu: Gpu,
) -> None:
    # If the kernel has no source in the device's language, this picks the other one, and validation
    # reports the error.
    nearest = max(kernel._languages, key=lambda each: each.format is gpu.format)
    build.stage(nearest, buffers, derived)


def _include(
    call: partial[Array],
    inputs: _Inputs,
    references: Sequence[Reference],
    build: PipelineBuilder,
    scalars: Sequence[float],
    gpu: Gpu,
) -> None:
    """Adds the stages that the operation would launch for such arrays."""
    arrays = [
        Blank(tuple(extent(axis, scalars) for axis in shape), np.dtype(dtype), gpu)
        for dtype, shape in inputs
    ]
    (job,) = dry_run(call.func, *arrays, **call.keywords).jobs()
    plan, primitive = job.plan(), job.primitive
    needed = [buffer.length for buffer in plan.operands + plan.results]
    given = [extent(build.buffer(reference).extent, scalars) for reference in references]
    if given != needed:
        raise LaunchArgumentMismatch(
            f"{primitive.operation} needs buffers of sizes {needed}, not {given}"
        )
    build.include(job.pipeline(), references, planner.scalars_of(primitive, job.sizes))
