"""The registered segment reductions and softmax, and their gradients."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from accy.arguments.call import Call
from accy.arguments.dtypes import float_for, result_dtype
from accy.arguments.ids import Ids
from accy.arguments.offsets import Grouping
from accy.expressions.folds import MAX, MEAN, MIN, PROD, SUM
from accy.operations.framework.declaration import OPERATIONS
from accy.operations.framework.operator import Operator
from accy.operations.segments import statistics
from accy.operations.segments.gradients import TERMS, reduce_terms
from accy.torch.arguments import resized
from accy.torch.bridge import Bridge
from accy.torch.dtypes import in_numpy, in_torch, widened
from accy.torch.groups import NO_GROUPS, Grouped, Groups
from accy.torch.operators import scan_fields
from accy.torch.registration import Gradients, ops, register
from accy.torch.selection import by_sources

_FOLDS = {fold.name: fold for fold in (SUM, PROD, MEAN, MIN, MAX)}
_PRODUCT = Operator(np.multiply, identity=1, commutative=True)


@functools.cache
def _result(kind: str, requested: torch.dtype | None, *operands: torch.dtype) -> torch.dtype:
    source = np.result_type(*map(in_numpy, operands))
    if kind in _FOLDS:
        return requested or in_torch(result_dtype(_FOLDS[kind], source, None, None), *operands)
    return torch.int64 if kind.startswith("arg") else in_torch(float_for(source), *operands)


@register
@dataclass
class SegmentReduce(Grouped):
    kind: str  # What follows "segment_" in the name of the plain operation.
    x: Tensor
    indices: Tensor | None
    weights: Tensor | None
    axis: int
    dtype: torch.dtype | None
    fill: complex | None
    ddof: float

    def run(self, bridge: Bridge) -> Tensor:
        result, options = self._dtype, self.keywords(bridge)
        if self.indices is not None:
            options["indices"] = bridge.bits(self.indices)
        if self.weights is not None:
            options["weights"] = bridge.array(self.weights, result)
        for name, value in (("dtype", in_numpy(self.dtype)), ("fill", self.fill)):
            if value is not None:
                options[name] = value
        if self.ddof:
            options["ddof"] = self.ddof
        function = OPERATIONS[f"segment_{self.kind}"].function
        y = function(bridge.array(self.x, result), axis=self.axis, **options)
        return bridge.tensor(y, result)

    def fake(self) -> Tensor:
        return self.x.new_empty(resized(self.x.shape, self.axis, self.segments), dtype=self._dtype)

    def unread(self) -> tuple[str, ...]:
        if self.kind in ("min", "max", "logsumexp"):
            return ()
        is_weighted = self.weights is not None
        return ("y",) if is_weighted or self.kind in ("prod", "var") else ("x", "y")

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        groups, axis = self.groups.checked(), self.axis
        if self.kind in ("sum", "mean") and self.weights is None and self.indices is None:
            rows = self.x.shape[axis]
            if self.kind == "mean":
                counts = groups.counts(rows).clamp(min=1)
                g = g / counts.reshape(resized([1] * g.dim(), axis, self.segments))
            return {"x": groups.spread(g, rows, axis)}

        dtype = widened(g.dtype, *self._operands)
        # Only a gradient that is itself differentiated, or is complex, stores the gathered rows.
        is_fused = self.indices is not None and not (torch.is_grad_enabled() or dtype.is_complex)
        rows = (_FusedRows if is_fused else _StoredRows)(self, dtype)
        y = rows.in_three_axes(y) if isinstance(y, Tensor) and y.dtype == dtype else None
        of_x, of_weights = rows.gradients(*self._term(rows, y, rows.in_three_axes(g)), wanted)
        found = {}
        if "x" in wanted:
            found["x"] = of_x.reshape(of_x.shape[0], *rows.features).movedim(0, axis)
        if "weights" in wanted:
            found["weights"] = of_weights.reshape(self.weights.shape)  # type: ignore[union-attr]
        return found

    def _term(self, rows: "_Rows", y: Tensor | None, g: Tensor) -> tuple[str, Tensor, Any]:
        """The term that is each row's gradient, and its two values for each segment."""
        if self.kind == "sum":
            return "linear", g, None
        if self.kind in ("mean", "var"):
            counts = rows.groups.counts(rows.count).reshape(self.segments, 1, 1).to(g.dtype)
            if self.kind == "mean":
                return "linear", g / torch.where(counts == 0, 1, counts), None
            mean = torch.where(counts == 0, 0, rows.reduce("mean"))
            degrees = torch.where(counts == 0, 1, (counts - self.ddof).clamp(min=0))
            return "deviation", 2 * g / degrees, mean
        if self.kind == "prod" and torch.is_grad_enabled():
            return "others", g, None
        if self.kind == "prod":
            zeros, scaled = rows.total("zeros", None), g * rows.total("factors", None)
            return (
                "quotient",
                torch.where(zeros == 0, scaled, 0),
                torch.where(zeros == 1, scaled, 0),
            )
        y = rows.reduce(self.kind) if y is None else y  # A rounded one would tie with no row.
        if self.kind == "logsumexp":
            return "exponential", g, torch.where(y == -math.inf, 0, y)
        return "extreme", g / rows.total("ties", y.detach()).clamp(min=1), y.detach()

    @property
    def _operands(self) -> list[torch.dtype]:
        return [each.dtype for each in (self.x, self.weights) if each is not None]

    @property
    def _dtype(self) -> torch.dtype:
        return _result(self.kind, self.dtype, *self._operands)


