"""The description of an array, which is all that planning a call needs."""

import math
from dataclasses import dataclass

from accy.expressions.dtypes import Dtype
from accy.model.device import Device


@dataclass(frozen=True, eq=False)
class Blank:
    """It has no values, and its device need not be present."""

    shape: tuple[int, ...]
    dtype: Dtype
    device: Device

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)
