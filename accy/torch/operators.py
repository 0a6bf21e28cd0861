"""Scans and reductions under a user's own operator, which is differentiated symbolically.

A registered operation takes no Python objects, so the operator's traced expressions go as text. A
graph that holds one is then complete in itself, and may be cached or saved.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from accy.expressions.derivatives import gradients
from accy.expressions.evaluation import evaluate
from accy.expressions.expression import Step
from accy.expressions.text import as_text, from_text
from accy.expressions.tracing import Value, cast, constant, freeze, inline, parameters, thaw, where
from accy.operations.framework.operator import FixedOperator, Operator
from accy.operations.scans import folds
from accy.operations.segments import reductions, scans
from accy.torch.arguments import (
    Axis,
    accept,
    along,
    axis_of,
    either,
    exact_number,
    resized,
    shaped_as,
)
from accy.torch.bridge import Bridge
from accy.torch.elementwise import Fields, derivative, floats_among
from accy.torch.groups import NO_GROUPS, Grouped, Groups, Mode, accept_groups
from accy.torch.line import Line
from accy.torch.registration import Gradients, ops, register
from accy.torch.traces import text_for


def scan(
    operator: Operator,
    x: Any,
    axis: Axis = -1,
    *,
    dim: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
) -> Tensor | tuple[Tensor, ...]:
    """The prefixes of `x` under your own operator. Gradients flow to its real floats.

    Parameters
    ----------
    operator, x, axis, dim, exclusive, reverse, initial
        As for `accy.scan`. Make the operator outside any function that is compiled.

    Examples
    --------
    >>> accy.torch.scan(accy.Operator(np.maximum, identity=0), torch.tensor([2, 1, 3]))
    tensor([2, 2, 3])
    """
    fields = _fields("scan", operator, x, "x")
    lines = [along("scan", each, axis, dim, -1) for each in fields]
    given = [] if initial is None else operator._unpack(initial, "initial").values()
    starts = [exact_number("scan", fields[0], each) for each in given]
    walk = lines[0][1], exclusive, reverse
    results = scan_fields(operator, NO_GROUPS, [line for line, _ in lines], *walk, starts)
    return operator._pack([shaped_as(fields[0], each, axis, dim) for each in results])


def segment_scan(
    operator: Operator,
    x: Any,
    offsets: Any,
    *,
    axis: int = 0,
    dim: Axis = None,
    exclusive: bool = False,
    reverse: bool = False,
    mode: Literal["raise", "clip"] = "raise",
) -> Tensor | tuple[Tensor, ...]:
    """The prefixes under your own operator, within each segment.

    Parameters
    ----------
    operator, x, offsets, axis, dim, exclusive, reverse, mode
        As for `accy.segment_scan`.

    Examples
    --------
    >>> peak = accy.Operator(np.maximum, identity=0)
    >>> accy.torch.segment_scan(peak, torch.tensor([2, 1, 1, 3]), [0, 2, 4])
    tensor([2, 2, 1, 3])
    """
    name = "segment_scan"
    fields = _fields(name, operator, x, "x")
    axis = axis_of(name, fields[0].dim(), either(name, axis, dim, 0))
    groups = accept_groups(name, fields[0], fields[0].shape[axis], offsets, None, None, mode)
    return operator._pack(scan_fields(operator, groups, fields, axis, exclusive, reverse))


def segment_reduce(
    operator: Operator,
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    axis: int = 0,
    dim: Axis = None,
    mode: Mode = "raise",
) -> Tensor | tuple[Tensor, ...]:
    """Each segment, combined by your own operator.

    Parameters
    ----------
    operator, x, offsets, segment_ids, num_segments, axis, dim, mode
        As for `accy.segment_reduce`.

    Examples
    --------
    >>> peak = accy.Operator(np.maximum, identity=0)
    >>> accy.torch.segment_reduce(peak, torch.tensor([2, 1, 1, 3]), [0, 2, 4])
    tensor([2, 3])
    """
    name = "segment_reduce"
    fields = _fields(name, operator, x, "x")
    axis = axis_of(name, fields[0].dim(), either(name, axis, dim, 0))
    rows = fields[0].shape[axis]
    groups = accept_groups(name, fields[0], rows, offsets, segment_ids, num_segments, mode)
    return operator._pack(ops.reduce_with(*groups, text_for(operator, fields), fields, axis))


def scan_fields(
    operator: Operator,
    groups: Groups,
    fields: Fields,
    axis: int,
    exclusive: bool,
    reverse: bool,
    starts: Sequence[Tensor] = (),
) -> Any:
    text = text_for(operator, fields)
    return ops.scan_with(*groups, text, fields, [*starts], axis, exclusive, reverse)


def _fields(function: str, operator: Operator, x: Any, argument: str) -> Fields:
    if not isinstance(operator, Operator):
        raise TypeError(
            f"accy.torch.{function}: operator must be an accy.Operator; make one with "
            "accy.Operator(combine, identity)"
        )
    given = x if operator._has_fields and isinstance(x, tuple | list) else [x]
    if len(given) != len(operator._identity):
        raise TypeError(
            f"accy.torch.{function}: {argument} must be a tuple of {len(operator._identity)}, like "
            "the operator's identity"
        )
    return [accept(function, each, argument) for each in given]


class OwnOperator(FixedOperator):
    """One of accy's making, which may have any number of fields."""

    def __init__(self, combine: Any, identity: Sequence[Any], commutative: bool = False) -> None:
        super().__init__(combine, (0,), commutative=commutative)
        self._identity = tuple(identity)


