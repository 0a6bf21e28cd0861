"""The registered segment reductions and softmax, and their gradients."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from accy.arguments.call import Call
from accy.arguments.dtypes import float_for, result_dtype
from accy.expressions.folds import MAX, MEAN, MIN, PROD, SUM
from accy.operations.framework.declaration import OPERATIONS
from accy.operations.framework.operator import Operator
from accy.operations.segments import statistics
from accy.operations.segments.gradients import TERMS, reduce_terms, results_of, softmax_gradient
from accy.torch.arguments import resized
from accy.torch.bridge import Bridge
from accy.torch.dtypes import in_numpy, in_torch, widened
from accy.torch.elementwise import Fields, mapped
from accy.torch.groups import NO_GROUPS, Grouped, Groups
from accy.torch.line import Line
from accy.torch.operators import are_first, scan_fields
from accy.torch.products import of_prefix_products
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
        if self.kind in ("min", "max"):
            return ()
        return ("x", "y") if self.kind in ("sum", "mean") and self.weights is None else ("y",)

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        axis, sources = self.axis, self.x.shape[self.axis]
        count = sources if self.indices is None else self.indices.shape[0]
        groups, copies = self.groups.checked().unfolded(count)
        if copies is not None:
            return self._of_overlapping(groups, copies, y, g, wanted)
        if self.kind in ("sum", "mean") and self.weights is None and self.indices is None:
            if self.kind == "mean":
                counts = groups.counts(count).clamp(min=1)
                counts = counts.reshape(resized([1] * g.dim(), axis, self.segments))
                own = torch.promote_types(g.dtype, self.x.dtype)
                g = (g.to(widened(own)) / counts).to(own)  # Half precision holds few counts.
            return {"x": groups.spread(g, count, axis)}

        dtype = widened(g.dtype, *self._operands)
        if self.kind in ("prod", "var"):
            dtype = widened(dtype, torch.float64)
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

    def _of_overlapping(
        self, groups: Groups, copies: Groups, y: object, g: Tensor, wanted: set[str]
    ) -> Gradients:
        """The same reduction of copies of the rows, of which each is in one segment."""
        indices, weights = self.indices, self.weights
        indices = copies.ids if indices is None else ops.take(indices, copies.ids, 0, "clip")
        if weights is not None:
            weights = ops.take(weights, copies.ids, 0, "clip")
        unfolded = replace(self, **groups._asdict(), indices=indices, weights=weights)
        found = unfolded.gradients(y, g, wanted)
        if "weights" in wanted:
            found["weights"] = copies.reduce("sum", found["weights"])
        return found

    def _term(self, rows: "_Rows", y: Tensor | None, g: Tensor) -> tuple[str, Fields]:
        """The term that is each row's gradient, and its values for each segment."""
        if self.kind == "sum":
            return "linear", [g]
        if self.kind == "prod":
            return "quotient", [g]
        if self.kind in ("mean", "var"):
            counts = rows.groups.counts(rows.count).reshape(self.segments, 1, 1)
            if self.kind == "mean":
                return "linear", [g / counts.clamp(min=1)]
            origin, counts = rows.reduce("mean").detach(), counts.to(g.dtype).expand(g.shape)
            (residue,) = rows.totals("offsets", origin, counts)
            return "deviation", [g, origin, residue, (counts - self.ddof).clamp(min=0)]
        if self.kind == "logsumexp":
            peak = rows.reduce("max").detach()
            return "exponential", [g, peak, *rows.totals("powers", peak)]
        peak = (rows.reduce(self.kind) if y is None else y).detach()  # A rounded one ties no row.
        return "extreme", [g / rows.totals("ties", peak)[0].detach().clamp(min=1), peak]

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

    def totals(self, term: str, *values: Tensor) -> Fields:
        """Of a term over each segment."""
        raise NotImplementedError

    def gradients(self, term: str, values: Fields, wanted: set[str]) -> tuple[Any, Any]:
        """Those of x and of the weights."""
        raise NotImplementedError


