"""Moves along the axis of a scan."""

from typing import NamedTuple

import torch
from torch import Tensor

from accy.torch.arguments import resized


class Line(NamedTuple):
    """An axis, and the direction in which a scan runs along it."""

    axis: int
    reverse: bool

    def first(self, x: Tensor) -> Tensor:
        """Zeros, if there is none."""
        if x.shape[self.axis] == 0:
            return x.new_zeros(resized(x.shape, self.axis, 1)).squeeze(self.axis)
        return x.select(self.axis, -1 if self.reverse else 0)

    def rest(self, x: Tensor) -> Tensor:
        return x.narrow(self.axis, int(not self.reverse), x.shape[self.axis] - 1)

    def started(self, x: Tensor, start: Tensor | float = 0) -> Tensor:
        """With one more element before the first. `start` broadcasts against x less the axis."""
        edge = (torch.zeros_like(self.first(x)) + start).to(x.dtype).unsqueeze(self.axis)
        return torch.cat([x, edge] if self.reverse else [edge, x], self.axis)

    def earlier(self, x: Tensor, start: Tensor | float = 0) -> Tensor:
        """Each element's predecessor."""
        return self.backwards.rest(self.started(x, start))

    def later(self, x: Tensor) -> Tensor:
        return self.backwards.earlier(x)

    @property
    def backwards(self) -> "Line":
        return Line(self.axis, not self.reverse)
