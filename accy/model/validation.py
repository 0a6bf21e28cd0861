"""The rules that a pipeline must keep before any stage of it is launched."""

from collections.abc import Iterator

from accy.errors import InvalidArtifact
from accy.model.derivation import faults
from accy.model.device import ArtifactFormat
from accy.model.kernel import Kernel
from accy.model.pipeline import Pipeline, Role, Stage
from accy.model.registry import Registry


def validate(pipeline: Pipeline, registry: Registry, format: ArtifactFormat) -> list[Kernel]:
    """Each stage's kernel. Raises InvalidArtifact, naming the stage and the rule."""
    where = f"pipeline {pipeline.target!r}"
    _refuse(where, _pipeline_faults(pipeline))
    kernels = []
    for position, stage in enumerate(pipeline.stages):
        place = f"{where}, stage {position} ({stage.target!r})"
        _refuse(place, _name_faults(stage.target, stage.version))
        kernel = registry.kernel(stage.target, stage.version, format)
        if kernel is None:
            raise InvalidArtifact(f"{place}: no entry of version {stage.version} in {format.name}")
        _refuse(place, _stage_faults(pipeline, stage, kernel))
        kernels.append(kernel)
    return kernels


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
        if not 0 <= bound.scalar < pipeline.scalar_count:
            yield f"bound index {bound.scalar} is out of range for {pipeline.scalar_count} scalars"
    for reference, buffer in pipeline.buffers.items():
        for fault in faults(buffer.extent, pipeline.scalar_count):
            yield f"{fault} in the extent of {reference.role.value} {reference.index}"


def _stage_faults(pipeline: Pipeline, stage: Stage, kernel: Kernel) -> Iterator[str]:
    if len(stage.buffers) != len(kernel.buffers):
        yield f"{len(stage.buffers)} buffers, where the kernel takes {len(kernel.buffers)}"
    if len(stage.scalars) != len(kernel.scalars):
        yield f"{len(stage.scalars)} scalars, where the kernel takes {len(kernel.scalars)}"
    buffers = pipeline.buffers
    for reference, parameter in zip(stage.buffers, kernel.buffers, strict=True):
        name = f"{reference.role.value} {reference.index}"
        if reference not in buffers:
            yield f"buffer reference {name} is out of range"
        elif buffers[reference].dtype != parameter.dtype:
            yield f"{name} is {buffers[reference].dtype}, where the kernel takes {parameter.dtype}"
        elif reference.role is Role.OPERAND and parameter.access != "read":
            yield f"the kernel would write to {name}"
    for derivation in stage.scalars:
        yield from faults(derivation, pipeline.scalar_count)
    for axis in kernel.launch.grid:
        for fault in faults(axis, len(kernel.scalars)):
            yield f"{fault} in the kernel's launch"
