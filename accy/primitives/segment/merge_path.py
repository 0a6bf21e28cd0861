"""The stages of a segment reduction in which every tile takes an equal share of rows plus ends."""

from functools import lru_cache, partial

from accy.expressions.routines import Patch
from accy.model.derivation import ceil_div
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.column_tile import (
    ColumnTile,
    in_row,
    lanes_within_rows,
    most_lanes,
    tile_columns,
)
from accy.primitives.scan import columns
from accy.primitives.segment.reduction import Reduction
from accy.primitives.stages import HELPER_THREADS, Argument
from accy.primitives.tiles import (
    QUAD,
    bound_width,
    group_scan_bytes,
    has_lines_of,
    is_serial,
    launch_bounds,
    patch_constants,
    patch_for,
    segmented_bytes,
    with_resident,
)
from accy.tuning.key import bucket

_FLAT = [(256, 16), (128, 16), (128, 8)]
# With more items, a wide accumulator's registers and shared memory leave room for few groups.
_FLAT_AND_WIDE = [(128, 4), (64, 4)]
_BANDS = [(256, 32), (128, 32), (128, 64)]
_BAND_BYTES = 64  # The most that a lane's vector of accumulators may take.
_NARROW = 16  # Teams that walk down rows of so few columns would each read a part of a cache line.
# Each entry is a limit on the mean length of a segment, and the (rows, segment ends) that a serial
# thread takes in one step below that limit.
_STEPS = [(1.5, (3, 3)), (6, (4, 2)), (16, (4, 1))]


@lru_cache(64)
def group_schedules(gpu: Gpu, nbytes: int, is_flat: bool) -> list[Schedule]:
    flat = _FLAT if nbytes <= 8 else _FLAT_AND_WIDE + _FLAT
    shapes = flat if is_flat else columns.tile_shapes(gpu, nbytes)
    return [Schedule("merge_path", *shape) for shape in shapes]


def band_schedules(gpu: Gpu, width: int) -> list[Schedule]:
    """There are none for an export, whose tiles may not move vectors."""
    if gpu.exports or width <= _NARROW:
        return []
    return with_resident([Schedule("merge_bands", *shape) for shape in _BANDS], gpu, 256)


def serial_schedules(width: int) -> list[Schedule]:
    # A thread adds its patches one after another, so a tile has no more of them than a float32 sum
    # can take accurately.
    tiles = (2064, 1040) if width <= 4 else (252, 124)
    return [Schedule("merge_path_serial", 32, items) for items in tiles]


