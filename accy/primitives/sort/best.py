"""The first few of each line's sort, for the CPU."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.model.derivation import ceil_div
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import shared_out
from accy.primitives.primitive import HostArrays, Sizes
from accy.primitives.sort.on_cpu import BINS, add_tiny_line_sort, tiny_length
from accy.primitives.sort.segmented import LineSort
from accy.primitives.stages import Stages
from accy.primitives.tiles import opaque

LONGEST_LINE = 2**17  # One thread takes a line, and reads it twice, so it should fit the cache.


@dataclass(frozen=True)
class BestOfLines(LineSort):
    """It gives only the first `kept` indices of each line, of which there must be some."""

    family = "best_of_lines"

    @property
    def scalars(self) -> tuple[str, ...]:
        return "lines", "rows", "kept"

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        lines, rows, kept = map(stages.sizes.__getitem__, self.scalars)
        constants, x = self._constants(), stages.arrays["x"]._replace(dtype=opaque(self.dtype))
        order = stages.result("int64", lines * kept)
        if length := tiny_length(stages):
            add_tiny_line_sort(stages, schedule, x, length, kept, constants, {"order": order})
            return
        items, threads = shared_out(stages, schedule, lines * rows)
        # Each thread has room for twice a line's pairs of a key and an index.
        room = stages.scratch(rows * (threads * constants["KEY_BYTES"] // 2), "uint64")
        height = ceil_div(items, rows)
        stages.add(
            "sort/best.keep_best",
            {"x": x, "room": room.written(), "order": order.written()},
            {"lines": lines, "rows": rows, "kept": kept, "height": height},
            groups=ceil_div(lines, height),
            threads=threads,
            constants={**constants, "BINS": BINS},
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        (order,) = super().in_numpy(sizes, operands)
        return [np.ascontiguousarray(order[:, : sizes["kept"]])]
