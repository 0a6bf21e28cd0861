"""The stages of a segment reduction in which every tile takes an equal share of rows plus ends."""

from accy.model.derivation import Binary, Derivation, ceil_div
from accy.model.device import ArtifactFormat
from accy.model.schedule import Schedule
from accy.ops import columns
from accy.ops.arithmetic import Arithmetic
from accy.ops.problem import group_scan_bytes, is_serial
from accy.ops.segment_stages import Segments
from accy.ops.stages import HELPER_THREADS, Argument

_FLAT = [(256, 16), (128, 16), (128, 8)]


def group_schedules(format: ArtifactFormat, arithmetic: Arithmetic, width: int) -> list[Schedule]:
    shapes = _FLAT if width == 1 else columns.tile_shapes(format, arithmetic)
    return [Schedule("merge_path", *shape) for shape in shapes]


def serial_schedules(width: int) -> list[Schedule]:
    # A thread adds a patch at a time, and no more of them than keeps a float32 sum accurate.
    shares = (2064, 1040) if width <= 4 else (252, 124)
    return [Schedule("merge_path_serial", 32, share) for share in shares]


def merge_path(
    segments: Segments, schedule: Schedule, positions: int, decreasing: Argument | None
) -> str:
    """`positions` is at least the rows plus the segments. Returns a name for the stages."""
    if is_serial(schedule):
        return _serial(segments, schedule, positions, decreasing)
    if segments.known_width == 1:
        return _flat(segments, schedule, decreasing)
    return _wide(segments, schedule, positions, decreasing)


def _flat(segments: Segments, schedule: Schedule, decreasing: Argument | None) -> str:
    stages, threads, items = segments.stages, schedule.threads, schedule.items
    # A group's loads start at a multiple of four, up to three rows before its share.
    tiling = _Tiling(segments, threads * items - 4, 1, decreasing)
    link_bytes = 2 * stages.arithmetic.nbytes  # A flag beside a partial, padded.
    tile_bytes = threads * items * (stages.arithmetic.nbytes + 1)  # A sum and a mark for each row.
    segments.add(
        "merge_path.reduce_tiles",
        f"{threads}x{items}",
        [segments.x.in_quads(), segments.offsets, segments.y, *tiling.arguments],
        groups=lambda rows, count, _: tiling.count(rows, count),
        threads=threads,
        shared_bytes=tile_bytes + group_scan_bytes(stages.format, threads, items // 4, link_bytes),
        constants=tiling.constants | {"ITEMS": items},
    )
    carries = [argument.read_as(argument.parameter.name) for argument in tiling.arguments]
    segments.add(
        "merge_path.join_tiles",
        str(tiling.share),
        [segments.offsets, segments.y, *carries],
        groups=lambda rows, count, _: ceil_div(tiling.count(rows, count), HELPER_THREADS),
        shared_bytes=group_scan_bytes(stages.format, HELPER_THREADS, 0, link_bytes),
        constants=tiling.constants,
    )
    return "flat"


def _wide(
    segments: Segments, schedule: Schedule, positions: int, decreasing: Argument | None
) -> str:
    stages, band = segments.stages, columns.tile_columns(segments.known_width)
    tiling = _Tiling(segments, columns.tile_rows(schedule, segments.known_width), 1, decreasing)
    restarts = stages.words("restarts", tiling.tiles)
    segments.add(
        "merge_columns.reduce_tiles",
        f"{schedule.threads}x{schedule.items}_by{band}",
        [segments.x, segments.offsets, segments.y, *tiling.arguments, restarts],
        groups=lambda rows, count, width: tiling.count(rows, count) * ceil_div(width, band),
        threads=schedule.threads,
        shared_bytes=columns.tile_bytes(stages, schedule, band) + tiling.share // 8 + 32,
        constants=tiling.constants | {"ITEMS": schedule.items, "COLUMNS": band},
    )
    scans = columns.tiled_schedules(stages.format, stages.arithmetic)
    scan = next(s for s in scans if (s.threads, s.items) == (schedule.threads, schedule.items))
    return tiling.join(scan, restarts, positions)


def _serial(
    segments: Segments, schedule: Schedule, positions: int, decreasing: Argument | None
) -> str:
    stages, patch = segments.stages, columns.Patch.of(segments.known_width)
    patch.bound(stages, segments.width)
    # Each row is offered to each segment of a gang, which only a cheap operator repays.
    gang = patch.rows if stages.arithmetic.nbytes == 4 else 1
    tiling = _Tiling(segments, schedule.items, gang, decreasing)
    restarts = stages.words("restarts", tiling.tiles)
    y = segments.y.in_quads(patch.quads and gang * patch.columns % 4 == 0)
    segments.add(
        "merge_serial.reduce_tiles",
        f"{schedule.threads}x{schedule.items}_{patch}",
        [segments.x.in_quads(patch.quads), segments.offsets, y, *tiling.arguments, restarts],
        groups=lambda rows, count, width: ceil_div(
            tiling.count(rows, count) * ceil_div(width, patch.columns), schedule.threads
        ),
        threads=schedule.threads,
        constants=tiling.constants | patch.constants,
    )
    scan = columns.serial_schedules(gang * segments.known_width)[0]
    return f"{patch}_{tiling.join(scan, restarts, positions)}"


class _Tiling:
    """Splits the positions into tiles, and holds what they leave for one another."""

    def __init__(
        self, segments: Segments, share: int, gang: int, decreasing: Argument | None
    ) -> None:
        self.segments, self.share, self.gang = segments, share, gang
        self.constants = {"SHARE": share, "GANG": gang}
        self.tiles = self.count(segments.rows, segments.count)
        self.width = segments.width * gang
        stages, flag = segments.stages, [decreasing] if decreasing else []
        splits = stages.words("splits", self.tiles + 1)
        segments.add(
            "merge_path.split",
            f"{share}_{gang}{'_unless_flagged' * len(flag)}",
            [segments.offsets, splits, *flag],
            groups=lambda rows, count, _: ceil_div(self.count(rows, count) + 1, HELPER_THREADS),
            constants=self.constants | {"HAS_FLAG": len(flag)},
        )
        carries = [stages.partials(name, self.tiles * self.width) for name in ("heads", "tails")]
        self.arguments = [splits.read_as("splits"), *carries]

    def count(self, rows: Derivation, segments: Derivation) -> Binary:
        return ceil_div(rows + ceil_div(segments, self.gang), self.share)

    def join(self, schedule: Schedule, restarts: Argument, positions: int) -> str:
        """Scans the tails, and puts each tile's head together with what comes before it."""
        segments, stages = self.segments, self.segments.stages
        splits, heads, tails = self.arguments
        carries = stages.partials("carries", self.tiles * self.width)
        known = -(-positions // self.share), self.gang * segments.known_width
        scan = columns.ColumnScan(schedule, *known, "flagged")
        scan.add_to(stages, tails, carries, restarts, rows=self.tiles, width=self.width)
        stages.add(
            "merge_columns.join_tiles",
            stages.variant(heads, segments.y),
            [segments.y, splits, heads.read_as("heads"), carries.read_as("carries")],
            {"tiles": self.tiles, "width": self.width, "count": segments.count * segments.width},
            groups=lambda tiles, width, _: ceil_div(tiles * width, HELPER_THREADS),
            constants={},
        )
        return scan.name
