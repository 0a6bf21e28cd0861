"""From segments back to their rows: a store that is told which segment each row is in."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, size
from accy.expressions.evaluation import Block, clipped
from accy.expressions.tracing import freeze, where
from accy.model.derivation import ceil_div
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.map.map import add_map, map_schedules
from accy.primitives.on_cpu import width_of
from accy.primitives.primitive import BLOCK, Fused, HostArrays, Sizes, spans
from accy.primitives.scan.edges import EDGES_PASSED, count_edges_passed
from accy.primitives.stages import Binding, Stages

NO_LOAD = freeze([])


@dataclass(frozen=True)
class Spread(Fused):
    """Calls the store for every cell, with its row's segment as a uint32, or `segments` if none."""

    family = cpu_algorithm = "spread"
    own_scalars = ("rows", "segments")
    is_exportable = False

    offsets: NamedArray

    @property
    def own_operands(self) -> tuple[NamedArray, ...]:
        return (self.offsets,)

    def derive(self, scalars: Sizes) -> Sizes:
        return {**scalars, "edges": scalars["segments"] + 1}

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return sizes["rows"], self.width(sizes)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return map_schedules(gpu, self.store.is_long)

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        passed, arrays = EDGES_PASSED.read(), {"passed": count_edges_passed(stages, self.offsets)}
        load = freeze([where(passed == 0, size("segments").astype(np.uint32), passed - 1)])
        store = stages.bind(self.store, self.space)
        add_map(stages, schedule, Binding(load, self.space, arrays, stages.sizes), store)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        width, sizes = width_of(stages, self.space.columns), stages.sizes
        stages.results(self.results)
        height = ceil_div(schedule.items, width)
        stages.add(
            "segment/spread.spread",
            {"offsets": stages.arrays["offsets"]},
            {
                "rows": sizes["rows"],
                "segments": sizes["segments"],
                "width": width,
                "height": height,
            },
            groups=ceil_div(sizes["rows"], height),
            threads=schedule.threads,
            constants={"REVERSE": 0, "IS_NARROW": int(isinstance(width, int))},
            fields=["uint32"],
            functions=[stages.bind(self.store, self.space).as_store(["uint32"])],
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        arrays, rows, width = self.flat_arrays(sizes, operands), sizes["rows"], self.width(sizes)
        edges = np.maximum.accumulate(clipped(operands["offsets"], rows))
        numbers = np.arange(-1, edges.size).astype(np.uint32)
        numbers[0] = sizes["segments"]
        segments = numbers.repeat(np.diff(edges, prepend=0, append=rows))[:, None]
        band = max(min(width, BLOCK), 1)
        for part in product(spans(0, rows, BLOCK // band), spans(0, width, band)):
            Block(self.space, sizes, arrays, *part).run(self.store, segments[part[0]])
        return [arrays[result.name] for result in self.results]
