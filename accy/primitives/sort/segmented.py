"""Stable sorts of each line of [lines, rows], or of each segment of every line."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space, size
from accy.expressions.dtypes import INDEX
from accy.expressions.evaluation import clipped
from accy.expressions.tracing import Value, cast, freeze, parameters
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.map.map import add_map, map_schedules
from accy.primitives.primitive import HostArrays, Sizes
from accy.primitives.scan.edges import EDGES_PASSED, count_edges_passed
from accy.primitives.sort.on_cpu import add_line_sort, add_tiny_line_sort, tiny_length
from accy.primitives.sort.radix import Digits, Radix, radix_schedules
from accy.primitives.sort.sort import Sort
from accy.primitives.stages import Argument, Binding, Stages
from accy.primitives.tiles import is_serial, opaque, tile_of


@dataclass(frozen=True)
class LineSort(Sort):
    """A segmented sort, whose indices count from the start of each line.

    With offsets, a line is cut into pieces that are sorted apart: its segments, the rows before the
    first offset, and the rows from the last on.
    """

    family = "line_sort"
    is_exportable = False

    offsets: NamedArray | None = None

    @property
    def scalars(self) -> tuple[str, ...]:
        return ("lines", "rows", "segments") if self.offsets else ("lines", "rows")

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        x = NamedArray("x", self.dtype, ("count",))
        return (x, self.offsets) if self.offsets else (x,)

    def derive(self, scalars: Sizes) -> Sizes:
        edges = {"edges": scalars["segments"] + 1} if self.offsets else {}
        pieces = scalars["lines"] * (scalars["segments"] + 2 if self.offsets else 1)
        return {**scalars, **edges, "count": scalars["lines"] * scalars["rows"], "pieces": pieces}

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return sizes["lines"], sizes["rows"]

    def size(self, sizes: Sizes) -> int:
        return int(max(sizes["count"], sizes["pieces"]))

    def is_faster_in_numpy(self, sizes: Sizes, threads: int) -> bool:
        return False

    def suits_cpu_kernels(self, sizes: Sizes) -> bool:
        return self.is_compilable and not self.is_empty(sizes) and sizes["rows"] < 2**32

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return radix_schedules(gpu, self.dtype, sizes["count"])

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        """Sorts lines that fit a tile in one launch.

        Longer lines, and segments, are sorted all together by key, and then stably by piece.
        """
        count, rows, results = stages.sizes["count"], stages.sizes["rows"], self._results(stages)
        x = stages.arrays["x"]._replace(dtype=opaque(self.dtype))
        by_keys = Radix(stages, schedule, self.dtype, count, self._digits(), has_nat=self.has_nat)
        if not (self.offsets or is_serial(schedule)) and stages.is_at_most(rows, tile_of(schedule)):
            by_keys.sort_in_tiles(x, results.get("y"), results.get("order"), rows)
            return
        by_key, pieces, by_piece = (stages.scratch(count) for _ in range(3))
        by_keys.sort(x, None, by_key)

        place = cast(NamedArray("places", "uint32", ("count",)).read(), INDEX)
        piece = line = place // size("rows")
        row, arrays = place - line * size("rows"), {"x": x, "pieces": pieces, **results}
        if self.offsets:
            arrays["passed"] = count_edges_passed(stages, self.offsets)
            piece = line * (size("segments") + 2) + cast(EDGES_PASSED.read(rows=row), INDEX)
        _add_map(stages, arrays | {"places": by_key}, {"pieces": piece})
        digits = Digits(stages.observe(_bits_below, stages.sizes["pieces"]))
        Radix(stages, schedule, "uint32", count, digits).sort(pieces, None, by_piece, by_key)
        values = {"y": NamedArray("x", x.dtype, ("count",)).read(count=place), "order": row}
        _add_map(stages, arrays | {"places": by_piece}, {name: values[name] for name in results})

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        x = stages.arrays["x"]._replace(dtype=opaque(self.dtype))
        constants, results = self._constants(), self._results(stages)
        if not self.offsets and (rows := tiny_length(stages)):
            add_tiny_line_sort(stages, schedule, x, rows, rows, constants, results)
        else:
            add_line_sort(stages, schedule, x, self.offsets, constants, results)

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        x, rows = operands["x"].reshape(sizes["lines"], sizes["rows"]), sizes["rows"]
        order = self._order(self._keys(x))
        if self.offsets:
            edges = np.maximum.accumulate(clipped(operands["offsets"], rows))
            pieces = np.arange(edges.size + 1).repeat(np.diff(edges, prepend=0, append=rows))
            order = np.take_along_axis(order, pieces[order].argsort(stable=True), 1)
        values = [np.take_along_axis(x, order, 1)] if self.gives_values else []
        return [*values, order] if self.gives_indices else values


def _bits_below(count: int) -> int:
    return max(count - 1, 0).bit_length()


def _add_map(stages: Stages, arrays: dict[str, Argument], results: dict[str, Value]) -> None:
    targets = [NamedArray(name, arrays[name].dtype, ("count",)) for name in results]
    load = freeze(map(cast, results.values(), (target.dtype for target in targets)))
    store = freeze(map(NamedArray.write, targets, parameters(load.dtypes)))
    bindings = (Binding(each, Space(("count",)), arrays, stages.sizes) for each in (load, store))
    add_map(stages, map_schedules(stages.gpu)[-1], *bindings)