@functools.lru_cache(256)
def _operator_of(text: str) -> Operator:
    combine, identity, commutative = from_text(text)
    return OwnOperator(
        lambda a, b: inline(combine, *a, *b), evaluate(identity), *evaluate(commutative)
    )


def _scanned(
    operation: Any, bridge: Bridge, operator: Operator, arrays: list[Any], **options: Any
) -> Any:
    options |= {"axis": operation.axis, "reverse": operation.reverse}
    if operation.offsets is None:
        return folds.scan(operator, tuple(arrays), device=bridge.device, **options)
    return scans.segment_scan(operator, tuple(arrays), **operation.keywords(bridge), **options)


def _arrays(bridge: Bridge, fields: Fields) -> list[Any]:
    """A call rounds all its float32 results to bfloat16, or none."""
    rounds = all(each.dtype != torch.float32 for each in fields)
    return [bridge.array(each, each.dtype if rounds else None) for each in fields]


@register
@dataclass
class ScanWith(Grouped):
    """With no offsets, it scans the whole axis."""

    operator: str
    x: Fields
    initial: Fields
    axis: int
    exclusive: bool
    reverse: bool

    def run(self, bridge: Bridge) -> Fields:
        options: dict[str, Any] = {"exclusive": self.exclusive}
        if self.initial:
            options["initial"] = tuple(bridge.bits(_carried(each)) for each in self.initial)
        operator, arrays = _operator_of(self.operator), _arrays(bridge, self.x)
        results = _scanned(self, bridge, operator, arrays, **options)
        return [bridge.tensor(y, x.dtype) for y, x in zip(results, self.x, strict=True)]

    def fake(self) -> Fields:
        return [each.new_empty(each.shape) for each in self.x]

    def unread(self) -> tuple[str, ...]:
        return ("y",)

    def gradients(self, y: Any, g: Fields, wanted: set[str]) -> Gradients:
        if any(each.is_complex() for each in self.x):
            raise NotImplementedError(
                "accy.torch: an operator on complex numbers has no gradient; make their real and "
                "imaginary parts two fields"
            )
        groups, walk = (
            self.groups.checked().apart(self.x[0].shape[self.axis]),
            (self.axis, self.reverse),
        )
        # In double precision, a state keeps the digits and the range that its slopes depend on.
        operator, x = _in_double(self.operator), [*map(_doubled, self.x)]
        starts = [
            _doubled(start.to(own.dtype)) for start, own in zip(self.initial, self.x, strict=False)
        ]
        floats = [k for k, each in enumerate(x) if each.is_floating_point()]
        g = [g[k].double() for k in floats]
        before = ops.scan_with(*groups, operator, x, starts, self.axis, True, self.reverse)
        backwards, slopes = _derivative_and_slopes(operator)

        def through(of_state: Fields) -> Any:
            """The gradients of the state before each element, and then those of the element."""
            return ops.apply_text(backwards, [*before, *x, *of_state])

        own = g if self.exclusive else through(g)[: len(floats)]
        matrix = ops.apply_text(slopes, [*before, *x])
        of_state = ops.recur(*groups, matrix, own, self.axis, not self.reverse)
        of_state = of_state if self.exclusive else [*map(torch.add, of_state, g)]
        found = through(of_state)
        of_before, of_x = found[: len(floats)], found[len(floats) :]
        if self.exclusive:
            of_before = [*map(torch.add, of_before, g)]
        if not starts:  # The first state is the first element, which never meets the identity.
            is_first = are_first(groups, x[0], *walk)
            of_x = [torch.where(is_first, *pair) for pair in zip(of_state, of_x, strict=True)]
        by_field = [
            dict(zip(floats, each, strict=True))
            for each in (
                [groups.masked(each, self.axis) for each in of_x],
                map(Line(*walk).first, of_before),
            )
        ]
        of_x, of_starts = ([each.get(k) for k in range(len(x))] for each in by_field)
        return {"x": of_x, "initial": of_starts[: len(starts)]}


