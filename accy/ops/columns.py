"""Segmented scans down the columns of [rows, width], as stages that several families include.

Lines along an axis, segments, and the carries between tiles are all scanned this way.
"""

from dataclasses import dataclass, replace
from typing import Literal

from accy.model.derivation import Derivation, ceil_div, maximum
from accy.model.device import ArtifactFormat, Gpu
from accy.model.schedule import Schedule
from accy.ops import look_back
from accy.ops.arithmetic import Arithmetic
from accy.ops.problem import is_serial
from accy.ops.stages import Argument, Stages
from accy.tuning.key import bucket

# The most rows that a GPU's thread walks: a float32 sum of so many stays accurate.
WALKED_ROWS = 256
_WALK = [Schedule("column_walk", threads, WALKED_ROWS) for threads in (128, 256)]


@dataclass(frozen=True)
class Patch:
    """What a thread that works alone moves at once. See patch.glsl."""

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


def tile_columns(width: int) -> int:
    return min(bucket(width), 32)


def tile_rows(schedule: Schedule, width: int) -> int:
    if is_serial(schedule) or schedule in _WALK:
        return schedule.items
    return schedule.threads // tile_columns(width) * schedule.items


def tile_shapes(format: ArtifactFormat, arithmetic: Arithmetic) -> list[tuple[int, int]]:
    """Threads and items, the default first. Items are odd, and fewer if they are wide."""
    cuda = format is ArtifactFormat.CUDA_PTX
    shapes = [(256, 31), (256, 15), (128, 31)] if cuda else [(256, 15), (128, 15)]
    return [(threads, items * 4 // arithmetic.nbytes) for threads, items in shapes]


def tile_bytes(stages: Stages, schedule: Schedule, columns: int) -> int:
    """The shared memory of tile.cuh or tile.glsl."""
    cuda = stages.format is ArtifactFormat.CUDA_PTX
    links = schedule.threads // 32 * columns if cuda else 2 * schedule.threads
    return (schedule.threads * schedule.items + 2 * links) * stages.arithmetic.nbytes


def tiled_algorithm(format: ArtifactFormat) -> str:
    return "look_back" if format is ArtifactFormat.CUDA_PTX else "reduce_then_scan"


def serial_schedules(width: int) -> list[Schedule]:
    # Whole rows make long streams, as in scan.py. A band of columns is a stream for each row.
    spans = (2064, 1040) if width <= 4 else (260, 68)
    return [Schedule("reduce_then_scan_serial", 32, items) for items in spans]


def candidates(device: Gpu, arithmetic: Arithmetic, rows: int, width: int) -> list[Schedule]:
    shapes = tile_shapes(device.format, arithmetic)
    tiled = [Schedule(tiled_algorithm(device.format), *shape) for shape in shapes]
    walk = _WALK if rows <= WALKED_ROWS else []
    if device.software:
        return serial_schedules(width) + walk + tiled
    # A walk takes its rows in turn, so it needs many columns for each to keep a GPU busy.
    return walk + tiled if rows <= 16 or width >= 1024 * rows else tiled + walk


@dataclass(frozen=True)
class ColumnScan:
    """One scan. The sizes here pick its kernels and the number of its stages."""

    schedule: Schedule
    rows: int
    width: int
    heads: Literal["periodic", "marked", "flagged"]  # See heads.glsl.
    reverse: bool = False
    line_of: str = ""  # If each line starts with an identity, the line that `row` is in.

    @property
    def name(self) -> str:
        """Differs between any two that add different stages."""
        across = f"{Patch.of(self.width)}_{tile_columns(self.width)}"
        return f"{self.schedule.algorithm}_{self._variant}_{across}_{self._levels}"

    def add_to(
        self,
        stages: Stages,
        x: Argument,
        y: Argument,
        marks: Argument | None,
        *,
        rows: Derivation,
        width: Derivation,
        period: Derivation = 1,
        exclusive: Derivation = 0,
    ) -> None:
        scalars = {"rows": rows, "width": width, "period": period, "exclusive": exclusive}
        x, y = x.read_as("x"), y.written_as("y")
        marked = [marks.read_as("marks")] if marks else []
        tiles = ceil_div(rows, tile_rows(self.schedule, self.width))
        if self.schedule.algorithm == "look_back":
            columns = tile_columns(self.width)
            state = look_back.state(stages, tiles, columns, ceil_div(width, columns))
            self._add(stages, "look_back", [x, y, *marked, state], scalars)
        elif self._levels == 1:
            stages.build.bound(tiles, 1)
            self._add(stages, "scan_tiles", [x, y, *marked], scalars)
        else:
            totals = stages.partials("totals", tiles * width)
            bases = stages.partials("bases", tiles * width)
            restarts = stages.words("restarts", tiles)
            self._add(stages, "reduce_tiles", [x, totals, *marked, restarts], scalars)
            self._of_totals.add_to(stages, totals, bases, restarts, rows=tiles, width=width)
            self._add(stages, "scan_tiles", [x, y, *marked, bases.read_as("bases")], scalars)

    @property
    def _of_totals(self) -> "ColumnScan":
        tiles = -(-self.rows // tile_rows(self.schedule, self.width))
        return replace(self, rows=tiles, heads="flagged", line_of="")

    @property
    def _levels(self) -> int:
        one_pass = self.schedule.algorithm == "look_back"
        return 1 if one_pass or self._of_totals.rows <= 1 else 1 + self._of_totals._levels

    @property
    def _variant(self) -> str:
        initial = f"_initial{'s' * (self.line_of != '0')}" if self.line_of else ""
        shape = f"{self.schedule.threads}x{self.schedule.items}"
        return f"{self.heads}{'_reverse' * self.reverse}{initial}_{shape}"

    def _add(
        self, stages: Stages, entry: str, arguments: list[Argument], scalars: dict[str, Derivation]
    ) -> None:
        x, y, *rest = arguments
        threads, height = self.schedule.threads, tile_rows(self.schedule, self.width)
        variant = f"{stages.variant(x, y)}_{self._variant}"
        if any(argument.parameter.name == "bases" for argument in rest):
            variant += "_from_bases"
        constants: dict[str, int | str] = {
            "ITEMS": self.schedule.items,
            "REVERSE": int(self.reverse),
            f"HEADS_{self.heads}": 1,
            **({"LINE_OF": self.line_of} if self.line_of else {}),
        }
        if is_serial(self.schedule) or self.schedule in _WALK:
            patch = Patch(1, 4, quads=False)
            if stages.format is not ArtifactFormat.CUDA_PTX:
                patch = Patch.of(self.width, 16 if is_serial(self.schedule) else 4)
                if not is_serial(self.schedule) and not patch.quads:
                    patch = Patch(1, 1, quads=False)  # Or its accesses would not coalesce.
            patch.bound(stages, scalars["width"])
            x = x.in_quads(patch.quads and not self.line_of)
            y = y.in_quads(patch.quads and entry == "scan_tiles")
            stages.add(
                f"columns_serial.{entry}",
                f"{variant}_{patch}",
                [x, y, *rest],
                scalars,
                groups=lambda rows, width, *_: ceil_div(
                    ceil_div(rows, height) * ceil_div(width, patch.columns), threads
                ),
                threads=threads,
                constants=constants | patch.constants,
            )
            return
        columns = tile_columns(self.width)
        shared_bytes = tile_bytes(stages, self.schedule, columns)
        if entry == "look_back":
            constants |= look_back.constants(stages, threads, columns)
            shared_bytes += look_back.shared_bytes(stages, columns)
        stages.add(
            f"columns.{entry}",
            f"{variant}_by{columns}",
            arguments,
            scalars,
            groups=lambda rows, width, *_: ceil_div(rows, height) * ceil_div(width, columns),
            threads=threads,
            constants=constants | {"COLUMNS": columns},
            shared_bytes=shared_bytes,
        )
