"""The opposite of a gather that takes no element twice. It needs no sum, and so sorts nothing."""

import functools
from typing import TypeGuard

from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import Value, freeze, parameter
from accy.primitives.map.map import Map
from accy.program import building
from accy.program.nodes import Elementwise, Label, Launch, Node
from accy.runtime.launching import Layout


def distinct(index: Node) -> Node:
    """Marks a gather's index. It has the result's shape, and no line of it holds a number twice."""
    return building.elementwise(_distinct, index)


def is_distinct(index: Node) -> bool:
    return type(index) is Elementwise and index.function is _distinct


def _distinct(index: Value) -> Value:
    return index


def placed(x: Node, places: Node, length: int) -> Node:
    """Zeros, but for the elements of x at their int64 places. All three are 1-D."""
    primitive, sizes = _placing(name_of(x.dtype)), (("count", x.size), ("length", length))
    operands = tuple({"x": x, "places": places}[each.name] for each in primitive.operands)
    layouts = (Layout((length,), x.dtype),)
    return building.launch(primitive, sizes, operands, layouts, Label("place"))[0]


def is_placing(node: Node) -> TypeGuard[Launch]:
    return type(node) is Launch and node.primitive.operation == "place"


@functools.cache
def _placing(dtype: str) -> Map:
    x, y = NamedArray("x", dtype, ("count",)), NamedArray("y", dtype, ("length",))
    store = y.write(parameter(dtype), length=NamedArray("places", "int64", ("count",)).read())
    return Map("place", dtype, Space(("count",)), freeze([x.read()]), freeze([store]), zeroed=True)
