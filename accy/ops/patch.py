"""What a thread that works alone moves at once. See patch.glsl."""

from dataclasses import dataclass

from accy.model.derivation import Derivation, ceil_div, maximum
from accy.ops.stages import Stages


@dataclass(frozen=True)
class Patch:
    rows: int
    columns: int
    quads: bool

    @classmethod
    def of(cls, width: int, most_columns: int = 16) -> "Patch":
        if 0 < width <= 4:
            return cls(4, width, quads=True)
        if width % 4:
            return cls(1, min(most_columns, 8), quads=False)
        return cls(1, min(width & -width or 4, most_columns), quads=True)

    @property
    def constants(self) -> dict[str, int]:
        return {"PATCH_ROWS": self.rows, "COLUMNS": self.columns, "WHOLE_ROWS": int(self.rows > 1)}

    def __str__(self) -> str:
        return f"{self.rows}by{self.columns}{'q' * self.quads}"

    def bound(self, stages: Stages, width: Derivation) -> None:
        """Holds a pipeline to the widths that its kernels were compiled for."""
        if self.rows > 1:
            stages.build.bound(width, self.columns)
        if self.quads:  # Rounding up to a multiple leaves only a multiple as it is.
            rounded = ceil_div(width, self.columns) * self.columns
            stages.build.bound(ceil_div(rounded, maximum(width, 1)), 1)