class _FusedRows(_Rows):
    def totals(self, term: str, *values: Tensor) -> Fields:
        return self._reduce(self.groups, term, "segments", [*values])

    def gradients(self, term: str, values: Fields, wanted: set[str]) -> tuple[Any, Any]:
        assert self._sources is not None
        if term == "quotient":
            values = values + self.totals("factors")
        ways = {"x": (self._sources, "sources"), "weights": (NO_GROUPS, "features")}
        of_x, of_weights = (
            self._reduce(groups, term, over, values)[0] if name in wanted else None
            for name, (groups, over) in ways.items()
        )
        return of_x, of_weights

    @functools.cached_property
    def _ids(self) -> Tensor:
        return self.groups.ids_of(self.count)

    def _reduce(self, groups: Groups, term: str, over: str, values: Fields) -> Fields:
        assert self._sources is not None
        arrays = self._x, self._weights, self._sources.ids, self._ids, values
        totals: Fields = ops.reduce_terms(*groups, term, over, *arrays)
        return totals


class _StoredRows(_Rows):
    def totals(self, term: str, *values: Tensor) -> Fields:
        return [self.groups.reduce("sum", self._terms(term, [*values]))]

    def gradients(self, term: str, values: Fields, wanted: set[str]) -> tuple[Any, Any]:
        each, of_x, of_weights = self._terms(term, values), None, None
        if "x" in wanted:
            of_x = each if self._weights is None else ops.times(each, self._weights[..., None])
            of_x = of_x if self._sources is None else self._sources.reduce("sum", of_x)
        if "weights" in wanted:
            of_weights = ops.sum_to(ops.times(each, self._gathered), [self.count, self._row[0], 1])
        return of_x, of_weights

    def _terms(self, term: str, values: Fields) -> Tensor:
        """Zeros for the rows in no segment."""
        values = [self.groups.spread(each, self.count) for each in values]
        if term == "linear":
            return values[0]
        if term == "quotient":
            return self.groups.masked(self._products_of_others(*values))
        return self.groups.masked(mapped(TERMS[term], self._rows, *values)[0])

    def _products_of_others(self, g: Tensor) -> Tensor:
        """With no division, whose own derivative would be wrong at a zero."""
        groups, rows, plain = self.groups, self._rows, None
        if torch.is_grad_enabled():
            before, after = (
                scan_fields(_PRODUCT, groups, [rows], 0, True, r) for r in (False, True)
            )
            plain = ops.times(g, ops.times(*before, *after))
        of_prefixes = torch.where(are_first(groups, rows, 0, reverse=True), g, 0)
        return of_prefix_products(groups, rows, of_prefixes, Line(0, reverse=False), plain)

    @functools.cached_property
    def _gathered(self) -> Tensor:
        return self._x if self._sources is None else ops.take(self._x, self._sources.ids, 0, "clip")

    @functools.cached_property
    def _rows(self) -> Tensor:
        if self._weights is None:
            return self._gathered
        factors = self._gathered, self._weights[..., None]
        return torch.mul(*factors) if self._dtype.is_complex else mapped(np.multiply, *factors)[0]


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
    values: Fields

    def run(self, bridge: Bridge) -> Fields:
        arrays = {name: bridge.bits(getattr(self, name)) for name in ("x", "weights", "indices")}
        call, arrays["ids"] = Call.on(bridge.bits(self.row_ids), bridge.device, None)
        groups = None if self.over == "features" else self.grouping(bridge)
        given = arrays, [*map(bridge.bits, self.values)], groups
        return [*map(bridge.tensor, reduce_terms(call, self.term, self.over, *given))]  # type: ignore[arg-type]

    def fake(self) -> Fields:
        like = self.values[0] if self.x is None else self.x
        if self.over == "features":
            return [like.new_empty(self.row_ids.shape[0], like.shape[1])]
        return [
            like.new_empty(self.segments, *like.shape[1:]) for _ in range(results_of(self.term))
        ]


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

    def unread(self) -> tuple[str, ...]:
        return ("x",) if self.x.dtype == widened(self.x.dtype) else ("y",)

    def gradients(self, y: object, g: Tensor, wanted: set[str]) -> Gradients:
        groups, dtype = self.groups.checked().apart(g.shape[self.axis]), widened(g.dtype)
        if not isinstance(y, Tensor):  # Half precision has lost the shares' digits and range.
            y = ops.segment_softmax(*groups, self.x.to(dtype), self.axis)
        return {"x": ops.softmax_gradient(*groups, y, g.to(dtype), self.axis)}


