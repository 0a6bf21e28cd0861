"""The array that a fused function works on: a JAX tracer that also takes NumPy's spelling.

Each step is tried on lazy arrays. If those cannot record it, the work so far is bound as one
primitive, and JAX does the step, so derivatives flow through both.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar
from weakref import ref

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import ShapedArray
from jax.extend.core import Primitive, set_current_trace, take_current_trace

from accy.expressions.tracing import UFUNCS
from accy.jax.equations import on_lazy_arrays
from accy.jax.trace import GraphTrace, computed_as, is_array
from accy.lazy.array import Lazy, mapped_over
from accy.program import building
from accy.program.nodes import Node, in_order

T = TypeVar("T")
Function = Callable[..., object]
Call = tuple[Sequence[object], Mapping[str, object]]

_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
_OTHERS = "lt le gt ge eq ne neg pos abs invert".split()  # noqa: SIM905
_OPERATORS = {name: getattr(operator, f"__{name}__") for name in _BINARY + _OTHERS}
# The functions whose operands are promoted to one dtype, and where those operands start.
_PROMOTING = dict.fromkeys([*UFUNCS, *_OPERATORS.values(), np.clip, np.vecdot], 0) | {np.where: 1}
_METHODS = (
    *("all", "any", "astype", "clip", "cumprod", "cumsum", "flatten", "max", "mean", "min", "prod"),
    *("ravel", "repeat", "reshape", "squeeze", "sum", "swapaxes", "take", "transpose"),
)


class Deferring(jax.core.Trace):  # type: ignore[misc]
    """While it is JAX's current trace, every array that JAX makes is a `Deferred`."""

    def __init__(self, parent: jax.core.Trace) -> None:
        super().__init__()
        self.parent, self.graph = parent, GraphTrace(parent)
        self.held: list[ref[Deferred]] = []

    @property
    def is_current(self) -> bool:
        """Whether JAX is using this trace, and not that of an inner `jit`, `grad` or `lax.scan`."""
        with take_current_trace() as current:
            return current is self

    def owns(self, value: object) -> bool:
        return isinstance(value, Deferred) and value._trace is self

    def deferred(self, value: T) -> T:
        """The value, with a lazy array in place of each array in it."""

        def taken_in(each: Array) -> object:
            if self.owns(each) or not is_array(each):
                return each
            return Deferred(self, self.graph.input(each), jax.typeof(each))

        return mapped_over(value, object, taken_in)

    def computed(self, value: T) -> T:
        """The value, with the enclosing trace's array in place of each lazy one in it.

        Any other lazy array that leads to these is computed too, unless it is larger than every
        input. A loop that looks at its progress thus never does an earlier turn again.
        """
        graph, wanted = self.graph, [*filter(self.owns, deferred_in(value))]
        if pending := [each._node for each in wanted if each.is_pending]:
            held = [each for holder in self.held if (each := holder()) is not None]
            needed = {*in_order(pending)}
            largest = max((each.size for each in needed if each in graph.arrays), default=0)
            small = (e._node for e in held if e.is_pending and e.size <= largest)
            nodes = [*dict.fromkeys([*pending, *filter(needed.__contains__, small)])]
            made = dict(zip(nodes, map(graph.input, graph.run_with_checks(nodes)), strict=True))
            for each in held:
                each._node = made.get(each._node, each._node)
        return mapped_over(
            value, Deferred, lambda e: graph.array(e._node, e.dtype) if self.owns(e) else e
        )

    def step(self, plain: Function, own: Function, call: Call) -> object:
        """Records the call by `plain`, which takes lazy arrays, or else runs it by JAX's `own`."""
        if not self.is_current:
            return _called(own, self.computed(call))
        checks = self.graph.checks
        try:
            return self._recorded(plain, own, self.deferred(call))
        except (TypeError, ValueError, IndexError, NotImplementedError):
            self.graph.checks = checks  # If the step is a mistake, JAX now raises its own error.
        return self._left_to_jax(own, call)

    def _left_to_jax(self, function: Function, call: Call) -> object:
        with set_current_trace(self.parent):
            return self.deferred(_called(function, self.computed(call)))

    def _recorded(self, plain: Function, own: Function, call: Call) -> object:
        """Records the step, with the dtype that JAX would give it. Raises if it cannot be fused."""

        def in_jax(*tracers: Array) -> object:
            pending = iter(tracers)
            return _called(own, mapped_over(call, Deferred, lambda _: next(pending)))

        types = [each.aval for each in deferred_in(call)]
        (like,) = jax.tree.leaves(jax.eval_shape(in_jax, *types))
        if any(each.dtype.kind == "c" for each in (*types, like)):
            raise NotImplementedError("accy has no derivatives for arithmetic on complex numbers")
        args, named = mapped_over(call, Deferred, lambda each: Lazy(self.graph, each._node))
        if (first := _PROMOTING.get(plain)) is not None:
            common = like.dtype
            if not jnp.issubdtype(common, jnp.floating):
                common = jnp.result_type(*(each for each in call[0][first:] if each is not None))
            typed, dtype = Lazy | np.generic, computed_as(common)
            cast = (e.astype(dtype) if isinstance(e, typed) else e for e in args[first:])
            args = *args[:first], *cast

        def result(made: object) -> object:
            """A method such as `cumsum` calls accy's operation, which gives a `Deferred`."""
            return Deferred(self, made._node, like) if isinstance(made, Lazy | Deferred) else made

        return mapped_over(plain(*args, **named), object, result)

    def process_primitive(
        self, primitive: Primitive, operands: Sequence[Array], params: Mapping[str, object]
    ) -> object:
        """Fuses a primitive only if an operand is pending. XLA is as quick on stored arrays."""
        bind = partial(primitive.bind, **params)
        if not any(self.owns(each) and each.is_pending for each in operands):
            return self._left_to_jax(bind, (operands, {}))
        with set_current_trace(self):
            plain = partial(on_lazy_arrays, self.graph, primitive, params)
            return self.step(plain, bind, (operands, {}))

    def _process_with_functions(
        self, primitive: Primitive, *given: Sequence[Array], **params: object
    ) -> object:
        """A function with a derivative of its own is left whole, so that JAX still uses that."""
        *functions, operands = given
        bind = partial(primitive.bind, subfuns=(*functions,), **params)
        return self._left_to_jax(bind, (operands, {}))

    process_custom_jvp_call = process_custom_vjp_call = _process_with_functions

    def process_call(
        self, call: Primitive, body: object, operands: Sequence[Array], params: Mapping[str, object]
    ) -> object:
        return self._left_to_jax(partial(call.bind, subfuns=(body,), **params), (operands, {}))

    def stage_value(self, value: Array) -> object:
        return value if self.owns(value) else self._left_to_jax(jnp.asarray, ([value], {}))


