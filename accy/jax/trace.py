"""The trace in which a graph is built on JAX's arrays, which may be tracers with no values."""

from collections.abc import Sequence
from typing import NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import set_current_trace

from accy.expressions.dtypes import Dtype
from accy.jax.graphs import Graph
from accy.jax.platforms import default_platform
from accy.jax.primitive import apply
from accy.lazy.trace import Holder, Trace
from accy.program import building
from accy.program.checks import Check
from accy.program.nodes import Input, Node, in_order, storage_of
from accy.program.numbers import bits_of
from accy.program.steps import Numbers
from accy.runtime.arrays import HostArray
from accy.runtime.devices import find


def held_as(dtype: Dtype) -> Dtype:
    """The dtype of JAX's array for such values, which has 32 bits unless 64 are enabled."""
    held: Dtype = jax.dtypes.canonicalize_dtype(dtype)
    return held


def computed_as(dtype: Dtype) -> Dtype:
    """NumPy lacks bfloat16 and the 8-bit floats, so JAX widens those, and rounds the results."""
    is_foreign = jnp.issubdtype(dtype, jnp.floating) and not np.issubdtype(dtype, np.floating)
    return np.dtype(np.float32) if is_foreign else held_as(dtype)


def is_array(value: object) -> bool:
    """Whether it is JAX's or NumPy's array of numbers. A key for random numbers is none."""
    if not (isinstance(value, Array | np.ndarray) and not np.ma.isMaskedArray(value)):
        return False
    return bool(value.dtype == bool or jnp.issubdtype(value.dtype, jnp.number))


class GraphTrace(Trace):
    is_placed = is_transformed = True

    def __init__(self, parent: jax.core.Trace) -> None:
        """`parent` is the JAX trace that its arrays belong to, and that its graphs are bound in."""
        super().__init__()
        self._parent, self._platform = parent, default_platform()
        self.device = find(self._platform, None)
        self.from_host = self.on_cpu
        self.arrays: dict[Node, Array] = {}  # For the inputs.
        self._by_id: dict[int, Input] = {}
        self._passed_on: list[Check] = []

    def input(self, array: Array, argument: str = "") -> Input:
        """Each use of a JAX array gets one node, so as to share passes. NumPy's are copied."""
        if (node := self._by_id.get(id(array))) is None:
            layout = array.shape, computed_as(array.dtype)
            node = building.input_at(len(self.arrays), *layout, self.on_cpu)
            self.arrays[node] = array.copy() if isinstance(array, np.ndarray) else array
            self._by_id[id(self.arrays[node])] = node
        return node

    def array(self, node: Node, dtype: Dtype) -> Array:
        """JAX's array for an input, in the given dtype."""
        array = self.arrays[node]
        if isinstance(array, Array) and array.dtype == dtype:
            return array
        with set_current_trace(self._parent):
            return jnp.asarray(array, dtype)

    def run_with_checks(self, nodes: Sequence[Node]) -> list[Array]:
        """A check is repeated for each graph that needs it, as `jit` may drop an earlier graph."""
        needed = {*in_order(nodes)}
        again = [each for each in self._passed_on if storage_of(each.node) in needed]
        checks, self.checks = self.checks, ()
        self._passed_on += checks
        return self._values(nodes, [*again, *checks])

    def _values(self, nodes: Sequence[Node], checks: Sequence[Check] = ()) -> list[Array]:
        numbers = Numbers((*self.numbers,), bits_of(self.numbers))
        results = (building.converted(each, held_as(each.dtype)) for each in nodes)
        graph = Graph((*results,), (*checks,), numbers, self._platform)
        with set_current_trace(self._parent):
            return apply(graph, {each: self.array(each, each.dtype) for each in graph.inputs})

    def is_on_host(self, node: Node) -> bool:
        """Only NumPy's arrays count. A 0-d tracer would be read as a number, with no derivative."""
        return isinstance(self.arrays.get(storage_of(node)), np.ndarray)

    def can_peek_freely(self, node: Node) -> bool:
        return False

    def peek(self, node: Node, assumed: object = None) -> HostArray:
        if type(node) is Input and self.is_on_host(node):
            return np.asarray(self.arrays[node])
        with jax.ensure_compile_time_eval():  # An array that `jit` has captured has values.
            (values,) = self._values([node])
        if isinstance(values, jax.core.Tracer):
            raise TypeError(
                "the result's size depends on the values of a traced array, and JAX's sizes are "
                "static; pass num_segments, repeats and other counts as Python integers"
            )
        return np.asarray(values)

    def compute(self, holders: Sequence[Holder], reason: str) -> NoReturn:
        raise NotImplementedError(f"JAX's sizes are static, and {reason}; use jax.numpy for this")