class _Rows:
    """What a reduction has read, as x[sources, heads, width] and weights[rows, heads].

    Complex ones are conjugated, as PyTorch's gradients are.
    """

    def __init__(self, reduction: SegmentReduce, dtype: torch.dtype) -> None:
        x, indices, weights = reduction.x, reduction.indices, reduction.weights
        self._dtype, self._axis, sources = dtype, reduction.axis, x.shape[reduction.axis]
        self.features = [*x.shape[: self._axis], *x.shape[self._axis + 1 :]]
        self.count = sources if indices is None else indices.shape[0]
        weighted = 0 if weights is None else _rank_less_trailing_ones(weights.shape) - 1
        self._row = math.prod(self.features[:weighted]), math.prod(self.features[weighted:])

        self.groups = reduction.groups.checked()
        if reduction.kind not in ("sum", "mean"):
            self.groups = self.groups.sorted()
        self._sources = None if indices is None else by_sources(indices, sources, reduction.mode)
        self._x = self.in_three_axes(x).conj() if isinstance(x, Tensor) else None
        self._weights = None
        if weights is not None:
            self._weights = weights.to(dtype).reshape(self.count, self._row[0]).conj()

    def in_three_axes(self, x: Tensor) -> Tensor:
        return x.to(self._dtype).movedim(self._axis, 0).reshape(x.shape[self._axis], *self._row)

    def reduce(self, kind: str) -> Tensor:
        indices = self._sources and self._sources.ids
        given = kind, self._x, indices, self._weights
        return ops.segment_reduce(*self.groups, *given, 0, None, None, 0.0)

    def total(self, term: str, b: Tensor | None) -> Tensor:
        """Of a term over each segment."""
        raise NotImplementedError

    def gradients(self, term: str, a: Tensor, b: Any, wanted: set[str]) -> tuple[Any, Any]:
        """Those of x and of the weights."""
        raise NotImplementedError


class _FusedRows(_Rows):
    def total(self, term: str, b: Tensor | None) -> Tensor:
        return self._reduce(self.groups, term, "segments", None, b)

    def gradients(self, term: str, a: Tensor, b: Any, wanted: set[str]) -> tuple[Any, Any]:
        assert self._sources is not None
        ways = {"x": (self._sources, "sources"), "weights": (NO_GROUPS, "features")}
        of_x, of_weights = (
            self._reduce(groups, term, over, a, b) if name in wanted else None
            for name, (groups, over) in ways.items()
        )
        return of_x, of_weights

    @functools.cached_property
    def _ids(self) -> Tensor:
        return self.groups.ids_of(self.count)

    def _reduce(self, groups: Groups, term: str, over: str, a: Any, b: Any) -> Tensor:
        assert self._sources is not None
        arrays = self._x, self._weights, self._sources.ids, self._ids, a, b
        return ops.reduce_terms(*groups, term, over, *arrays)


