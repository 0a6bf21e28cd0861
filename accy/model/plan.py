"""A plan: a pipeline resolved for one call, as plain data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from accy.model.device import ArtifactFormat, Triple
from accy.model.kernel import Kernel
from accy.model.schedule import Schedule


# These are named tuples because a call at a new size makes dozens, and tuples are quick to make.
class PlannedBuffer(NamedTuple):
    type: np.dtype[np.generic]
    length: int
    zeroed: bool = False

    @property
    def nbytes(self) -> int:
        return self.length * self.type.itemsize


class PlannedStage(NamedTuple):
    kernel: Kernel
    grid: Triple
    buffers: tuple[int, ...]  # Positions among the operands, results and intermediates.
    scalars: tuple[np.generic, ...]

    def __repr__(self) -> str:
        return f"<stage {self.target}: {_shape(self.grid)} groups of {_shape(self.threads)}>"

    @property
    def target(self) -> str:
        return self.kernel.target

    @property
    def threads(self) -> Triple:
        return self.kernel.launch.threads


class PassSummary(NamedTuple):
    """One pass over the data, which may take several stages."""

    work: str  # The operations that it does, or "map" for elementwise work alone.
    stored_bytes: int
    reason: str  # Why that is stored.


# Compared by identity, which makes a plan a cheap key for what a back end prepares from it.
@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """What a call launches. It prints as a table."""

    target: str
    format: ArtifactFormat
    operands: tuple[PlannedBuffer, ...]
    results: tuple[PlannedBuffer, ...]
    intermediates: tuple[PlannedBuffer, ...]
    stages: tuple[PlannedStage, ...]
    schedule: Schedule | None = None
    tuned: bool = False
    chunks: int = 1  # If the call is streamed. The stages are then those of the first chunk.
    passes: tuple[PassSummary, ...] = ()
    is_fused: bool = False  # Whether it is a fused function's, and so prints its passes too.

    @property
    def scratch_bytes(self) -> int:
        return sum(buffer.nbytes for buffer in self.intermediates)

    def __repr__(self) -> str:
        rows = [("pass", "work", "bytes stored", "because")] + [
            (str(position), each.work, f"{each.stored_bytes:,}", each.reason)
            for position, each in enumerate(self.passes)
        ]
        return f"{self._launches()}\n{table(rows)}" if self.is_fused else self._launches()

    def _launches(self) -> str:
        rows = [("stage", "target", "grid", "threads")] + [
            (str(position), stage.target, _shape(stage.grid), _shape(stage.threads))
            for position, stage in enumerate(self.stages)
        ]
        what = f"schedule {self.schedule}" if self.schedule else self.target
        each = f", for each of {self.chunks:,} chunks" if self.chunks > 1 else ""
        return (
            f"{self.format.name}, {what}{' (tuned)' if self.tuned else ''}, "
            f"{self.scratch_bytes:,} bytes of scratch{each}\n{table(rows)}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class NumPyPlan(Plan):
    """A plan that NumPy runs. In place of stages, it has a function from operands to results."""

    function: Callable[..., list[NDArray[np.generic]]] = field(kw_only=True)

    def _launches(self) -> str:
        return (
            super()._launches()
            if self.stages
            else f"NumPy, with nothing compiled{' (tuned)' if self.tuned else ''}"
        )


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _shape(axes: Triple) -> str:
    return str(axes[0]) if math.prod(axes[1:]) == 1 else " x ".join(map(str, axes))
