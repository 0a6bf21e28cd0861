"""A pipeline: the stages of one operation and the buffers between them, for any size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum

from accy.model.derivation import Derivation, extent


class Role(Enum):
    OPERAND = "operand"
    RESULT = "result"
    INTERMEDIATE = "intermediate"


@dataclass(frozen=True)
class Buffer:
    dtype: str
    extent: Derivation
    zeroed: bool = False


@dataclass(frozen=True)
class Reference:
    role: Role
    index: int

    def __str__(self) -> str:
        return f"{self.role.value} {self.index}"


@dataclass(frozen=True)
class Stage:
    target: str
    version: int
    buffers: tuple[Reference, ...]
    scalars: tuple[Derivation, ...]


@dataclass(frozen=True)
class Bound:
    of: Derivation  # Most often one scalar.
    maximum: int


@dataclass(frozen=True)
class Pipeline:
    target: str
    version: int
    operands: tuple[Buffer, ...]
    results: tuple[Buffer, ...]
    intermediates: tuple[Buffer, ...]
    scalar_count: int
    stages: tuple[Stage, ...]
    bounds: tuple[Bound, ...] = ()

    @property
    def buffers(self) -> dict[Reference, Buffer]:
        """Every buffer: operands, then results, then intermediates."""
        groups = zip(Role, (self.operands, self.results, self.intermediates), strict=True)
        return {
            Reference(role, index): buffer
            for role, group in groups
            for index, buffer in enumerate(group)
        }

    def then(
        self, inner: Pipeline, arguments: Sequence[Reference], scalars: Sequence[int]
    ) -> Pipeline:
        """This pipeline, followed by `inner` at the given values of its scalars.

        `arguments` are the buffers here that stand for its operands and results.
        """
        scratch = tuple(replace(b, extent=extent(b.extent, scalars)) for b in inner.intermediates)
        added = [
            Reference(Role.INTERMEDIATE, len(self.intermediates) + index)
            for index in range(len(scratch))
        ]
        outer = dict(zip(inner.buffers, [*arguments, *added], strict=True))
        stages = tuple(
            replace(
                stage,
                buffers=tuple(outer[reference] for reference in stage.buffers),
                scalars=tuple(extent(derivation, scalars) for derivation in stage.scalars),
            )
            for stage in inner.stages
        )
        return replace(
            self, intermediates=self.intermediates + scratch, stages=self.stages + stages
        )
