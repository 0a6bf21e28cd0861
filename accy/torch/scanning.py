"""The registered scans, and their gradients.

A scan is h[t] = f(h[t - 1], x[t]). The gradient of its states is a linear recurrence, which runs
the other way and is scaled at each step by how h[t + 1] changes with h[t].
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from accy.arguments.dtypes import float_for, result_dtype
from accy.expressions.derivatives import times
from accy.expressions.folds import MAX, MIN, PROD, SUM
from accy.expressions.tracing import Value, where
from accy.operations.framework.declaration import OPERATIONS
from accy.operations.scans import recurrences
from accy.operations.segments import scans
from accy.operations.segments.gradients import power, tie
from accy.torch.arguments import resized
from accy.torch.bridge import Bridge
from accy.torch.dtypes import in_numpy, in_torch, widened
from accy.torch.elementwise import mapped
from accy.torch.groups import NO_GROUPS, Grouped, is_readable
from accy.torch.line import Line
from accy.torch.products import of_prefix_products
from accy.torch.registration import Gradients, Operation, ops, register

_FOLDS = {fold.name: fold for fold in (SUM, PROD, MIN, MAX)}
_FLAGS = "exclusive", "reverse", "include_initial", "monotone"  # Not every scan has each.


@functools.cache
def _result(kind: str, x: torch.dtype, requested: torch.dtype | None) -> torch.dtype:
    if kind not in _FOLDS:
        return in_torch(float_for(in_numpy(x)), x)
    return requested or in_torch(result_dtype(_FOLDS[kind], in_numpy(x), None, None), x)


def _start(bridge: Bridge, initial: Tensor | None) -> Any:
    is_narrow = initial is not None and initial.dtype == torch.bfloat16
    return bridge.bits(initial.float() if is_narrow else initial)  # type: ignore[union-attr]


@register
@dataclass
class Cumulate(Operation):
    kind: str
    x: Tensor
    initial: Tensor | None
    axis: int
    dtype: torch.dtype | None
    exclusive: bool
    reverse: bool
    include_initial: bool
    monotone: bool

    def run(self, bridge: Bridge) -> Tensor:
        result = self._dtype
        name = "logcumsumexp" if self.kind == "logsumexp" else f"cum{self.kind}"
        name = f"cumulative_{self.kind}" if self.include_initial else name
        options: dict[str, Any] = {flag: True for flag in _FLAGS if getattr(self, flag)}
        if self.dtype is not None:
            options["dtype"] = in_numpy(self.dtype)
        if self.initial is not None:
            options["initial"] = _start(bridge, self.initial)
        x = bridge.array(self.x, result)
        y = OPERATIONS[name].function(x, axis=self.axis, device=bridge.device, **options)
        return bridge.tensor(y, result)

    def fake(self) -> Tensor:
        shape = resized(
            self.x.shape, self.axis, self.x.shape[self.axis] + int(self.include_initial)
        )
        return self.x.new_empty(shape, dtype=self._dtype)

    def unread(self) -> tuple[str, ...]:
        return ("x", "initial", "y") if self.kind == "sum" else ("y",)

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        axis, line = self.axis, Line(self.axis, self.reverse)
        if self.include_initial:
            g = g.narrow(axis, 1, self.x.shape[axis])
        if self.kind == "sum":
            walk = self.exclusive, not self.reverse, False, False
            found = {"x": ops.cumulate("sum", _as_wide_as(g, self.x), None, axis, None, *walk)}
            if self.initial is not None and "initial" in wanted:
                total = ops.sum_to(_as_wide_as(g, self.initial), resized(g.shape, axis, 1))
                found["initial"] = total.squeeze(axis)
            return found

        dtype = widened(g.dtype, self.x.dtype)
        if self.kind in ("prod", "logsumexp"):
            dtype = widened(dtype, torch.float64)
        x, g, of_scan = self.x.to(dtype), g.to(dtype), _OF_INCLUSIVE_SCANS[self.kind]
        if self.initial is None:  # An exclusive scan gives each state one step late.
            return {"x": of_scan(line, x, line.later(g) if self.exclusive else g)}
        start = self.initial.to(widened(self._dtype)).to(dtype)  # It is one more element.
        g = (line.backwards if self.exclusive else line).started(g)
        whole = of_scan(line, line.started(x, start), g)
        return {"x": line.rest(whole), "initial": line.first(whole)}

    @property
    def _dtype(self) -> torch.dtype:
        return _result(self.kind, self.x.dtype, self.dtype)


def _as_wide_as(g: Tensor, argument: Tensor) -> Tensor:
    """Where `dtype=` has narrowed a result, sums of its gradient may fit only the argument."""
    return g.to(torch.promote_types(g.dtype, argument.dtype))


def _scanned(kind: str, line: Line, x: Tensor, exclusive: bool = False) -> Tensor:
    return ops.cumulate(kind, x, None, line.axis, None, exclusive, line.reverse, False, False)


def _carried_back(line: Line, slopes: Tensor, g: Tensor) -> Tensor:
    """The whole gradient of each state, from its own and from its slope by the one before."""
    # Past the last use, no slope may make a NaN.
    if not (is_readable(slopes) and slopes.sum().isfinite()):
        is_used = _scanned("max", line.backwards, g != 0)
        slopes = torch.where(is_used | slopes.isfinite(), slopes, 0)
    is_steady = not slopes.dim() or slopes.shape[line.axis] == 1
    later = slopes if is_steady else line.later(slopes)
    return ops.linear_scan(later, g, None, line.axis, not line.reverse)


def _shared_back(line: Line, slopes: Tensor, shares: Tensor, g: Tensor) -> Tensor:
    """Of states that are shared among the elements. A state's shares scale by its slope."""
    totals = ops.linear_scan(slopes, shares, None, line.axis, line.reverse)
    (own,) = mapped(_per_share, g, totals)
    (later,) = ops.recur(*NO_GROUPS, [slopes], [ops.times(slopes, own)], *line.backwards)
    return ops.times(own + later, shares)


