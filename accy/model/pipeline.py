"""A pipeline: the stages of one operation and the buffers between them, for any size."""

from dataclasses import dataclass
from enum import Enum

from accy.model.derivation import Derivation
from accy.model.kernel import Kernel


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
    of: Derivation  # The size that is limited, which is most often one scalar.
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
    kernels: tuple[Kernel, ...]  # The kernels that the stages name, each once.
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
