"""What the stages of a segment reduction share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from accy.model.derivation import Derivation
from accy.ops.kernels import HELPER_THREADS, tag
from accy.ops.stages import Argument, Stages


class Sizes(NamedTuple):
    rows: int
    segments: int
    width: int


@dataclass(frozen=True)
class Segments:
    """Reduces x, of [rows, width], to y, of [count, width]."""

    stages: Stages
    x: Argument
    offsets: Argument
    y: Argument
    rows: Derivation
    count: Derivation
    width: Derivation
    known: Sizes  # They pick the kernels.

    @property
    def variant(self) -> str:
        return f"{self.stages.variant(self.x, self.y)}_by_{tag(self.offsets.parameter.dtype)}"

    def add(
        self,
        name: str,
        variant: str,
        arguments: Sequence[Argument],
        *,
        groups: Callable[[Derivation, Derivation, Derivation], Derivation],
        threads: int = HELPER_THREADS,
        constants: Mapping[str, int | str],
        shared_bytes: int = 0,
    ) -> None:
        """A kernel whose scalars are the rows, the segments and the width."""
        self.stages.add(
            name,
            f"{self.variant}_{variant}",
            arguments,
            {"rows": self.rows, "segments": self.count, "width": self.width},
            groups=groups,
            threads=threads,
            constants=constants,
            shared_bytes=shared_bytes,
        )
