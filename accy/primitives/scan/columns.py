"""Segmented scans down the columns of [rows, width], as stages that several primitives include.

Lines along an axis, segments, and the carries between tiles are all scanned this way.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from accy.expressions.operators import Monoid
from accy.expressions.routines import Patch
from accy.model.derivation import Derivation, ceil_div
from accy.model.device import ArtifactFormat, Gpu, Target
from accy.model.schedule import Schedule
from accy.primitives.column_tile import (
    ColumnTile,
    in_row,
    lanes_within_rows,
    most_lanes,
    tile_columns,
)
from accy.primitives.scan import look_back
from accy.primitives.stages import Argument, Binding, Stages, load_from, store_to
from accy.primitives.tiles import (
    bound_width,
    is_serial,
    patch_constants,
    patch_for,
    tile_of,
)

# The most rows that one GPU thread scans in sequence. A float32 sum of this many stays accurate.
WALKED_ROWS = 256
_WALK = [Schedule("column_walk", threads, WALKED_ROWS) for threads in (128, 256)]
# Look-back's tree has too few levels for any number of smaller tiles than this, so it bounds them.
_FULL_TILE, _MOST_SMALL_TILES = 16 * 32, 2**28
_SINGLE_ITEMS = [(256, 1), (128, 1), (64, 1)]


def tile_rows(schedule: Schedule, width: int) -> int:
    if _threads_work_alone(schedule):
        return schedule.items
    return schedule.threads // tile_columns(width) * schedule.items


def tile_shapes(gpu: Target, nbytes: int) -> list[tuple[int, int]]:
    """The tiles' (threads, items), the default first. A wide accumulator gets fewer items.

    An odd number of items avoids bank conflicts.
    """
    if gpu.format is not ArtifactFormat.CUDA_PTX:
        shapes = [(threads, 15 * 4 // nbytes) for threads in (256, 128)]
        return shapes if nbytes <= 15 * 4 else _SINGLE_ITEMS
    shapes = [(t, items * 4 // nbytes) for t, items in [(256, 31), (256, 15), (128, 31)]]
    full = [(t, items) for t, items in shapes if t * items >= _FULL_TILE]
    return full if nbytes <= 32 else full + _SINGLE_ITEMS  # A full tile of those may not fit.


def tiled_algorithm(gpu: Target) -> str:
    return "look_back" if gpu.format is ArtifactFormat.CUDA_PTX else "reduce_then_scan"


def serial_schedules(width: int) -> list[Schedule]:
    # A thread that takes whole rows reads one contiguous stretch, so its tile can be tall. One that
    # takes a band of columns reads a separate stretch for each row, so its tile is short.
    heights = (2064, 1040) if width <= 4 else (260, 68)
    return [Schedule("reduce_then_scan_serial", 32, items) for items in heights]


def candidates(gpu: Gpu, operator: Monoid, rows: int, width: int) -> list[Schedule]:
    tiled = [Schedule(tiled_algorithm(gpu), *shape) for shape in tile_shapes(gpu, operator.nbytes)]
    if gpu.format is ArtifactFormat.CUDA_PTX:
        tiled = look_back.with_variants(tiled, gpu, operator.nbytes)
    walk = _WALK if rows <= WALKED_ROWS else []
    if gpu.software:
        return serial_schedules(width) + walk + tiled
    # `column_walk` is sequential down the rows, so it fills a GPU only if the columns far outnumber
    # them.
    return walk + tiled if rows <= 16 or width >= 1024 * rows else tiled + walk


def _threads_work_alone(schedule: Schedule) -> bool:
    return is_serial(schedule) or schedule.algorithm == "column_walk"


@dataclass(frozen=True)
class ColumnScan:
    stages: Stages
    schedule: Schedule
    operator: Monoid
    rows: Derivation
    width: Derivation
    # A scan restarts every `period` rows, or where `head_flags` has a bit or a word set.
    heads: Literal["periodic", "bits", "words"]
    period: Derivation = 1
    head_flags: Argument | None = None
    reverse: bool = False
    exclusive: Derivation = 0

    def add(self, load: Binding, store: Binding) -> None:
        stages, operator, width = self.stages, self.operator, self.width
        tiles = ceil_div(self.rows, stages.observe(partial(tile_rows, self.schedule), width))
        if self.schedule.algorithm == "look_back":
            if tile_of(self.schedule) < _FULL_TILE:
                stages.build.bound(tiles, _MOST_SMALL_TILES)
            self._add("look_back", load, store, {}, tiles)
        elif stages.is_at_most(tiles, 1):
            stages.build.bound(tiles, 1)
            self._add("scan_tiles", load, store, {}, tiles)
        else:
            aggregates, prefixes = (stages.accumulators(operator, tiles * width) for _ in range(2))
            tile_heads = stages.scratch(tiles)
            written = {"aggregates": aggregates.written(), "tile_heads": tile_heads.written()}
            self._add("reduce_tiles", load, None, written, tiles)
            of_tiles = replace(self, rows=tiles, heads="words", head_flags=tile_heads, exclusive=0)
            of_tiles.add_between(aggregates, prefixes)
            read = {"prefixes": prefixes}
            if operator.is_monotone and is_serial(self.schedule):
                # Settling needs the tile's aggregate, and a serial thread stores its first rows
                # before it has read its last. So it reads the aggregate that the first stage found.
                read |= {"aggregates": aggregates, "tile_heads": tile_heads}
            self._add("scan_tiles", load, store, read, tiles)

    def add_between(self, x: Argument, y: Argument) -> None:
        """Adds a scan from one buffer of accumulators to another."""
        shape = self.operator, self.rows, self.width
        self.add(load_from(x, *shape), store_to(y, *shape))

    def _add(
        self,
        entry: str,
        load: Binding,
        store: Binding | None,
        buffers: dict[str, Argument],
        tiles: Derivation,
    ) -> None:
        stages, schedule, operator, width = self.stages, self.schedule, self.operator, self.width
        scalars = {"rows": self.rows, "width": width, "period": self.period}
        constants = {
            "ITEMS": schedule.items,
            "REVERSE": int(self.reverse),
            f"HEADS_{self.heads}": 1,
        }
        shared_bytes, fields = 0, operator.fields
        if not _threads_work_alone(schedule):
            tile = ColumnTile.of(stages, operator, width, load, store)
            columns, bands = tile.columns, ceil_div(width, tile.columns)
            groups, shared_bytes = tiles * bands, tile.shared_bytes(schedule)
            constants |= tile.constants(schedule)
            functions = tile.loads(load) + (tile.stores(store) if store else [])
            if entry == "look_back":
                scalars["tree_slots"] = slots = look_back.tree_slots(operator, tiles, columns)
                buffers = {"tile_status": look_back.tile_status(stages, slots * bands)}
                constants |= look_back.constants(operator, schedule, columns)
                shared_bytes += look_back.shared_bytes(operator, columns)
        elif stages.is_cuda:
            assert store  # `column_walk` has one tile, and so no stage that only reduces.
            lanes = lanes_within_rows(stages, most_lanes(stages, operator, load, store), width)
            columns = max(lanes, 4 if operator.nbytes <= 16 else 1)
            constants |= {"COLUMNS": columns, "VECTOR_ITEMS": lanes}
            groups, shapes = (
                tiles * ceil_div(width, schedule.threads * columns),
                [in_row(lanes), None],
            )
            functions = [*map(load.as_load, shapes), *(store.as_store(fields, s) for s in shapes)]
        else:
            patch = stages.observe(patch_for if is_serial(schedule) else _coalescing_patch, width)
            bound_width(stages, patch, width)
            constants |= patch_constants(patch)
            groups = ceil_div(tiles * ceil_div(width, patch.columns), schedule.threads)
            functions = [load.as_load(patch), *([store.as_store(fields, patch)] if store else [])]
        stages.add(
            f"scan/columns{'_serial' if _threads_work_alone(schedule) else ''}.{entry}",
            buffers | ({"head_flags": self.head_flags} if self.head_flags else {}),
            scalars | {"exclusive": self.exclusive},
            groups=groups,
            threads=schedule.threads,
            constants=constants,
            shared_bytes=shared_bytes,
            operator=operator,
            functions=functions,
        )


def _coalescing_patch(width: int) -> Patch:
    """A patch of one vector, or else of one element, so that a GPU's accesses coalesce."""
    patch = patch_for(width, 4)
    return patch if patch.lanes else Patch(overhangs=True)
