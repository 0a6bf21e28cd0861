"""Checks indices, and selects by a mask, whose values decide the result's size."""

from dataclasses import replace

import numpy as np

from accy.arguments.axis import lines_of
from accy.arguments.dtypes import check_integers, moved_as
from accy.lazy.folding import fold_elements
from accy.lazy.trace import Trace
from accy.lazy.traced import Traced
from accy.model.device import Gpu
from accy.primitives.compact.compact import Compact
from accy.primitives.tiles import tag
from accy.program import building
from accy.program.building import INT64
from accy.program.checks import Indices
from accy.program.nodes import Label, Node, Treatment, is_on_host
from accy.runtime.arrays import HostArray
from accy.runtime.launching import Job, Layout
from accy.statistics.folds import SUM

_FEW = 2**22
_SIZE = "the size of a selection depends on its mask"


def checked_indices(
    trace: Trace, indices: Node, extent: int, *, clipping: bool
) -> tuple[Node, Treatment]:
    """Unless `clipping`, a negative index counts from the end, and one out of range raises."""
    if not indices.size and is_on_host(indices):  # NumPy makes [] float64.
        indices = building.broadcast(building.literal(0, INT64), indices.shape)
    check_integers(indices.dtype, "indices")
    if indices.size and not extent:
        raise IndexError("x has nothing along the axis for indices to take; pass empty indices")
    if not clipping:
        trace.check(indices, Indices(extent))
    return indices, "clip" if clipping else "wrap"


def compressed(x: Traced, mask: Traced, axis: int) -> Node:
    """The slices along an axis at which a 1-D mask of bools is true."""
    shape, dtype = x._node.layout
    outer, length, inner = lines_of(shape, axis)
    if not x._node.size:  # The other extents may then be anything.
        outer, inner = 0, 1
    moved, types = moved_as(dtype, x._trace.on_cpu)
    whole = Compact("compress", types, moved, is_flat=outer == inner == 1)
    sizes = {"outer": outer, "length": length, "inner": inner}
    return _selected(whole, sizes, [x], mask, Layout(shape, dtype), axis, is_main=True)


def positions_of(mask: Traced, *, is_main: bool = True) -> Node:
    """Of the true elements of a mask of bools, flattened."""
    whole, length = Compact("flatnonzero", tag("bool", "int64"), None), mask._node.size
    return _selected(whole, {"length": length}, [], mask, Layout((length,), INT64), 0, is_main)


def _selected(
    whole: Compact,
    sizes: dict[str, int],
    arrays: list[Traced],
    mask: Traced,
    layout: Layout,
    axis: int,
    is_main: bool,
) -> Node:
    trace = mask._trace
    label = trace.label(whole.types, "any", name=whole.operation, main=is_main)

    def moving(primitive: Compact, label: Label, kept: int, *ends: Traced) -> Node:
        own = sizes | {"kept": kept, "tiles": sum(each._node.size for each in ends)}
        operands = tuple(each._node for each in (*arrays, mask, *ends))
        result = Layout(building.resized(layout.shape, axis, kept), layout.dtype)
        return building.launch(primitive, (*own.items(),), operands, (result,), label)[0]

    if not isinstance(gpu := trace.device, Gpu):
        trace.compute([mask], _SIZE)
        return moving(whole, label, _count_true(trace, mask._node))
    # Until the mask is read, plan for all of it, if that many positions would fit.
    room = min(sizes["length"], gpu.limits.buffer_bytes // 8)
    if trace.assumes:
        return moving(whole, label, room)
    given = trace.schedule if label.is_main else None
    with trace.naming_what_is_too_large():
        schedule = Job(whole, sizes | {"kept": room}, gpu, schedule=given).plan().schedule
    trace.make_resident(mask)
    halves = label._replace(is_main=False, schedule=schedule)
    flat = (Layout((-1,), np.dtype(np.uint32)),)
    counting = replace(whole, part="counting")
    ends = mask._with(building.launch(counting, (*sizes.items(),), (mask._node,), flat, halves)[0])
    trace.compute([mask, ends], _SIZE)
    kept = int(trace.peek(ends._node)[-1]) if sizes["length"] else 0
    if trace.is_inspected and label.is_main:  # A schedule shapes both halves, so they tune as one.
        return moving(whole, label, kept)
    return moving(replace(whole, part="moving"), halves, kept, ends)


def _count_true(trace: Trace, mask: Node) -> int:
    """On the CPU. NumPy is quick, but has one thread."""
    if not _FEW < mask.size < 2**32:
        length = mask.size
        return trace.measure(mask, lambda values: _count_in_numpy(values, length), assumed=True)
    label, axes = Label("total", tag("bool")), range(len(mask.shape))
    total = fold_elements(label, SUM, (mask,), axes, np.dtype(np.uint32))
    return int(trace.peek(total, assumed=mask.size))


def _count_in_numpy(values: HostArray, length: int) -> int:
    """A dry run may give one value that stands for all."""
    return int(np.count_nonzero(values)) if values.size == length else length