class MergePath:
    """Splits the rows and segment ends into tiles, reduces each, and joins what they leave."""

    def __init__(self, reduction: Reduction, schedule: Schedule) -> None:
        self.reduction, self.schedule, self.stages = reduction, schedule, reduction.stages
        if schedule.algorithm == "merge_bands":
            self.tile_items = schedule.threads // self._band()[0] * schedule.items
        elif reduction.is_flat and not is_serial(schedule):
            # A group's loads start at a multiple of four, up to three rows before its tile.
            self.tile_items = schedule.threads * schedule.items - 4
        else:
            height = partial(columns.tile_rows, schedule)
            self.tile_items = self.stages.observe(height, reduction.width)
        self.tiles = ceil_div(reduction.rows + reduction.segments, self.tile_items)
        self.constants = {"TILE_ITEMS": self.tile_items}
        self.splits = self.stages.scratch(self.tiles + 1)
        self.first_parts, self.carries = self._for_each_tile(), self._for_each_tile()
        self.tile_heads = None if reduction.is_flat else self.stages.scratch(self.tiles)

    def add(self, decreasing: Argument | None) -> None:
        """If the flag `decreasing` is set, these stages store nothing."""
        self._split(decreasing)
        left = {"first_parts": self.first_parts, "carries": self.carries}
        left |= {"tile_heads": self.tile_heads} if self.tile_heads else {}
        buffers = {"splits": self.splits} | {name: each.written() for name, each in left.items()}
        if is_serial(self.schedule):
            self._walk_tiles(buffers)
        elif self.schedule.algorithm == "merge_bands":
            self._reduce_bands(buffers)
        else:
            (self._reduce_flat if self.reduction.is_flat else self._reduce_columns)(buffers)
        (self._join_flat if self.reduction.is_flat else self._join_columns)()

    def _for_each_tile(self) -> Argument:
        return self.stages.accumulators(self.reduction.operator, self.tiles * self.reduction.width)

    def _split(self, decreasing: Argument | None) -> None:
        self.stages.add(  # This stage takes no operator, so every reduction shares its kernel.
            "segment/merge_split.split",
            {"splits": self.splits.written()} | ({"flag": decreasing} if decreasing else {}),
            {"rows": self.reduction.rows, "segments": self.reduction.segments},
            groups=ceil_div(self.tiles + 1, HELPER_THREADS),
            constants=self.constants | {"HAS_FLAG": int(decreasing is not None)},
            functions=[self.reduction.offset_at],
        )

    def _reduce_flat(self, buffers: dict[str, Argument]) -> None:
        reduction, threads, items = self.reduction, self.schedule.threads, self.schedule.items
        nbytes = reduction.operator.nbytes
        tile_bytes = threads * items * (nbytes + 1)  # A total and a flag for each row.
        scan_bytes = group_scan_bytes(self.stages, threads, items // 4, segmented_bytes(nbytes))
        quad = QUAD._replace(within_line=has_lines_of(self.stages, reduction.load, 4))
        shapes = [quad._replace(overhangs=False), None] if self.stages.is_cuda else [quad]
        reduction.add(
            "merge_path.reduce_tiles",
            buffers,
            [*map(reduction.load.as_load, shapes), reduction.storing()],
            groups=self.tiles,
            threads=threads,
            shared_bytes=tile_bytes + scan_bytes,
            constants=self.constants | {"ITEMS": items} | launch_bounds(self.schedule),
        )

    def _band(self) -> tuple[int, int]:
        """The lanes in a team, and the columns in each one's vector."""
        reduction, stages = self.reduction, self.stages
        most = most_lanes(stages, reduction.operator, reduction.load, reduction.store)
        # `room` accumulators fit in a lane's vector. A shader's vector has four columns, or one.
        room = _BAND_BYTES // bucket(reduction.operator.nbytes)
        lanes = lanes_within_rows(stages, min(most, room) if room >= 4 else 1, reduction.width)
        return stages.observe(tile_columns, ceil_div(reduction.width, lanes)), lanes

    def _reduce_bands(self, buffers: dict[str, Argument]) -> None:
        reduction, threads, (team, lanes) = self.reduction, self.schedule.threads, self._band()
        nbytes = lanes * reduction.operator.nbytes
        batch = 1 if reduction.is_long else min(max(_BAND_BYTES // nbytes, 2), 8)
        shapes = [in_row(lanes), None] if self.stages.is_cuda else [in_row(lanes)]
        constants = {"TEAM": team, "VECTOR_ITEMS": lanes, "BATCH": batch}
        # Light arithmetic fits the 64 registers that half occupancy leaves. More might spill.
        is_light = nbytes <= 16 and batch > 1 and len(reduction.load.along_last_axis()) <= 2
        constants |= launch_bounds(self.schedule, 1024 if is_light else 0)
        reduction.add(
            "merge_bands.reduce_bands",
            buffers,
            [*map(reduction.load.as_load, shapes), *map(reduction.storing, shapes)],
            groups=self.tiles * ceil_div(reduction.width, team * lanes),
            threads=threads,
            shared_bytes=4 * (self.tile_items + threads // team) + threads * nbytes + 16,
            constants=self.constants | constants,
        )

    def _reduce_columns(self, buffers: dict[str, Argument]) -> None:
        reduction, schedule, stages = self.reduction, self.schedule, self.stages
        tile = ColumnTile.of(stages, reduction.operator, reduction.width, reduction.load)
        # Each segment's result is stored on its own, so these vectors never run across rows.
        most = most_lanes(stages, reduction.operator, reduction.store)
        stored = lanes_within_rows(stages, most, reduction.width)
        shapes = [in_row(stored), None] if stages.is_cuda else [in_row(stored)]
        reduction.add(
            "merge_columns.reduce_tiles",
            buffers,
            [*tile.loads(reduction.load), *map(reduction.storing, shapes)],
            groups=self.tiles * ceil_div(reduction.width, tile.columns),
            threads=schedule.threads,
            shared_bytes=tile.shared_bytes(schedule)
            + self.tile_items // 8
            + 32,  # With head flags.
            constants=self.constants
            | tile._replace(stored=stored).constants(schedule)
            | launch_bounds(schedule),
        )

    def _walk_tiles(self, buffers: dict[str, Argument]) -> None:
        reduction, threads = self.reduction, self.schedule.threads
        loaded = stored = self.stages.observe(patch_for, reduction.width)
        bound_width(self.stages, loaded, reduction.width)
        ends = 1
        if loaded.whole_rows:
            # Each end costs a pass over the step's rows, so wide rows take one end a step.
            rows = 4
            if reduction.is_flat and reduction.operator.nbytes == 4:
                rows, ends = self.stages.observe(_step, reduction.rows, reduction.segments)
            loaded = loaded._replace(rows=rows, lanes=0)  # A step's first row may be unaligned.
            stored = Patch(1, loaded.columns, whole_rows=True)
        reduction.add(
            "merge_serial.walk_tiles",
            buffers,
            [reduction.load.as_load(loaded), reduction.storing(stored)],
            groups=ceil_div(self.tiles * ceil_div(reduction.width, loaded.columns), threads),
            threads=threads,
            constants=self.constants | {"ENDS": ends} | patch_constants(loaded),
        )

    def _join_flat(self) -> None:
        pair_bytes = segmented_bytes(self.reduction.operator.nbytes)
        self.reduction.add(
            "merge_path.join_tiles",
            {"splits": self.splits, "first_parts": self.first_parts, "carries": self.carries},
            [self.reduction.storing()],
            groups=ceil_div(self.tiles, HELPER_THREADS),
            shared_bytes=group_scan_bytes(self.stages, HELPER_THREADS, 0, pair_bytes),
            constants=self.constants,
        )

    def _join_columns(self) -> None:
        """Scans the carries, and puts each tile's first part together with what comes before it."""
        reduction, stages, prefixes = self.reduction, self.stages, self._for_each_tile()
        if is_serial(self.schedule):
            schedule = stages.observe(lambda w: columns.serial_schedules(w)[0], reduction.width)
        else:
            shape = self.schedule.threads, self.schedule.items
            if self.schedule.algorithm == "merge_bands":  # The smallest tile for these threads.
                shapes = columns.tile_shapes(stages.gpu, reduction.operator.nbytes)
                shape = min(shapes, key=lambda each: (each[0] != self.schedule.threads, each[1]))
            schedule = Schedule(columns.tiled_algorithm(stages.gpu), *shape)
        extents = self.tiles, reduction.width
        columns.ColumnScan(
            stages, schedule, reduction.operator, *extents, "words", head_flags=self.tile_heads
        ).add_between(self.carries, prefixes)
        reduction.add(
            "merge_columns.join_tiles",
            {"splits": self.splits, "first_parts": self.first_parts, "prefixes": prefixes},
            [reduction.storing()],
            groups=ceil_div(self.tiles * reduction.width, HELPER_THREADS),
            constants=self.constants,
        )


def _step(rows: int, segments: int) -> tuple[int, int]:
    return next((step for mean, step in _STEPS if rows < mean * segments), (8, 1))