class _StoredRows(_Rows):
    def total(self, term: str, b: Tensor | None) -> Tensor:
        terms = TERMS[term](torch, self._rows, None, self._spread(b)).to(self._dtype)
        return self.groups.reduce("prod" if term == "factors" else "sum", terms)

    def gradients(self, term: str, a: Tensor, b: Any, wanted: set[str]) -> tuple[Any, Any]:
        each = self._spread(a)
        if term == "others":  # A quotient's own derivative would be wrong at a zero.
            for reverse in (False, True):
                each = each * scan_fields(_PRODUCT, self.groups, [self._rows], 0, True, reverse)[0]
        elif term != "linear":
            each = self.groups.masked(TERMS[term](torch, self._rows, each, self._spread(b)))
        of_x = of_weights = None
        if "x" in wanted:
            of_x = each if self._weights is None else each * self._weights[..., None]
            of_x = self.groups.masked(of_x)
            of_x = of_x if self._sources is None else self._sources.reduce("sum", of_x)
        if "weights" in wanted:
            products = self.groups.masked(each * self._gathered)
            of_weights = ops.sum_to(products, [self.count, self._row[0], 1])
        return of_x, of_weights

    @functools.cached_property
    def _gathered(self) -> Tensor:
        return self._x if self._sources is None else ops.take(self._x, self._sources.ids, 0, "clip")

    @functools.cached_property
    def _rows(self) -> Tensor:
        weights = self._weights
        return self._gathered if weights is None else self._gathered * weights[..., None]

    def _spread(self, x: Tensor | None) -> Any:
        return None if x is None else self.groups.spread(x, self.count)


def _rank_less_trailing_ones(shape: torch.Size) -> int:
    return max([1, *(k + 1 for k in range(1, len(shape)) if shape[k] != 1)])


@register
@dataclass
class ReduceTerms(Grouped):
    """See `accy.operations.segments.gradients`. The groups are by what it is `over`."""

    term: str
    over: str
    x: Tensor | None
    weights: Tensor | None
    indices: Tensor
    row_ids: Tensor
    a: Tensor | None
    b: Tensor | None

    def run(self, bridge: Bridge) -> Tensor:
        arrays = {name: getattr(self, name) for name in ("x", "weights", "indices", "a", "b")}
        arrays = {name: bridge.bits(each) for name, each in arrays.items()}
        call, arrays["ids"] = Call.on(bridge.bits(self.row_ids), bridge.device, None)
        groups: Grouping | Ids | None = None
        if self.offsets is not None:
            offsets, order = bridge.bits(self.offsets), bridge.bits(self.order)
            groups = Grouping(offsets, order, ordered=self.covers is not None)
        elif self.ids is not None:
            groups = Ids(bridge.bits(self.ids), self.segments, dropping=True)
        return bridge.tensor(reduce_terms(call, self.term, self.over, arrays, groups))  # type: ignore[arg-type]

    def fake(self) -> Tensor:
        like = self.a if self.x is None else self.x
        assert like is not None
        if self.over == "features":
            return like.new_empty(self.row_ids.shape[0], like.shape[1])
        return like.new_empty(self.segments, *like.shape[1:])


@register
@dataclass
class SegmentSoftmax(Grouped):
    x: Tensor
    axis: int

    def run(self, bridge: Bridge) -> Tensor:
        result = _result("softmax", None, self.x.dtype)
        x, options = bridge.array(self.x, result), self.keywords(bridge)
        return bridge.tensor(statistics.segment_softmax(x, axis=self.axis, **options), result)

    def fake(self) -> Tensor:
        return self.x.new_empty(self.x.shape, dtype=_result("softmax", None, self.x.dtype))

    def gradients(self, y: Tensor, g: Tensor, wanted: set[str]) -> Gradients:
        groups, y = self.groups.checked(), y.to(widened(y.dtype))
        products = groups.masked(y * g, self.axis)
        totals = groups.spread(groups.reduce("sum", products, self.axis), *self._rows)
        return {"x": torch.addcmul(products, y, totals, value=-1)}

    def unread(self) -> tuple[str, ...]:
        return ("x",)

    @property
    def _rows(self) -> tuple[int, int]:
        return self.x.shape[self.axis], self.axis
