"""Kernels and pipelines, found by target and version."""

from accy.errors import InvalidArtifact
from accy.model.device import ArtifactFormat
from accy.model.kernel import Kernel
from accy.model.pipeline import Pipeline


class Registry:
    def __init__(self) -> None:
        self._kernels: dict[tuple[str, int, ArtifactFormat], Kernel] = {}
        self._pipelines: dict[tuple[str, int], Pipeline] = {}

    def add_kernel(self, kernel: Kernel) -> None:
        key = kernel.target, kernel.version, kernel.format
        if key in self._kernels:
            raise InvalidArtifact(
                f"kernel {kernel.target} version {kernel.version} is already registered for "
                f"{kernel.format.name}; give this one another target or version"
            )
        self._kernels[key] = kernel

    def add_pipeline(self, pipeline: Pipeline) -> None:
        key = pipeline.target, pipeline.version
        if key in self._pipelines:
            raise InvalidArtifact(
                f"pipeline {pipeline.target} version {pipeline.version} is already registered; "
                "give this one another target or version"
            )
        self._pipelines[key] = pipeline

    def kernel(self, target: str, version: int, format: ArtifactFormat) -> Kernel | None:
        return self._kernels.get((target, version, format))

    def pipeline(self, target: str, version: int) -> Pipeline | None:
        return self._pipelines.get((target, version))