@register
@dataclass
class SoftmaxGradient(Grouped):
    shares: Tensor
    g: Tensor
    axis: int

    def run(self, bridge: Bridge) -> Tensor:
        call, shares = Call.on(bridge.bits(self.shares), bridge.device, None)
        given = shares, bridge.bits(self.g), self.grouping(bridge), self.axis
        return bridge.tensor(softmax_gradient(call, *given))

    def fake(self) -> Tensor:
        return self.shares.new_empty(self.shares.shape)

    def unread(self) -> tuple[str, ...]:
        return ("y",)

    def gradients(self, y: object, g: Tensor, wanted: set[str]) -> Gradients:
        """The shares are taken to be divided by their sum, so that both factors are centred."""
        found = {}
        if "shares" in wanted:
            found["shares"] = ops.times(self._centred(g), self._centred(self.g))
        if "g" in wanted:
            found["g"] = ops.softmax_gradient(*self.groups, self.shares, g, self.axis)
        return found

    def _centred(self, x: Tensor) -> Tensor:
        for _ in range(2):  # The second mean is what the first has lost in rounding.
            mean = self.groups.reduce("sum", ops.times(self.shares, x), self.axis)
            x = x - self.groups.spread(mean, x.shape[self.axis], self.axis)
        return self.groups.masked(x, self.axis)


@register
@dataclass
class SegmentLogSoftmax(Grouped):
    """Of floats of at least single precision, by ids."""

    x: Tensor
    axis: int

    def run(self, bridge: Bridge) -> Tensor:
        groups, axis, rows = self.groups.checked(), self.axis, self.x.shape[self.axis]
        heights = self.x - groups.spread(self.groups.reduce("max", self.x, axis), rows, axis)
        # The greatest row's 1 stays out of the sum, or it would round the others away.
        is_peak = heights == 0
        rest = groups.reduce("sum", heights.exp().masked_fill_(is_peak, 0), axis)
        rest += groups.reduce("sum", is_peak, axis) - 1
        return (heights - groups.spread(rest.log1p_(), rows, axis)).contiguous()

    def fake(self) -> Tensor:
        return self.x.new_empty(self.x.shape)

    def unread(self) -> tuple[str, ...]:
        return ("y",)

    def gradients(self, y: object, g: Tensor, wanted: set[str]) -> Gradients:
        groups, axis = self.groups.checked(), self.axis

        def total(x: Tensor) -> Tensor:
            return groups.spread(groups.reduce("sum", x, axis), x.shape[axis], axis)

        shares = ops.segment_softmax(*groups, self.x, axis)
        each = g - ops.times(shares, total(g))
        # That cancels for a row with nearly the whole share, but a segment's gradients add up to 0.
        dominates = shares > 0.75
        return {"x": torch.where(dominates, -total(each.masked_fill(dominates, 0)), each)}


@register
@dataclass
class BestNumber(Grouped):
    """As an argmin or an argmax, but a NaN wins only where there is nothing else."""

    kind: str
    x: Tensor
    axis: int

    def run(self, bridge: Bridge) -> Tensor:
        x, axis, groups = self.x, self.axis, self.groups
        if not x.is_floating_point() or not x.numel() or (x.is_cpu and not x.sum().isnan()):
            return groups.reduce(self.kind, x, axis)
        worst = -math.inf if self.kind == "argmax" else math.inf
        rows = groups.reduce(self.kind, x.nan_to_num(worst, math.inf, -math.inf), axis)
        # A NaN may have tied with rows that really are so bad.
        numbers = groups.checked().reduce("argmin", x.isnan().to(torch.uint8), axis)
        return torch.where(x.gather(axis, rows.clamp(min=0)).isnan(), numbers, rows)

    def fake(self) -> Tensor:
        return self.x.new_empty(resized(self.x.shape, self.axis, self.segments), dtype=torch.int64)
