"""Moving windows down [rows, width], within segments, in one pass of the CPU."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.expressions.evaluation import Block, clipped
from accy.expressions.operators import Monoid
from accy.model.derivation import ceil_div, maximum
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import shared_out, width_of
from accy.primitives.primitive import Fused, HostArrays, Sizes
from accy.primitives.stages import Stages

LONGEST_WINDOW = 2**16  # Each thread keeps four windows' fields, which should fit its cache.
_BAND = 32
_SHORT = 7  # Each window up to this has a kernel of its own.
_PADDING = 1024  # So that no two threads write to one page, whose lines the processor prefetches.
_FEWEST_BLOCKS = 4  # In a tile, which reads the block before it again.


@dataclass(frozen=True)
class MovingWindows(Fused):
    """The store is told how many rows each window has, which is 0 outside any segment."""

    family = cpu_algorithm = "windows"
    own_scalars = ("rows", "segments", "window")

    operator: Monoid
    offsets: NamedArray

    @property
    def own_operands(self) -> tuple[NamedArray, ...]:
        return (self.offsets,)

    def derive(self, scalars: Sizes) -> Sizes:
        return {**scalars, "edges": scalars["segments"] + 1}

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return sizes["rows"], self.width(sizes)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        width, sizes = width_of(stages, self.space.columns), stages.sizes
        stages.results(self.results)
        rows, window, band = (
            sizes["rows"],
            sizes["window"],
            width if isinstance(width, int) else _BAND,
        )
        items, threads = shared_out(stages, schedule, rows * width)
        height = maximum(ceil_div(items, band), _FEWEST_BLOCKS * window)
        room = window * (4 * band) + _PADDING
        scratch = stages.accumulators(self.operator, room * threads)
        load, store = (stages.bind(each, self.space) for each in (self.load, self.store))
        short = stages.observe(_if_short, window)
        scalars = {name: sizes[name] for name in self.own_scalars}
        stages.add(
            "scan/windows.move_windows",
            {"offsets": stages.arrays["offsets"], "scratch": scratch.written()},
            scalars | {"width": width, "height": height, "room": room},
            groups=ceil_div(rows, height) * ceil_div(width, band),
            threads=threads,
            constants={"REVERSE": 0, "BAND": band} | ({"SHORT_WINDOW": short} if short else {}),
            operator=self.operator,
            functions=[
                load.as_load(),
                load.as_prefetch(),
                store.as_result_prefetch(),
                store.as_store(self.operator.fields, counted=True),
            ],
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        """A window is put together from spans of rows, one for each bit of its length."""
        arrays, rows, operator = self.flat_arrays(sizes, operands), sizes["rows"], self.operator
        edges, places = clipped(operands["offsets"], rows), np.arange(rows)
        passed = edges.searchsorted(places, "right")
        is_inside = (passed > 0) & (passed < edges.size)
        lengths = np.minimum(places + 1 - edges[passed - 1], sizes["window"]) * is_inside
        block = Block(self.space, sizes, arrays, slice(0, rows), slice(0, self.width(sizes)))
        spans = block.load(self.load)  # Each ends at its own row.
        totals = [np.full(block.shape, each) for each in operator.neutral]
        for span in (1 << bit for bit in range(sizes["window"].bit_length())):
            (own,), whole = np.nonzero(lengths & span), slice(2 * span - 1, None)
            ends = own - lengths[own] % span
            joined = operator.apply([each[ends] for each in spans], [each[own] for each in totals])
            for total, values in zip(totals, joined, strict=True):
                total[own] = values
            halves = [each[span - 1 : -span] for each in spans], [each[whole] for each in spans]
            spans = [np.array(each) for each in spans]
            for each, doubled in zip(spans, operator.apply(*halves), strict=True):
                each[whole] = doubled
        block.run(self.store, *totals, lengths[:, None])
        return [arrays[result.name] for result in self.results]


def _if_short(window: int) -> int | None:
    return window if window <= _SHORT else None
