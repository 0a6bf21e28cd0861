"""The shape, accesses and shared memory of column_tile.cuh and column_tile.glsl."""

from functools import partial
from typing import NamedTuple

from accy.expressions.operators import Monoid
from accy.expressions.routines import Patch
from accy.model.derivation import Derivation
from accy.model.schedule import Schedule
from accy.primitives.stages import Binding, Function, Stages
from accy.primitives.tiles import cuda_vector, group_scan_bytes, segmented_bytes
from accy.tuning.key import bucket

_WIDEST = 32
_MOST_VECTOR_BYTES = 128  # The limit on a vector of accumulators, which is held in registers.


def tile_columns(width: int) -> int:
    """The columns in a tile, which is a power of two.

    An array wider than 32 is cut into the widest bands that leave at most a fifth of the lanes
    idle. None is under 8 columns, as eight words fill a 32-byte memory sector.
    """
    if width <= _WIDEST:
        return bucket(width)
    return next((band for band in (_WIDEST, 16) if 4 * (-width % band) <= width), 8)


def lanes_within_rows(stages: Stages, most: int, width: Derivation) -> int:
    """The longest vector, of up to `most` elements, that divides the width.

    In GLSL it is 4 or 1.
    """
    return stages.observe(partial(_dividing, most, stages.is_cuda), width)


def most_lanes(stages: Stages, operator: Monoid, *bindings: Binding) -> int:
    """The longest vector along the last axis. An array without that axis does not limit it."""
    if stages.gpu.exports:
        return 1
    most = min(max(_MOST_VECTOR_BYTES // bucket(operator.nbytes), 1), 16)
    arrays = [array for each in bindings for array in each.along_last_axis()]
    return cuda_vector(most, arrays).lanes if stages.is_cuda else 4


def in_row(lanes: int) -> Patch:
    return Patch(1, lanes, lanes if lanes > 1 else 0)


class ColumnTile(NamedTuple):
    """A tile of rows and columns in shared memory.

    `loaded` and `stored` are the lengths of the vectors in which it is moved. If it `is_flat`, it
    holds whole rows, and a vector may run from one row into the next.
    """

    stages: Stages
    operator: Monoid
    columns: int
    is_flat: bool
    loaded: int
    stored: int

    @classmethod
    def of(
        cls,
        stages: Stages,
        operator: Monoid,
        width: Derivation,
        load: Binding,
        store: Binding | None = None,
    ) -> "ColumnTile":
        columns = stages.observe(tile_columns, width)
        most = [most_lanes(stages, operator, each) for each in (load, store or load)]
        within = [lanes_within_rows(stages, lanes, width) for lanes in most]
        is_flat = within != most and stages.is_at_most(width, _WIDEST)
        return cls(stages, operator, columns, is_flat, *(most if is_flat else within))

    def constants(self, schedule: Schedule) -> dict[str, int]:
        shape = {"ITEMS": schedule.items, "COLUMNS": self.columns, "FLAT": int(self.is_flat)}
        return shape | {"LOADED": self.loaded, "STORED": self.stored}

    def shared_bytes(self, schedule: Schedule) -> int:
        threads, nbytes = schedule.threads, self.operator.nbytes
        scan = group_scan_bytes(self.stages, threads, 0, segmented_bytes(nbytes), self.columns)
        cells = threads * schedule.items + (16 if self.is_flat else 0)
        return cells * nbytes + scan + 16

    def loads(self, load: Binding) -> list[Function]:
        """The tile's loads.

        CUDA needs a scalar one too, as its arrays may be misaligned or unpadded.
        """
        vectors = (load.flattened() if self.is_flat else load).as_load(self._patch(self.loaded))
        return [vectors, load.as_load()] if self.stages.is_cuda else [vectors]

    def stores(self, store: Binding) -> list[Function]:
        fields, shaped = self.operator.fields, store.flattened() if self.is_flat else store
        vectors = shaped.as_store(fields, self._patch(self.stored))
        return [vectors, store.as_store(fields)] if self.stages.is_cuda else [vectors]

    def _patch(self, lanes: int) -> Patch:
        if not self.is_flat:
            return in_row(lanes)
        return Patch(lanes, 1, lanes if lanes > 1 else 0, True, overhangs=not self.stages.is_cuda)


def _dividing(most: int, may_be_shorter: bool, width: int) -> int:
    lanes = min(width & -width or most, most)
    return lanes if may_be_shorter or lanes == most else 1
