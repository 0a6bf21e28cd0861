"""The rules that a pipeline must keep before any stage of it is launched."""

from collections.abc import Iterator
from numbers import Real
from typing import get_args

from accy.errors import InvalidArtifact
from accy.model.derivation import faults
from accy.model.device import ArtifactFormat
from accy.model.kernel import Access, Kernel, ScalarDtype
from accy.model.pipeline import Pipeline, Role, Stage
from accy.model.registry import Registry

MOST_SCALARS = 32  # Vulkan promises 128 bytes of push constants.
_BUFFER_DTYPES = (
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128"),
)


def validate(pipeline: Pipeline, format: ArtifactFormat) -> list[Kernel]:
    """Each stage's kernel. Raises InvalidArtifact, naming the stage and the rule."""
    where = f"pipeline {pipeline.target!r}"
    _refuse(where, _pipeline_faults(pipeline))
    registry, kernels = Registry(pipeline.kernels), []
    for position, stage in enumerate(pipeline.stages):
        place = f"{where}, stage {position} ({stage.target!r})"
        _refuse(place, _name_faults(stage.target, stage.version))
        kernel = registry.find(stage.target, stage.version, format)
        if kernel is None:
            raise InvalidArtifact(f"{place}: no entry of version {stage.version} in {format.name}")
        _refuse(place, _kernel_faults(kernel))
        _refuse(place, _stage_faults(pipeline, stage, kernel))
        kernels.append(kernel)
    _refuse(where, _flow_faults(pipeline, kernels))
    return kernels


def validate_kernel(kernel: Kernel) -> None:
    _refuse(f"kernel {kernel.target!r}", _kernel_faults(kernel))


def _flow_faults(pipeline: Pipeline, kernels: list[Kernel]) -> Iterator[str]:
    """Finds the buffers that would be read, or returned, before anything has written them."""
    filled = {
        r for r, buffer in pipeline.buffers.items() if buffer.zeroed or r.role is Role.OPERAND
    }
    for position, (stage, kernel) in enumerate(zip(pipeline.stages, kernels, strict=True)):
        for reference, parameter in zip(stage.buffers, kernel.buffers, strict=True):
            if parameter.access != "write" and reference not in filled:
                yield f"stage {position} reads {reference}, not zeroed, before any stage writes it"
        filled.update(stage.buffers)
    if not pipeline.results:
        yield "no results"
    for reference in pipeline.buffers:
        if reference.role is Role.RESULT and reference not in filled:
            yield f"no stage writes {reference}"


def _refuse(place: str, broken_rules: Iterator[str]) -> None:
    for rule in broken_rules:
        raise InvalidArtifact(f"{place}: {rule}")


def _name_faults(target: str, version: int) -> Iterator[str]:
    if not target:
        yield "empty target"
    if version < 1:
        yield f"version {version}, where versions start at 1"


def _pipeline_faults(pipeline: Pipeline) -> Iterator[str]:
    yield from _name_faults(pipeline.target, pipeline.version)
    if not pipeline.stages:
        yield "no stages"
    for bound in pipeline.bounds:
        for fault in faults(bound.of, pipeline.scalar_count):
            yield f"{fault} in a bound"
    for reference, buffer in pipeline.buffers.items():
        if buffer.dtype not in _BUFFER_DTYPES:
            yield f"{reference} is {buffer.dtype}, which no kernel takes"
        for fault in faults(buffer.extent, pipeline.scalar_count):
            yield f"{fault} in the extent of {reference}"


def _stage_faults(pipeline: Pipeline, stage: Stage, kernel: Kernel) -> Iterator[str]:
    if len(stage.buffers) != len(kernel.buffers):
        yield f"{len(stage.buffers)} buffers, where the kernel takes {len(kernel.buffers)}"
    if len(stage.scalars) != len(kernel.scalars):
        yield f"{len(stage.scalars)} scalars, where the kernel takes {len(kernel.scalars)}"
    buffers = pipeline.buffers
    for reference, parameter in zip(stage.buffers, kernel.buffers, strict=True):
        if reference not in buffers:
            yield f"buffer reference {reference} is out of range"
        elif not parameter.takes(buffers[reference].dtype):
            given = buffers[reference].dtype
            yield f"{reference} is {given}, where the kernel takes {parameter.dtype}"
        elif reference.role is Role.OPERAND and parameter.access != "read":
            yield f"the kernel would write to {reference}"
        elif parameter.access != "read" and stage.buffers.count(reference) > 1:
            yield f"{reference} is written, and is passed twice"
    for derivation in stage.scalars:
        if not isinstance(derivation, Real):  # The resolver checks a constant's type.
            yield from faults(derivation, pipeline.scalar_count)


def _kernel_faults(kernel: Kernel) -> Iterator[str]:
    yield from _name_faults(kernel.target, kernel.version)
    names = [buffer.name for buffer in kernel.buffers] + [scalar.name for scalar in kernel.scalars]
    identifiers = {name for name in names if isinstance(name, str) and name.isidentifier()}
    if len(identifiers) < len(names):
        yield f"the parameters {names} are not distinct identifiers"
    if not kernel.buffers:
        yield "no buffers"
    for buffer in kernel.buffers:
        if buffer.dtype not in _BUFFER_DTYPES:
            yield f"buffer {buffer.name} is {buffer.dtype}, and not one of {_BUFFER_DTYPES}"
        if buffer.access not in get_args(Access):
            yield f"buffer {buffer.name} is for {buffer.access!r}, not one of {get_args(Access)}"
    if len(kernel.scalars) > MOST_SCALARS and kernel.format is not ArtifactFormat.CPU_NATIVE:
        yield f"{len(kernel.scalars)} scalars, of at most {MOST_SCALARS}; pass some in a buffer"
    for scalar in kernel.scalars:
        if scalar.dtype not in get_args(ScalarDtype):
            yield f"scalar {scalar.name} is {scalar.dtype}, and not one of {get_args(ScalarDtype)}"
    if not all(isinstance(threads, int) and threads > 0 for threads in kernel.launch.threads):
        yield f"threads must be positive integers, not {kernel.launch.threads}"
    for axis in kernel.launch.grid:
        for fault in faults(axis, len(kernel.scalars)):
            yield f"{fault} in the kernel's launch"