def _per_share(g: Value, total: Value) -> Value:
    return times(g, 1 / where(total == 0, 1, total))


def _of_products(line: Line, x: Tensor, g: Tensor) -> Tensor:
    x, plain = x.conj(), None
    if torch.is_grad_enabled():
        plain = ops.times(_carried_back(line, x, g), _scanned("prod", line, x, exclusive=True))
    return of_prefix_products(NO_GROUPS, x, g, line, plain)


def _of_log_sums(line: Line, x: Tensor, g: Tensor) -> Tensor:
    """The running maximum is exact, where the result has rounded away what tells the shares."""
    peaks = _scanned("max", line, x.detach())
    (slopes,), (shares,) = (
        mapped(power, each, peaks) for each in (line.earlier(peaks, -math.inf), x)
    )
    return _shared_back(line, slopes, shares, g)


def _of_extremes(kind: str, line: Line, x: Tensor, g: Tensor) -> Tensor:
    peaks = _scanned(kind, line, x := x.detach())
    (slopes,), (shares,) = (mapped(tie, each, peaks) for each in (line.earlier(peaks), x))
    return _shared_back(line, slopes, shares, g)


_OF_INCLUSIVE_SCANS: dict[str, Callable[[Line, Tensor, Tensor], Tensor]] = {
    "prod": _of_products,
    "logsumexp": _of_log_sums,
    "min": functools.partial(_of_extremes, "min"),
    "max": functools.partial(_of_extremes, "max"),
}


@register
@dataclass
class LinearScan(Operation):
    a: Tensor
    b: Tensor
    initial: Tensor | None
    axis: int
    reverse: bool

    def run(self, bridge: Bridge) -> Tensor:
        result = self._dtype
        a, b = bridge.array(self.a, result), bridge.array(self.b, result)
        options = {"initial": _start(bridge, self.initial), "reverse": self.reverse}
        y = recurrences.linear_scan(a, b, self.axis, device=bridge.device, **options)
        return bridge.tensor(y, result)

    def fake(self) -> Tensor:
        shape = torch.broadcast_shapes(self.a.shape, self.b.shape)
        return (self.b if self.b.dim() else self.a).new_empty(shape, dtype=self._dtype)

    def unread(self) -> tuple[str, ...]:
        if not self.a.requires_grad:
            return "b", "y"
        return ("b",) if self._dtype == widened(self._dtype) else ("y",)

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        line, dtype = Line(self.axis, self.reverse), widened(g.dtype)
        a = self.a.to(dtype)
        slopes = a.reshape(*[1] * (g.dim() - a.dim()), *a.shape).conj() if a.dim() else a.conj()
        totals = _carried_back(line, slopes, g.to(dtype))
        found = {"b": totals}
        if "a" in wanted:
            if not isinstance(y, Tensor):  # Half precision has lost the states' digits and range.
                y = ops.linear_scan(a, self.b.to(dtype), self.initial, *line)
            start = 0 if self.initial is None else self.initial
            found["a"] = ops.times(totals, line.earlier(y, start).conj())
        if "initial" in wanted:
            found["initial"] = ops.times(
                line.first(totals), line.first(slopes) if a.dim() else slopes
            )
        return found

    @property
    def _dtype(self) -> torch.dtype:
        result = np.result_type(in_numpy(self.a.dtype), in_numpy(self.b.dtype))
        return in_torch(result, *(each.dtype for each in (self.a, self.b) if each.dim()))


@register
@dataclass
class SegmentCumsum(Grouped):
    x: Tensor
    axis: int
    dtype: torch.dtype | None
    exclusive: bool
    reverse: bool

    def run(self, bridge: Bridge) -> Tensor:
        result, options = _result("sum", self.x.dtype, self.dtype), self.keywords(bridge)
        options |= {"exclusive": self.exclusive, "reverse": self.reverse, "axis": self.axis}
        x, dtype = bridge.array(self.x, result), in_numpy(self.dtype)
        return bridge.tensor(scans.segment_cumsum(x, dtype=dtype, **options), result)

    def fake(self) -> Tensor:
        return self.x.new_empty(self.x.shape, dtype=_result("sum", self.x.dtype, self.dtype))

    def unread(self) -> tuple[str, ...]:
        return "x", "y"

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        groups, walk = (
            self.groups.checked().apart(g.shape[self.axis]),
            (self.exclusive, not self.reverse),
        )
        return {"x": ops.segment_cumsum(*groups, _as_wide_as(g, self.x), self.axis, None, *walk)}
