"""Segmented scans down the columns of [rows, width], as stages that several families include.

Lines along an axis, segments, and the carries between tiles are all scanned this way.
"""

from dataclasses import dataclass, replace
from typing import Literal

from accy.model.derivation import Derivation, ceil_div
from accy.model.device import ArtifactFormat, Gpu
from accy.model.schedule import Schedule
from accy.ops import look_back
from accy.ops.arithmetic import Arithmetic
from accy.ops.kernels import is_serial
from accy.ops.patch import Patch
from accy.ops.stages import Argument, Stages
from accy.tuning.key import bucket

# The most rows that a GPU's thread walks: a float32 sum of so many stays accurate.
WALKED_ROWS = 256
_WALK = [Schedule("column_walk", threads, WALKED_ROWS) for threads in (128, 256)]


def tile_columns(width: int) -> int:
    return min(bucket(width), 32)


def _threads_work_alone(schedule: Schedule) -> bool:
    return is_serial(schedule) or schedule in _WALK


def tile_rows(schedule: Schedule, width: int) -> int:
    if _threads_work_alone(schedule):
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
        elif self._of_totals.rows <= 1:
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
    def _variant(self) -> str:
        initial = f"_initial{'s' * (self.line_of != '0')}" if self.line_of else ""
        shape = f"{self.schedule.threads}x{self.schedule.items}"
        return f"{self.heads}{'_reverse' * self.reverse}{initial}_{shape}"

    def _add(
        self, stages: Stages, entry: str, arguments: list[Argument], scalars: dict[str, Derivation]
    ) -> None:
        variant = f"{stages.variant(*arguments[:2])}_{self._variant}"
        if any(argument.parameter.name == "bases" for argument in arguments):
            variant += "_from_bases"
        add = self._add_by_thread if _threads_work_alone(self.schedule) else self._add_by_group
        add(stages, entry, variant, arguments, scalars)

    @property
    def _constants(self) -> dict[str, int | str]:
        return {
            "ITEMS": self.schedule.items,
            "REVERSE": int(self.reverse),
            f"HEADS_{self.heads}": 1,
            **({"LINE_OF": self.line_of} if self.line_of else {}),
        }

    def _add_by_thread(
        self,
        stages: Stages,
        entry: str,
        variant: str,
        arguments: list[Argument],
        scalars: dict[str, Derivation],
    ) -> None:
        threads, height = self.schedule.threads, tile_rows(self.schedule, self.width)
        patch = Patch(1, 4, quads=False)
        if stages.format is not ArtifactFormat.CUDA_PTX:
            patch = Patch.of(self.width, 16 if is_serial(self.schedule) else 4)
            if not is_serial(self.schedule) and not patch.quads:
                patch = Patch(1, 1, quads=False)  # Or its accesses would not coalesce.
        patch.bound(stages, scalars["width"])
        x, y, *rest = arguments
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
            constants=self._constants | patch.constants,
        )

    def _add_by_group(
        self,
        stages: Stages,
        entry: str,
        variant: str,
        arguments: list[Argument],
        scalars: dict[str, Derivation],
    ) -> None:
        threads, height = self.schedule.threads, tile_rows(self.schedule, self.width)
        columns, constants = tile_columns(self.width), self._constants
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
