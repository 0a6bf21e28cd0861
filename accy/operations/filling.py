"""Takes in `fill=`, and puts it where there is no value."""

import numpy as np

from accy.arguments.fill import accept_number, default_fill
from accy.expressions.dtypes import Dtype, is_time
from accy.lazy.accepting import check_fits
from accy.lazy.array import Lazy
from accy.lazy.functions import by_parts_if_complex
from accy.lazy.times import ticks_of
from accy.lazy.trace import active
from accy.program import building
from accy.program.nodes import Node
from accy.runtime.launching import Shape


def accept_fill(fill: object, dtype: Dtype, shape: Shape) -> Node:
    """In the dtype, or as ticks for times. None stands for NaN, NaT or else 0."""
    trace = active()
    if type(fill) is not Lazy or trace.caller:
        given = default_fill(dtype) if fill is None else fill
        return trace.number(accept_number(given, dtype, "fill"))
    # A front end's fill stays in the graph, as it may need a gradient.
    if building.common_shape([fill.shape, shape]) != shape:
        raise ValueError(f"fill has shape {fill.shape}, and must broadcast to {shape}")
    check_fits(fill, dtype, "fill")
    return building.converted(fill._node, dtype)


def value_or_fill(is_taken: Node, values: Node, fill: Node) -> Node:
    """As `numpy.where`, for what `accept_fill` gives."""
    choice = by_parts_if_complex(building.elementwise(np.where, is_taken, ticks_of(values), fill))
    return building.reinterpret(choice, values.dtype) if is_time(values.dtype) else choice


def gathered_or_fill(x: Node, index: Node, axis: int, fill: object) -> Node:
    """As `numpy.take_along_axis`. An index that is negative or too large gives the fill."""
    extent = x.shape[axis]
    if extent == 0:
        zero = building.converted(building.literal(0, np.dtype(np.int8)), ticks_of(x).dtype)
        blank = building.broadcast(zero, building.resized(x.shape, axis, 1))
        x = building.reinterpret(blank, x.dtype)
    taken = building.gather(x, index, axis, "clip")
    return value_or_fill(
        building.is_below(index, extent), taken, accept_fill(fill, x.dtype, taken.shape)
    )