class Deferred(jax.core.Tracer):  # type: ignore[misc]
    __slots__ = ("_node",)

    def __init__(self, trace: Deferring, node: Node, like: ShapedArray) -> None:
        """It has the dtype of `like`. The node of a bfloat16 one is float32, and is not rounded."""
        super().__init__(trace, ShapedArray(node.shape, like.dtype, like.weak_type))
        self._node = building.converted(node, computed_as(like.dtype))
        trace.held.append(ref(self))

    @property
    def is_pending(self) -> bool:
        return self._node not in self._trace.graph.arrays

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        plain = ufunc if method == "__call__" else getattr(ufunc, method)
        return self._trace.step(plain, getattr(_in_jax(ufunc), method), (inputs, options))

    def __array_function__(
        self, function: Function, types: object, args: Sequence[object], named: Mapping[str, object]
    ) -> object:
        if function in (np.shape, np.ndim, np.size, np.result_type):  # These need no values.
            return _in_jax(function)(*args, **named)
        return self._trace.step(function, _in_jax(function), (args, named))

    def to_concrete_value(self) -> object:
        """JAX asks for this where it needs values, as for a mask or a size."""
        array = self._trace.computed(self)
        return array.to_concrete_value() if isinstance(array, jax.core.Tracer) else array


def deferred_in(value: object) -> list[Deferred]:
    found: list[Deferred] = []
    mapped_over(value, Deferred, found.append)
    return found


def _called(function: Function, call: Call) -> object:
    return function(*call[0], **call[1])


def _in_jax(function: Function) -> Function:
    """The function of `jax.numpy` that stands for NumPy's."""
    package, *path = f"{getattr(function, '__module__', 'numpy')}.{function.__name__}".split(".")
    own: object = jnp if package == "numpy" else None
    for name in path:
        own = getattr(own, name, None)
    if not callable(own):
        raise TypeError(
            f"accy.jax.fuse: {function.__name__} is not in jax.numpy, so no derivative would flow "
            "through it; write it with JAX's functions"
        )
    return own


def _as_a_step(function: Function, order: int = 1) -> Function:
    """Makes a method from a function that takes both lazy arrays and JAX's arrays."""
    return lambda *args, **named: args[0]._trace.step(function, function, (args[::order], named))


def _method(name: str) -> Function:
    return lambda array, *args, **named: getattr(array, name)(*args, **named)


def _on_values(name: str) -> Function:
    return lambda self, *args, **named: getattr(self._trace.computed(self), name)(*args, **named)


for _name, _operator in {**_OPERATORS, "getitem": operator.getitem}.items():
    setattr(Deferred, f"__{_name}__", _as_a_step(_operator))
for _name in _BINARY:
    setattr(Deferred, f"__r{_name}__", _as_a_step(_OPERATORS[_name], order=-1))
for _name in _METHODS:
    setattr(Deferred, _name, _as_a_step(_method(_name)))
for _name in ("__array__", "__float__", "__complex__", "__format__", "item", "tolist"):
    setattr(Deferred, _name, _on_values(_name))
Deferred.T = property(Deferred.transpose)
