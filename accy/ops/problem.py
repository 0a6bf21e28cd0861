"""What a family of operations tells the planner."""

from collections.abc import Hashable
from typing import Protocol

from accy.model.builder import PipelineBuilder
from accy.model.device import ArtifactFormat, Gpu
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule

# Kernels count elements in 32 bits. This leaves room for the tiles that hang over the end.
MAX_LENGTH = 2**32 - 2**21


class Problem(Hashable, Protocol):
    """One call, less its data. Frozen, so that it can key a cache."""

    @property
    def family(self) -> str: ...

    @property
    def version(self) -> int: ...

    @property
    def operation(self) -> str: ...

    @property
    def types(self) -> str:
        """The input's and the result's dtypes, as a tag."""

    @property
    def extents(self) -> tuple[int, ...]:
        """The sizes that decide which schedule is best."""

    @property
    def size(self) -> int:
        """The most that a kernel has to count to."""

    @property
    def scalars(self) -> dict[str, int]:
        """The pipeline's scalars, in order, by name."""

    def candidates(self, device: Gpu) -> list[Schedule]:
        """Every schedule that is right for this problem, the default first."""

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        """The schedule's stages, in a format's language."""


def finish(build: PipelineBuilder, problem: Problem) -> Pipeline:
    return build.build(f"accy.pipeline.{problem.operation}", problem.version)


class Wrapper:
    """A problem that puts stages around `inner`, and shares its schedules and tuning records."""

    inner: Problem

    family = property(lambda self: self.inner.family)
    version = property(lambda self: self.inner.version)
    operation = property(lambda self: self.inner.operation)
    types = property(lambda self: self.inner.types)
    extents = property(lambda self: self.inner.extents)
    scalars = property(lambda self: self.inner.scalars)

    @property
    def size(self) -> int:
        return self.inner.size

    def candidates(self, device: Gpu) -> list[Schedule]:
        return self.inner.candidates(device)
