"""The stages of a segment reduction in which every tile takes an equal share of rows plus ends."""

from dataclasses import replace

from accy.model.derivation import Binary, Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat
from accy.model.schedule import Schedule
from accy.ops import columns
from accy.ops.arithmetic import Arithmetic
from accy.ops.kernels import HELPER_THREADS, declare, group_scan_bytes, is_serial, tag
from accy.ops.patch import Patch
from accy.ops.segment_stages import Segments
from accy.ops.stages import Argument

_FLAT = [(256, 16), (128, 16), (128, 8)]
_STEPS = [(1.5, (3, 3)), (6, (4, 2)), (16, (4, 1))]  # Each for mean lengths below its number.


def group_schedules(format: ArtifactFormat, arithmetic: Arithmetic, width: int) -> list[Schedule]:
    shapes = _FLAT if width == 1 else columns.tile_shapes(format, arithmetic)
    return [Schedule("merge_path", *shape) for shape in shapes]


def serial_schedules(width: int) -> list[Schedule]:
    # A thread adds a patch at a time, and no more of them than keeps a float32 sum accurate.
    shares = (2064, 1040) if width <= 4 else (252, 124)
    return [Schedule("merge_path_serial", 32, share) for share in shares]


def merge_path(segments: Segments, schedule: Schedule, decreasing: Argument | None) -> None:
    width = segments.known.width
    if width == 1 and not is_serial(schedule):
        # A group's loads start at a multiple of four, up to three rows before its share.
        tiling = _Tiling(segments, schedule.threads * schedule.items - 4, decreasing)
        _reduce_flat(tiling, schedule)
    else:
        tiling = _Tiling(segments, columns.tile_rows(schedule, width), decreasing)
        (_reduce_serial if is_serial(schedule) else _reduce_columns)(tiling, schedule)
    if width == 1:
        _join_flat(tiling)
    else:
        _join_columns(tiling, schedule)


class _Tiling:
    """Splits the rows and segment ends into tiles, and holds what those leave for one another."""

    def __init__(self, segments: Segments, share: int, decreasing: Argument | None) -> None:
        self.segments, self.share = segments, share
        self.tiles = self.count(segments.rows, segments.count)
        stages, flag = segments.stages, [decreasing] if decreasing else []
        splits = stages.words("splits", self.tiles + 1)
        arguments = [segments.offsets, splits, *flag]
        kernel = declare(  # With no arithmetic, so that every operator and dtype shares it.
            stages.format,
            "merge_split.split",
            f"{tag(segments.offsets.parameter.dtype)}_{share}{'_unless_flagged' * len(flag)}",
            [argument.parameter for argument in arguments],
            ["rows", "segments"],
            groups=ceil_div(self.count(Scalar(0), Scalar(1)) + 1, HELPER_THREADS),
            threads=HELPER_THREADS,
            constants={"SHARE": share, "HAS_FLAG": len(flag)},
        )
        stages.build.stage(kernel, [a.buffer for a in arguments], [segments.rows, segments.count])
        self.left = [
            splits.read_as("splits"),
            *(stages.partials(name, self.tiles * segments.width) for name in ("heads", "tails")),
        ]
        if segments.known.width != 1:
            self.left.append(stages.words("restarts", self.tiles))

    def count(self, rows: Derivation, segments: Derivation) -> Binary:
        return ceil_div(rows + segments, self.share)


