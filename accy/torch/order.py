"""Sorts and top-k. A value's gradient goes back to the element that it came from."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from accy.operations.framework.declaration import OPERATIONS
from accy.operations.order import top_k as plain
from accy.torch.arguments import Axis, accept, along, axis_of, either, resized, shaped_as
from accy.torch.bridge import Bridge
from accy.torch.groups import NO_GROUPS, Grouped, accept_groups
from accy.torch.registration import Gradients, Operation, ops, register


def sort(
    x: Tensor,
    axis: Axis = -1,
    *,
    dim: Axis = None,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """A stably sorted copy of `x`. Unlike `torch.sort`, it gives only the values.

    Parameters
    ----------
    x, axis, dim, descending, stable
        As for `accy.sort`.

    Examples
    --------
    >>> accy.torch.sort(torch.tensor([3, 1, 2]))
    tensor([1, 2, 3])
    """
    y = ops.sort(*NO_GROUPS, "sort", *along("sort", x, axis, dim, -1), descending)
    return shaped_as(x, y, axis, dim)


def argsort(
    x: Tensor,
    axis: Axis = -1,
    *,
    dim: Axis = None,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """The indices that put `x` in the order of `sort`.

    Parameters
    ----------
    x, axis, dim, descending, stable
        As for `accy.argsort`.

    Examples
    --------
    >>> accy.torch.argsort(torch.tensor([3, 1, 2]))
    tensor([1, 2, 0])
    """
    y = ops.sort(*NO_GROUPS, "argsort", *along("argsort", x, axis, dim, -1), descending)
    return shaped_as(x, y, axis, dim)


def segment_sort(
    x: Tensor,
    offsets: Any,
    *,
    descending: bool = False,
    axis: int = 0,
    dim: Axis = None,
    mode: Literal["raise", "clip"] = "raise",
) -> Tensor:
    """`x` with each segment stably sorted.

    Parameters
    ----------
    x, offsets, descending, axis, dim, mode
        As for `accy.segment_sort`.

    Examples
    --------
    >>> accy.torch.segment_sort(torch.tensor([3, 1, 4, 2]), [0, 2, 4])
    tensor([1, 3, 2, 4])
    """
    return _sort_segments("sort", x, offsets, descending, axis, dim, mode)


def segment_argsort(
    x: Tensor,
    offsets: Any,
    *,
    descending: bool = False,
    axis: int = 0,
    dim: Axis = None,
    mode: Literal["raise", "clip"] = "raise",
) -> Tensor:
    """The rows of `x` that put it in the order of `segment_sort`.

    Parameters
    ----------
    x, offsets, descending, axis, dim, mode
        As for `accy.segment_argsort`.

    Examples
    --------
    >>> accy.torch.segment_argsort(torch.tensor([3, 1, 4, 2]), [0, 2, 4])
    tensor([1, 0, 3, 2])
    """
    return _sort_segments("argsort", x, offsets, descending, axis, dim, mode)


def top_k(
    x: Tensor, k: int, axis: int = -1, *, dim: Axis = None, largest: bool = True
) -> tuple[Tensor, Tensor]:
    """The first `k` of the stable sort along an axis, in that order, and their indices.

    Parameters
    ----------
    x, k, axis, dim, largest
        As for `accy.top_k`.

    Examples
    --------
    >>> accy.torch.top_k(torch.tensor([3, 9, 4]), 2)
    (tensor([9, 4]), tensor([1, 2]))
    """
    if not accept("top_k", x).dim():  # PyTorch gives the element, even for a k of 0.
        values, indices = top_k(x.reshape(1), k or 1, axis, dim=dim)
        return values.reshape(()), indices.reshape(())
    axis = axis_of("top_k", x.dim(), either("top_k", axis, dim, -1))
    indices = ops.top_indices(x.detach(), k, axis, largest)
    return x.gather(axis, indices), indices


def _sort_segments(
    kind: str, x: Tensor, offsets: Any, descending: bool, axis: int, dim: Axis, mode: str
) -> Tensor:
    name = "segment_" + kind
    axis = axis_of(name, accept(name, x).dim(), either(name, axis, dim, 0))
    groups = accept_groups(name, x, x.shape[axis], offsets, None, None, mode)
    return ops.sort(*groups, kind, x, axis, descending)


def _keys(bridge: Bridge, x: Tensor) -> Any:
    return bridge.bits(x.float() if x.dtype == torch.bfloat16 else x)


@register
@dataclass
class Sort(Grouped):
    """With no offsets, it sorts the whole axis."""

    kind: str
    x: Tensor
    axis: int
    descending: bool

    def run(self, bridge: Bridge) -> Tensor:
        name, options = self.kind, {"device": bridge.device}
        if self.offsets is not None:
            name, options = f"segment_{name}", self.keywords(bridge)
        function, x = OPERATIONS[name].function, _keys(bridge, self.x)
        y = function(x, axis=self.axis, descending=self.descending, **options)
        return bridge.tensor(y, self._dtype)

    def fake(self) -> Tensor:
        return self.x.new_empty(self.x.shape, dtype=self._dtype)

    def unread(self) -> tuple[str, ...]:
        return ("y",)

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        groups = self.groups.checked().apart(g.shape[self.axis])
        order = ops.sort(*groups, "argsort", self.x.detach(), self.axis, self.descending)
        # Each element gets one gradient, and perhaps some zeros, so their order cannot matter.
        placed = torch.zeros_like(g).scatter_add(self.axis, order, groups.masked(g, self.axis))
        return {"x": placed}

    @property
    def _dtype(self) -> torch.dtype:
        return torch.int64 if self.kind == "argsort" else self.x.dtype


@register
@dataclass
class TopIndices(Operation):
    x: Tensor
    k: int
    axis: int
    largest: bool

    def run(self, bridge: Bridge) -> Tensor:
        given = _keys(bridge, self.x), self.k, self.axis
        return bridge.tensor(plain.top_k(*given, largest=self.largest, device=bridge.device)[1])

    def fake(self) -> Tensor:
        return self.x.new_empty(resized(self.x.shape, self.axis, self.k), dtype=torch.int64)
