"""An elementwise map over a space. Arithmetic, gathers and fills all run as this primitive."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import arrays_of
from accy.expressions.evaluation import Block
from accy.expressions.routines import Patch
from accy.model.derivation import ceil_div, minimum
from accy.model.derivation import product as product_of
from accy.model.device import ArtifactFormat, Gpu, Target
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import NARROW, at_run_time, fix_if_small, shared_out
from accy.primitives.primitive import BLOCK, MAX_LENGTH, Fused, HostArrays, Sizes, spans
from accy.primitives.stages import Binding, Stages
from accy.primitives.tiles import bound_width, cuda_vector

_CROSSING_STRIPE = 32  # The cache keeps a line for each of so many columns, however far apart.


@dataclass(frozen=True)
class Map(Fused):
    family = cpu_algorithm = "map"

    zeroed: bool = False  # For a store that does not reach every element of its results.

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (self.rows(sizes) * self.width(sizes),)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return map_schedules(gpu, self.load.is_long)

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results, zeroed=self.zeroed)
        load, store = stages.bind(self.load, self.space), stages.bind(self.store, self.space)
        add_map(stages, schedule, load, store)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        fix_if_small(stages, self.space.columns)
        stages.results(self.results, zeroed=self.zeroed)
        add_cpu_map(
            stages,
            schedule,
            stages.bind(self.load, self.space),
            stages.bind(self.store, self.space),
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        arrays = self.flat_arrays(sizes, operands, np.zeros if self.zeroed else np.empty)
        rows, width = self.rows(sizes), self.width(sizes)
        if 0 < rows * width <= BLOCK:
            block = Block(self.space, sizes, arrays, slice(0, rows), slice(0, width))
            block.run(self.store, *block.run(self.load))
        elif rows and width:
            band = min(width, BLOCK)
            for part in product(spans(0, rows, BLOCK // band), spans(0, width, band)):
                block = Block(self.space, sizes, arrays, *part)
                block.run(self.store, *block.run(self.load))
        return [arrays[result.name] for result in self.results]


def map_schedules(gpu: Target, is_long: bool = False) -> list[Schedule]:
    """The map's schedules, the default first.

    A long expression gets one item for each thread. It is compute-bound, and each further item
    would be another copy of it to compile.
    """
    items = 1 if is_long else 8 if gpu.format is ArtifactFormat.CUDA_PTX else 4
    return [Schedule("map", threads, items) for threads in (256, 128)]


def add_cpu_map(stages: Stages, schedule: Schedule, load: Binding, store: Binding) -> None:
    rows, width = (product_of(load.sizes[axis] for axis in axes) for axes in load.space)
    items, threads = shared_out(stages, schedule, rows * width)
    stripe = at_run_time(_CROSSING_STRIPE) if _reads_across(load) else items
    height, fields = ceil_div(items, minimum(width, stripe)), load.expression.dtypes
    constants = {"NARROW": 1} if isinstance(width, int) and width <= NARROW else {}
    if any(indexed for _, indexed in load.expression.details("read")):
        constants["GATHERS"] = 1
    stages.add(
        "map/map.map",
        {},
        {"rows": rows, "width": width, "height": height, "stripe": stripe},
        groups=ceil_div(rows, height) * ceil_div(width, stripe),
        threads=threads,
        constants=constants,
        fields=fields,
        functions=[load.as_load(), load.as_prefetch(), store.as_store(fields)],
    )


def _reads_across(load: Binding) -> bool:
    """Whether it reads a transposed array: one that has the columns' axis, and a later one."""
    columns = {*load.space.columns}
    return any(columns & {*each.axes[:-1]} for each in arrays_of("read", load.expression))


def add_map(stages: Stages, schedule: Schedule, load: Binding, store: Binding) -> None:
    rows, width = (product_of(load.sizes[axis] for axis in axes) for axes in load.space)
    count, lanes = rows * width, schedule.items
    stages.build.bound(count, MAX_LENGTH)
    if stages.is_cuda:
        lanes = cuda_vector(schedule.items, load.accessed + store.accessed).lanes
    in_place = _overwritable(load, store) if stages.is_cuda else []
    vector = lanes if lanes > 1 else 0
    # If every vector lies within one row, then even gathered and broadcast rows move as vectors.
    by_rows = bool(load.space.columns) and stages.observe(lambda each: each % lanes == 0, width)
    if by_rows:
        patch = Patch(1, lanes, vector)
        bound_width(stages, patch, width)
    else:
        patch = Patch(lanes, 1, vector, whole_rows=True, overhangs=not stages.is_cuda and lanes > 1)
        load, store = load.flattened(), store.flattened()
    fields, shapes = load.expression.dtypes, [patch, None] if stages.is_cuda else [patch]
    stages.add(
        "map/map.map",
        {},
        {"count": count, "width": width},
        groups=ceil_div(count, schedule.threads * schedule.items),
        threads=schedule.threads,
        constants={"ITEMS": schedule.items, "VECTOR_ITEMS": lanes, "BY_ROWS": int(by_rows)},
        fields=fields,
        functions=[*map(load.as_load, shapes), *(store.as_store(fields, each) for each in shapes)],
        in_place=in_place,
    )


def _overwritable(load: Binding, store: Binding) -> list[str]:
    """The arrays of which each element is read only to make the same element of the one result."""
    axes, reads = (*load.space.rows, *load.space.columns), [*load.expression.details("read")]
    writes = [(array.axes, indexed) for array, indexed in store.expression.details("write")]
    if writes != [(axes, ())] or len(store.accessed) > 1:
        return []
    strays = {array for array, indexed in reads if indexed or array.axes != axes}
    return [array.name for array in load.accessed if array not in strays]