def _reduce_flat(tiling: _Tiling, schedule: Schedule) -> None:
    segments, threads, items = tiling.segments, schedule.threads, schedule.items
    format, nbytes = segments.stages.format, segments.stages.arithmetic.nbytes
    tile_bytes = threads * items * (nbytes + 1)  # A sum and a mark for each row.
    segments.add(
        "merge_path.reduce_tiles",
        f"{threads}x{items}",
        [segments.x.in_quads(), segments.offsets, segments.y, *tiling.left],
        groups=lambda rows, count, _: tiling.count(rows, count),
        threads=threads,
        # A link is a flag beside a partial, padded.
        shared_bytes=tile_bytes + group_scan_bytes(format, threads, items // 4, 2 * nbytes),
        constants={"SHARE": tiling.share, "ITEMS": items},
    )


def _reduce_columns(tiling: _Tiling, schedule: Schedule) -> None:
    segments = tiling.segments
    band = columns.tile_columns(segments.known.width)
    segments.add(
        "merge_columns.reduce_tiles",
        f"{schedule.threads}x{schedule.items}_by{band}",
        [segments.x, segments.offsets, segments.y, *tiling.left],
        groups=lambda rows, count, width: tiling.count(rows, count) * ceil_div(width, band),
        threads=schedule.threads,
        shared_bytes=columns.tile_bytes(segments.stages, schedule, band) + tiling.share // 8 + 32,
        constants={"SHARE": tiling.share, "ITEMS": schedule.items, "COLUMNS": band},
    )


def _reduce_serial(tiling: _Tiling, schedule: Schedule) -> None:
    segments = tiling.segments
    patch, ends = Patch.of(segments.known.width), 1
    patch.bound(segments.stages, segments.width)
    if patch.rows > 1:
        rows, ends = _step(segments)
        patch = Patch(rows, patch.columns, quads=False)  # A step starts at any row.
    x, y = segments.x.in_quads(patch.quads), segments.y.in_quads(patch.quads)
    segments.add(
        "merge_serial.walk_tiles",
        f"{schedule.threads}x{schedule.items}_{patch}_{ends}",
        [x, segments.offsets, y, *tiling.left],
        groups=lambda rows, count, width: ceil_div(
            tiling.count(rows, count) * ceil_div(width, patch.columns), schedule.threads
        ),
        threads=schedule.threads,
        constants={"SHARE": tiling.share, "ENDS": ends, **patch.constants},
    )


def _step(segments: Segments) -> tuple[int, int]:
    """The rows and the segment ends that a thread takes at once, to suit the mean length."""
    rows, count, width = segments.known
    if width > 1 or segments.stages.arithmetic.nbytes > 4:  # Each end costs a pass over the rows.
        return 4, 1
    return next((step for mean, step in _STEPS if rows < mean * count), (8, 1))


def _join_flat(tiling: _Tiling) -> None:
    segments, stages = tiling.segments, tiling.segments.stages
    left = [argument.read_as(argument.parameter.name) for argument in tiling.left]
    segments.add(
        "merge_path.join_tiles",
        str(tiling.share),
        [segments.offsets, segments.y, *left],
        groups=lambda rows, count, _: ceil_div(tiling.count(rows, count), HELPER_THREADS),
        shared_bytes=group_scan_bytes(
            stages.format, HELPER_THREADS, 0, 2 * stages.arithmetic.nbytes
        ),
        constants={"SHARE": tiling.share},
    )


def _join_columns(tiling: _Tiling, schedule: Schedule) -> None:
    """Scans the tails, and puts each tile's head together with what comes before it."""
    segments, stages, known = tiling.segments, tiling.segments.stages, tiling.segments.known
    if is_serial(schedule):
        schedule = columns.serial_schedules(known.width)[0]
    else:
        schedule = replace(schedule, algorithm=columns.tiled_algorithm(stages.format))
    tiles = -(-(known.rows + known.segments) // tiling.share)
    scan = columns.ColumnScan(schedule, tiles, known.width, "flagged")
    splits, heads, tails, restarts = tiling.left
    carries = stages.partials("carries", tiling.tiles * segments.width)
    scan.add_to(stages, tails, carries, restarts, rows=tiling.tiles, width=segments.width)
    stages.add(
        "merge_columns.join_tiles",
        stages.variant(heads, segments.y),
        [segments.y, splits, heads.read_as("heads"), carries.read_as("carries")],
        {"tiles": tiling.tiles, "width": segments.width},
        groups=lambda tiles, width: ceil_div(tiles * width, HELPER_THREADS),
        constants={},
    )