@register
@dataclass
class ReduceWith(Grouped):
    operator: str
    x: Fields
    axis: int

    def run(self, bridge: Bridge) -> Fields:
        operator, arrays = _operator_of(self.operator), tuple(_arrays(bridge, self.x))
        options = self.keywords(bridge)
        results: Any = reductions.segment_reduce(operator, arrays, axis=self.axis, **options)
        return [bridge.tensor(y, x.dtype) for y, x in zip(results, self.x, strict=True)]

    def fake(self) -> Fields:
        return [each.new_empty(resized(each.shape, self.axis, self.segments)) for each in self.x]

    def unread(self) -> tuple[str, ...]:
        return ("y",)

    def gradients(self, y: Any, g: Fields, wanted: set[str]) -> Gradients:
        """A segment's total is the last of its prefixes."""
        groups, x, axis = self.groups.checked(), self.x, self.axis
        groups, copies = groups.unfolded(x[0].shape[axis])
        if copies is not None:
            x = [ops.take(each, copies.ids, axis, "clip") for each in x]
        groups, rows = groups.sorted(), x[0].shape[axis]
        is_last = are_first(groups, x[0], axis, reverse=True)
        of_prefixes = [
            torch.where(is_last, groups.spread(each, rows, axis), 0)
            if field.is_floating_point()
            else None
            for each, field in zip(g, x, strict=True)
        ]
        prefixes = ScanWith(*groups, self.operator, x, [], axis, False, False)
        of_x = prefixes.gradients(None, of_prefixes, wanted)["x"]
        if copies is not None:
            of_x = [each if each is None else copies.reduce("sum", each, axis) for each in of_x]
        return {"x": of_x}


@register
@dataclass
class Recur(Grouped):
    """The vectors s before each step s -> matrix @ s + terms, from zero.

    The matrix is by rows, in the terms' dtype. In its products, a zero outweighs inf or NaN.
    """

    matrix: Fields
    terms: Fields
    axis: int
    reverse: bool

    def run(self, bridge: Bridge) -> Fields:
        arrays = [*map(bridge.bits, (*self.matrix, *self.terms))]
        steps = _scanned(self, bridge, _affine(len(self.terms)), arrays, exclusive=True)
        return [*map(bridge.tensor, steps[len(self.matrix) :])]

    def fake(self) -> Fields:
        return [each.new_empty(each.shape) for each in self.terms]

    def unread(self) -> tuple[str, ...]:
        return ("terms",)

    def gradients(self, y: Fields, g: Fields, wanted: set[str]) -> Gradients:
        size = range(len(g))
        transposed = [self.matrix[j * len(g) + i] for i in size for j in size]
        of_terms = ops.recur(*self.groups, transposed, g, self.axis, not self.reverse)
        of_matrix = [ops.times(of_terms[i], y[j]) for i in size for j in size]
        return {"matrix": of_matrix, "terms": of_terms}


@functools.lru_cache(256)
def _in_double(operator: str) -> str:
    def widen(step: Step, operands: list[Value]) -> Value:
        if step.dtype != "float32":
            return thaw(step, operands)
        if step.op == "constant":
            return constant(np.frombuffer(step.detail, np.float32)[0], "float64")
        if step.op == "astype":
            return cast(operands[0], "float64")
        return thaw(step._replace(dtype="float64"), operands)

    return as_text(*(freeze(each.interpret(widen)) for each in from_text(operator)))


@functools.lru_cache(256)
def _derivative_and_slopes(operator: str) -> tuple[str, str]:
    """The slopes are a matrix, with a row for each float field of the earlier element."""
    combine = from_text(operator)[0]
    inputs = parameters(combine.dtypes * 2)
    earlier = floats_among(inputs[: len(combine.dtypes)])
    results = floats_among(inline(combine, *inputs))
    columns = [gradients([each], [constant(1, each.type)], earlier) for each in results]
    slopes = [column[k] for k in range(len(earlier)) for column in columns]
    return derivative(as_text(combine), combine.dtypes * 2), as_text(freeze(slopes))


@functools.cache
def _affine(size: int) -> Operator:
    def combine(earlier: Sequence[Value], later: Sequence[Value]) -> list[Any]:
        def applied(vector: Sequence[Value], row: int) -> Any:
            pairs = zip(later[row * size :], vector[:size], strict=False)
            products = [where((a == 0) | (b == 0), 0, a * b) for a, b in pairs]
            return sum(products[1:], products[0])

        cells, rows = size * size, range(size)
        matrix = [applied(earlier[column:cells:size], row) for row in rows for column in rows]
        return [*matrix, *(applied(earlier[cells:], row) + later[cells + row] for row in rows)]

    return OwnOperator(
        combine, [int(i == j) for i in range(size) for j in range(size)] + [0] * size
    )


def _carried(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def _doubled(x: Tensor) -> Tensor:
    return x.double() if x.is_floating_point() else x


def are_first(groups: Groups, x: Tensor, axis: int, reverse: bool) -> Tensor:
    """Whether each row starts its line or its segment. It broadcasts against x."""
    rows = x.shape[axis]
    if groups.offsets is None:
        places = torch.arange(rows, device=x.device) - (rows - 1 if reverse else 0)
    else:
        places = ops.segment_cumsum(
            *groups, x.new_ones(rows, dtype=torch.bool), 0, None, True, reverse
        )
    return (places == 0).reshape(resized([1] * x.dim(), axis, rows))
