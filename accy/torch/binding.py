"""Passes a recipe's arguments to its operation, and gives the results PyTorch's dtypes."""

import ast
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch

from accy.arguments.segments import Prepared
from accy.lazy.array import Lazy, mapped_over
from accy.lazy.finishing import lazies_in
from accy.operations.declaration import OPERATIONS, builder_of
from accy.program import building
from accy.program.nodes import Label, Node
from accy.torch.dtypes import TORCHS, Typed, computed_as
from accy.torch.helpers import HELPERS
from accy.torch.namesakes import NAMESAKES
from accy.torch.operators import OperatorOfText
from accy.torch.trace import TensorTrace

_NOT_PROMOTED = ("initial", "fill", "where", "q")  # These do not decide the result's dtype.
_WITH_THEIR_OWN_AXES = {
    "offsets",
    "segment_ids",
    "indices",
    "repeats",
}  # These give a result an axis.

Pending = Mapping[str, Iterator[object]]  # What is still to come for `integer` and for `number`.


_signature_of = functools.cache(inspect.signature)


def _number(text: str) -> complex:
    return complex(text) if "j" in text else float(text)


def passed_to_namesake(
    name: str, trace: TensorTrace, tensors: Sequence[Typed], pending: Pending, call: ast.Call
) -> Typed:
    """Builds one of PyTorch's own functions."""
    operands = iter(tensors)
    args = [_value(each, pending, operands.__next__) for each in call.args]
    named = {str(e.arg): _value(e.value, pending, operands.__next__) for e in call.keywords}
    trace.operation, trace.map_label = "torch.fuse", Label("fuse")
    return trace.build(NAMESAKES[name].build, *args, **named)


def _value(
    text: ast.expr,
    pending: Pending,
    tensor: Callable[[], object],
    **makers: Callable[..., object],
) -> object:
    """What a part of a recipe stands for. `tensor` gives the next one."""
    match text:
        case ast.Constant(value):
            return value
        case ast.Name("tensor"):
            return tensor()
        case ast.Name("length"):
            return makers["length"]()
        case ast.Name(kind):
            return next(pending[kind])
        case ast.Tuple(items):
            return tuple(_value(each, pending, tensor, **makers) for each in items)
        case ast.Attribute(ast.Name(module), name):
            return getattr({"torch": torch, "numpy": np}[module], name)
        case ast.Call(ast.Name(name), items):
            given = (_value(each, pending, tensor, **makers) for each in items)
            return {**_MAKERS, **makers}[name](*given)
    return ast.literal_eval(text)


_MAKERS: dict[str, Callable[..., object]] = {
    "Operator": OperatorOfText,
    "number": _number,
    "slice": slice,
}


class Arguments:
    """Those of one operation, with lazy arrays for its tensors."""

    def __init__(
        self,
        trace: TensorTrace,
        tensors: Sequence[Typed],
        pending: Pending,
        keywords: Sequence[ast.keyword],
    ) -> None:
        self._trace, self._tensors, self._pending = trace, iter(tensors), pending
        self._by_parameter: dict[str, list[Typed]] = {str(each.arg): [] for each in keywords}
        self._given = {str(each.arg): self._value(each.value, str(each.arg)) for each in keywords}

    def passed_to(self, name: str) -> list[Typed]:
        function = HELPERS.get(name) or OPERATIONS[name].function
        signature, given = _signature_of(function), self._given
        if (requested := given.get("dtype")) is not None:
            if not isinstance(requested, torch.dtype):
                raise TypeError(f"dtype must be a torch.dtype, not {requested!r}")
            given["dtype"] = computed_as(requested)
        has_no_axes = self._fit_axis(signature, max(len(e.node.shape) for e in self._operands))
        bound = inspect.BoundArguments(signature, given)
        bound.apply_defaults()
        returned = builder_of(function)(self._trace, *bound.args, **bound.kwargs)
        nodes = [each._node for each in lazies_in(self._trace, returned)]
        if has_no_axes:
            nodes = [building.reshape(each, ()) if each.size == 1 else each for each in nodes]
        return [*map(Typed, nodes, self._dtypes_of(nodes, requested))]

    @property
    def _operands(self) -> list[Typed]:
        return [e for k, own in self._by_parameter.items() if k not in _NOT_PROMOTED for e in own]

    def _dtypes_of(self, nodes: list[Node], requested: torch.dtype | None) -> list[torch.dtype]:
        """float32 stands for bfloat16, if that is asked for, or is the operands' only float."""
        if type(self._given.get("x")) is tuple:  # Each field keeps its own.
            return [each.dtype for each in self._by_parameter["x"]]
        with_axes = [each for each in self._operands if each.node.shape] or self._operands
        floats = {each.dtype for each in with_axes if each.dtype.is_floating_point}
        is_narrow = ({requested} if requested else floats) == {torch.bfloat16}
        return [
            torch.bfloat16 if is_narrow and e.dtype == np.float32 else TORCHS[e.dtype]
            for e in nodes
        ]

    def _fit_axis(self, signature: inspect.Signature, rank: int) -> bool:
        """As in PyTorch, a result along an axis of tensors that have none has none either."""
        given, parameters = self._given, signature.parameters
        axis = given.get("axis", parameters["axis"].default) if "axis" in parameters else None
        if isinstance(axis, int) and not -max(rank, 1) <= axis < max(rank, 1):
            raise IndexError(f"axis {axis} is out of range for a tensor of {rank} axes")
        if rank or axis is None or any(given.get(e) is not None for e in _WITH_THEIR_OWN_AXES):
            return False
        for name in given.keys() - _NOT_PROMOTED:
            given[name] = mapped_over(given[name], Lazy, lambda each: each.reshape(1))
        return True

    def _value(self, text: ast.expr, parameter: str) -> object:
        def tensor() -> Lazy:
            self._by_parameter[parameter].append(own := next(self._tensors))
            return Lazy(self._trace, own.node)

        def length() -> int:
            return next(self._tensors).node.shape[0]

        return _value(text, self._pending, tensor, length=length, Segments=self._segments)

    def _segments(
        self, offsets: Lazy, order: Lazy | None, rows: int | None, rising: bool, covers: bool
    ) -> Prepared:
        rows = rows if order is None else order.size
        made = Prepared(
            offsets.size - 1, rows, in_order=(offsets, order), rising=rising, covers=covers
        )
        self._trace.known[id(made), "_offsets"] = made, offsets._node
        self._trace.known[id(made), "_order"] = made, None if order is None else order._node
        return made
