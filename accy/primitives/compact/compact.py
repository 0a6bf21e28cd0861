"""Selection by a mask: count what each tile keeps, scan the counts, and move what is kept.

The result's size is known only after the scan. So the primitive can run in two halves, with the
host reading that size between them. It can also run whole, with room for `kept` entries.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space
from accy.expressions.operators import COUNTING
from accy.expressions.tracing import freeze, parameters
from accy.model.derivation import ceil_div
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.map.map import add_cpu_map, add_map, map_schedules
from accy.primitives.on_cpu import at_run_time, fix_if_small
from accy.primitives.primitive import MAX_LENGTH, HostArrays, Primitive, Sizes
from accy.primitives.scan import on_cpu
from accy.primitives.scan.counts import scan_counts
from accy.primitives.stages import Argument, Binding, Stages
from accy.primitives.tiles import group_scan_bytes, is_serial, itemsize, opaque, tile_of

_GROUPS = [Schedule("compact", threads, 16) for threads in (256, 128)]
# The tile is not a power of two, so neighbouring threads' tiles fall in different cache sets.
_SERIAL = Schedule("compact_serial", 16, 4112)

_MASK = NamedArray("mask", "bool", ("length",))
_ENDS = NamedArray("ends", "uint32", ("tiles",))  # How many are kept up to the end of each tile.


@dataclass(frozen=True)
class Compact(Primitive):
    """Keeps the slices along the middle of (outer, length, inner) where the mask is true.

    With no dtype, it gives their positions. The "whole" part gives y and `ends`. The "counting"
    part gives only `ends`, which the "moving" part takes.
    """

    family = "compress"
    cpu_algorithm = "compact"

    dtype: str | None
    is_flat: bool = True
    part: Literal["whole", "counting", "moving"] = "whole"

    @property
    def scalars(self) -> tuple[str, ...]:
        if self.part == "counting":
            return ("length",)
        around = () if self.is_flat else ("outer", "inner")
        tiles = ("tiles",) if self.part == "moving" else ()
        return "length", "kept", *around, *tiles

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        if self.part == "counting":
            return (_MASK,)
        x = [NamedArray("x", self.dtype, self._axes("length"))] if self.dtype else []
        return (*x, _MASK, _ENDS) if self.part == "moving" else (*x, _MASK)

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(sizes.get(axis, 1) for axis in self._axes("length"))

    def size(self, sizes: Sizes) -> int:
        return max(super().size(sizes), int(sizes["length"]))

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return [_SERIAL, *_GROUPS] if gpu.software else [*_GROUPS]

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.build.bound(stages.sizes["length"], MAX_LENGTH)
        if self.part == "counting":
            _count(stages, schedule)
            return
        y = stages.result(self.dtype or "int64", stages.extent(self._axes("kept")))
        ends = stages.arrays["ends"] if self.part == "moving" else _count(stages, schedule)
        if self.dtype is None:
            _add(stages, schedule, "keep_positions", ends=ends, y=y.written())
        elif self.is_flat:
            x, y = (each._replace(dtype=opaque(self.dtype)) for each in (stages.arrays["x"], y))
            _add(stages, schedule, "keep_elements", x=x, ends=ends, y=y.written())
        else:
            stages.build.bound(stages.extent(self._axes("length")), MAX_LENGTH)
            positions = stages.scratch(stages.sizes["kept"])
            _add(stages, schedule, "keep_positions", ends=ends, y=positions.written())
            add_map(
                stages, map_schedules(stages.gpu)[-1], *_gather(stages, self.dtype, positions, y)
            )

    def suits_cpu_kernels(self, sizes: Sizes) -> bool:
        return super().suits_cpu_kernels(sizes) and sizes["length"] < 2**32

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        length, kept = stages.sizes["length"], stages.sizes["kept"]
        y = stages.result(self.dtype or "int64", stages.extent(self._axes("kept")))
        tiles = ceil_div(length, schedule.items)
        counts, ends = stages.scratch(tiles), stages.scratch(tiles)

        def add(entry: str, **buffers: Argument) -> None:
            stages.add(
                f"compact/compact.{entry}",
                {"mask": stages.arrays["mask"]._replace(dtype="uint8"), **buffers},
                {"count": length, "kept": kept, "height": at_run_time(schedule.items)},
                groups=tiles,
                threads=schedule.threads,
                constants={},
            )

        add("count_kept", counts=counts.written())
        on_cpu.scan_counts(stages, counts, ends, tiles, exclusive=False)
        if self.dtype and self.is_flat:
            x, y = (each._replace(dtype=opaque(self.dtype)) for each in (stages.arrays["x"], y))
            add("keep_elements", x=x, ends=ends, y=y.written())
            return
        positions = stages.scratch(kept) if self.dtype else y
        add("keep_positions", ends=ends, y=positions.written())
        if self.dtype:
            fix_if_small(stages, ["inner"])
            add_cpu_map(stages, schedule, *_gather(stages, self.dtype, positions, y))

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        if self.dtype is None:
            return [np.flatnonzero(operands["mask"]).astype(np.int64, copy=False)]
        x = operands["x"].reshape([sizes[axis] for axis in self._axes("length")])
        return [np.ascontiguousarray(np.compress(operands["mask"], x, x.ndim // 2))]

    def _axes(self, middle: str) -> tuple[str, ...]:
        return (middle,) if self.is_flat else ("outer", middle, "inner")


def _count(stages: Stages, schedule: Schedule) -> Argument:
    tiles = ceil_div(stages.sizes["length"], tile_of(schedule))
    counts, ends = stages.scratch(tiles), stages.result("uint32", tiles)
    _add(stages, schedule, "count_kept", counts=counts.written())
    scan_counts(stages, counts, ends, tiles, exclusive=False)
    return ends


def _gather(stages: Stages, dtype: str, positions: Argument, y: Argument) -> list[Binding]:
    """The load and the store of a map, which moves a 16-byte element as two halves."""
    halves = 2 if itemsize(dtype) == 16 else 1
    element = f"uint{8 * itemsize(dtype) // halves}"
    position = NamedArray("positions", "uint32", ("kept",)).read()
    read = NamedArray("x", element, ("outer", "length", "inner")).read(length=position)
    write = NamedArray("y", element, ("outer", "kept", "inner")).write(*parameters([element]))
    arrays = stages.arrays | {"positions": positions, "y": y}
    sizes = stages.sizes | {"inner": stages.sizes["inner"] * halves}
    space = Space(("outer", "kept"), ("inner",))
    return [Binding(freeze([each]), space, arrays, sizes, stages.on_cpu) for each in (read, write)]


def _add(stages: Stages, schedule: Schedule, entry: str, **buffers: Argument) -> None:
    threads, items, length = schedule.threads, schedule.items, stages.sizes["length"]
    shared_bytes = 4 * threads * items + group_scan_bytes(stages, threads, 0, 4)
    stages.add(
        f"compact/{schedule.algorithm}.{entry}",
        {"mask": stages.arrays["mask"]._replace(dtype="uint8", quads=True), **buffers},
        {"count": length} | ({"kept": stages.sizes["kept"]} if "y" in buffers else {}),
        groups=ceil_div(length, threads * items),
        threads=threads,
        constants={"ITEMS": items},
        shared_bytes=0 if is_serial(schedule) else shared_bytes,
        operator=None if is_serial(schedule) else COUNTING,
    )
