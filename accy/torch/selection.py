"""Taking and repeating slices, and the sum that undoes a broadcast."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from accy.operations import reductions, selection
from accy.operations.segments import counts
from accy.torch.arguments import Axis, along, beside, resized
from accy.torch.bridge import Bridge
from accy.torch.groups import Groups
from accy.torch.registration import Gradients, Operation, ops, register, unknown_size


def take(
    x: Tensor,
    indices: Any,
    axis: Axis = None,
    *,
    dim: Axis = None,
    mode: Literal["raise", "clip"] = "raise",
) -> Tensor:
    """The slices of `x` at `indices`. Its gradient is a segment sum, and so is repeatable.

    Parameters
    ----------
    x, indices, axis, dim, mode
        As for `accy.take`.

    Examples
    --------
    >>> accy.torch.take(torch.tensor([7, 8, 9]), [2, 0])
    tensor([9, 7])
    """
    x, axis = along("take", x, axis, dim, None)
    return ops.take(x, beside("take", x, "indices", indices, torch.int64), axis, mode)


def repeat(x: Tensor, repeats: Any, axis: Axis = None, *, dim: Axis = None) -> Tensor:
    """Each slice of `x` so many times over, as `torch.repeat_interleave`.

    Parameters
    ----------
    x, repeats, axis, dim
        As for `accy.repeat`.

    Examples
    --------
    >>> accy.torch.repeat(torch.tensor([7, 8, 9]), [0, 2, 1])
    tensor([8, 8, 9])
    """
    x, axis = along("repeat", x, axis, dim, None)
    if isinstance(repeats, int | torch.SymInt):
        return ops.repeat(x, None, repeats, axis)
    return ops.repeat(x, beside("repeat", x, "repeats", repeats, torch.int64), None, axis)


def by_sources(indices: Tensor, sources: int, mode: str) -> Groups:
    """The rows of a gather that has been checked, grouped by the slice that each has read."""
    places = indices.reshape(-1).long()
    places = (
        places.add(places < 0, alpha=sources) if mode == "raise" else places.clamp(0, sources - 1)
    )
    return Groups(None, None, places, sources, True, "drop")


@register
@dataclass
class Take(Operation):
    x: Tensor
    indices: Tensor
    axis: int
    mode: str

    def run(self, bridge: Bridge) -> Tensor:
        # NumPy would give a scalar for one index of a vector.
        x, indices = bridge.bits(self.x), bridge.bits(self.indices.reshape(-1))
        y = selection.take(x, indices, self.axis, mode=self.mode, device=bridge.device)  # type: ignore[arg-type]
        return bridge.tensor(y.reshape(self._shape), self.x.dtype)

    def fake(self) -> Tensor:
        return self.x.new_empty(self._shape)

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        rows = g.reshape(resized(self.x.shape, self.axis, self.indices.numel()))
        groups = by_sources(self.indices, self.x.shape[self.axis], self.mode)
        return {"x": groups.reduce("sum", rows, self.axis)}

    def unread(self) -> tuple[str, ...]:
        return "x", "y"

    @property
    def _shape(self) -> tuple[Any, ...]:
        return *self.x.shape[: self.axis], *self.indices.shape, *self.x.shape[self.axis + 1 :]


@register
@dataclass
class Repeat(Operation):
    x: Tensor
    repeats: Tensor | None
    times: int | None  # In place of `repeats`. The result's size is then known to the compiler.
    axis: int

    def run(self, bridge: Bridge) -> Tensor:
        repeats = self.times if self.repeats is None else bridge.bits(self.repeats)
        y = counts.repeat(bridge.bits(self.x), repeats, self.axis, device=bridge.device)
        return bridge.tensor(y, self.x.dtype)

    def fake(self) -> Tensor:
        if self.times is None:
            rows = unknown_size("repeat", "pass an int as repeats")
        else:
            rows = self.x.shape[self.axis] * self.times
        return self.x.new_empty(resized(self.x.shape, self.axis, rows))

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        slices = self.x.shape[self.axis]
        repeats = self.times if self.repeats is None else self.repeats
        each = g.new_ones(slices, dtype=torch.int64) * repeats
        offsets = ops.cumulate("sum", each, None, 0, None, False, False, True, False)
        return {"x": Groups(offsets, None, None, slices, True, "clip").reduce("sum", g, self.axis)}

    def unread(self) -> tuple[str, ...]:
        return "x", "y"


@register
@dataclass
class SumTo(Operation):
    """Sums x over the axes along which this shape would be broadcast to its own."""

    x: Tensor
    shape: list[int]

    def run(self, bridge: Bridge) -> Tensor:
        padded = [1] * (self.x.dim() - len(self.shape)) + self.shape
        axes = tuple(k for k, extent in enumerate(padded) if extent != self.x.shape[k])
        x = bridge.array(self.x, self.x.dtype)
        y = reductions.sum(x, axes, keepdims=True, device=bridge.device)
        return bridge.tensor(y.reshape(tuple(self.shape)), self.x.dtype)

    def fake(self) -> Tensor:
        return self.x.new_empty(self.shape)

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        return {"x": g.expand(self.x.shape)}

    def unread(self) -> tuple[str, ...]:
        return "x", "y"
