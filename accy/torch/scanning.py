"""The registered scans, and their gradients.

A scan is h[t] = f(h[t - 1], x[t]). The gradient of its states is a linear recurrence, which runs
the other way and is scaled at each step by how h[t + 1] changes with h[t].
"""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from accy.arguments.dtypes import float_for, result_dtype
from accy.expressions.folds import MAX, MIN, PROD, SUM
from accy.operations.framework.declaration import OPERATIONS
from accy.operations.scans import recurrences
from accy.operations.segments import scans
from accy.operations.segments.gradients import are_tied
from accy.torch.arguments import resized
from accy.torch.bridge import Bridge
from accy.torch.dtypes import in_numpy, in_torch, widened
from accy.torch.groups import Grouped
from accy.torch.registration import Gradients, Operation, ops, register

_FOLDS = {fold.name: fold for fold in (SUM, PROD, MIN, MAX)}
_FLAGS = "exclusive", "reverse", "include_initial", "monotone"  # Not every scan has each.


class Line(NamedTuple):
    """An axis, and the direction in which a scan runs along it."""

    axis: int
    reverse: bool

    def first(self, x: Tensor) -> Tensor:
        """Zeros, if there is none."""
        if x.shape[self.axis] == 0:
            return x.new_zeros(resized(x.shape, self.axis, 1)).squeeze(self.axis)
        return x.select(self.axis, -1 if self.reverse else 0)

    def earlier(self, x: Tensor, start: Any = 0) -> Tensor:
        """Each element's predecessor. `start` broadcasts against x less the axis."""
        edge = (torch.zeros_like(self.first(x)) + start).to(x.dtype).unsqueeze(self.axis)
        longer = torch.cat([x, edge] if self.reverse else [edge, x], self.axis)
        return longer.narrow(self.axis, int(self.reverse), x.shape[self.axis])

    def later(self, x: Tensor) -> Tensor:
        return Line(self.axis, not self.reverse).earlier(x)

    def carried_back(self, slopes: Tensor, g: Tensor) -> Tensor:
        """The whole gradient of each state, from its own and from its slope by the one before."""
        return ops.linear_scan(self.later(slopes), g, None, self.axis, not self.reverse)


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
        result = _result(self.kind, self.x.dtype, self.dtype)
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
        return self.x.new_empty(shape, dtype=_result(self.kind, self.x.dtype, self.dtype))

    def unread(self) -> tuple[str, ...]:
        return ("x", "initial", "y") if self.kind == "sum" else ("y",)

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        axis, line = self.axis, Line(self.axis, self.reverse)
        if self.include_initial:
            g = g.narrow(axis, 1, self.x.shape[axis])
        if self.kind == "sum":
            walk = self.exclusive, not self.reverse, False, False
            found = {"x": ops.cumulate("sum", g, None, axis, None, *walk)}
            if "initial" in wanted:
                found["initial"] = ops.sum_to(g, resized(g.shape, axis, 1)).squeeze(axis)
            return found

        dtype = widened(g.dtype, self.x.dtype)
        x, g = self.x.to(dtype).conj(), g.to(dtype)
        start = None if self.initial is None else self.initial.to(dtype).conj()
        states = ops.cumulate(self.kind, x, start, axis, None, False, self.reverse, False, False)
        if start is None:
            start = 1 if self.kind == "prod" else math.inf if self.kind == "min" else -math.inf
        before = line.earlier(states, start)
        # An exclusive scan gives each state one step late, and its start first.
        of_start, g = (line.first(g), line.later(g)) if self.exclusive else (0, g)
        if self.kind == "prod":
            slopes, shares = x, before
        elif self.kind == "logsumexp":
            finite = torch.where(states == -math.inf, 0, states)
            slopes, shares = torch.exp(before - finite), torch.exp(x - finite)
        else:
            slopes, shares = (are_tied(torch, each, states).to(dtype) for each in (before, x))
            ties = torch.scalar_tensor(self.initial is not None, dtype=dtype, device="cpu")
            g = g / ops.linear_scan(slopes, shares, ties, axis, self.reverse)
        totals = line.carried_back(slopes, g)
        return {"x": totals * shares, "initial": of_start + line.first(totals) * line.first(slopes)}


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
        return ("b",) if self.a.requires_grad else ("b", "y")

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        line, dtype = Line(self.axis, self.reverse), widened(g.dtype)
        slopes = self.a.to(dtype).conj()
        if slopes.dim():
            slopes = slopes.reshape(*[1] * (g.dim() - slopes.dim()), *slopes.shape)
        is_steady = not slopes.dim() or slopes.shape[self.axis] == 1
        later = slopes if is_steady else line.later(slopes)
        totals = ops.linear_scan(later, g.to(dtype), None, self.axis, not self.reverse)
        found = {"b": totals}
        if "a" in wanted:
            start = 0 if self.initial is None else self.initial
            found["a"] = totals * line.earlier(y.to(dtype), start).conj()
        if "initial" in wanted:
            found["initial"] = line.first(totals) * (line.first(slopes) if slopes.dim() else slopes)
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
        walk = self.exclusive, not self.reverse
        return {"x": ops.segment_cumsum(*self.groups.checked(), g, self.axis, None, *walk)}
