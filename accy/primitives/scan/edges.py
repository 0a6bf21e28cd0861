"""Finds each row's segment from CSR offsets, on a GPU."""

from accy.expressions.access import NamedArray, Space, clip, index, size
from accy.expressions.operators import GREATEST_COUNT
from accy.expressions.tracing import freeze, parameters, where
from accy.primitives.map.map import add_map, map_schedules
from accy.primitives.scan.counts import scan_counts
from accy.primitives.stages import Argument, Binding, Stages

EDGES_PASSED = NamedArray("passed", "uint32", ("rows",))


def count_edges_passed(stages: Stages, offsets: NamedArray) -> Argument:
    """For each row, how many offsets are at or before it.

    Each offset writes its own count at its row, and a running maximum fills in the other rows. Of
    several equal offsets, only the last writes.
    """
    rows, edge = stages.sizes["rows"], index("edges")
    here, following = (clip(offsets.read(edges=at), size("rows")) for at in (edge, edge + 1))
    is_last = (edge == size("segments")) | (following > here)
    count, place = parameters(["uint32", "index"])
    heads, passed = stages.scratch(rows, zeroed=True), stages.scratch(rows)
    load = freeze([(edge + 1).astype("uint32"), where(is_last, here, size("rows"))])
    store = freeze([NamedArray("heads", "uint32", ("rows",)).write(count, rows=place)])
    arrays = stages.arrays | {"heads": heads}
    marking = (Binding(each, Space(("edges",)), arrays, stages.sizes) for each in (load, store))
    add_map(stages, map_schedules(stages.gpu)[-1], *marking)
    scan_counts(stages, heads, passed, rows, exclusive=False, operator=GREATEST_COUNT)
    return passed
