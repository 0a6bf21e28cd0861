"""PyTorch's dtypes as NumPy's, and back. NumPy lacks bfloat16, so its bits are held in a uint16.

They are the upper half of a float32's. A program widens them as it loads, and rounds as it stores.
"""

from typing import NamedTuple

import numpy as np
import torch

from accy.expressions.dtypes import Dtype
from accy.expressions.tracing import Value, cast, where
from accy.program import building
from accy.program.nodes import Node
from accy.program.rewriting import surrogate

_SHARED = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
TORCHS = {np.dtype(name): getattr(torch, name) for name in _SHARED}
_NUMPYS = {own: dtype for dtype, own in TORCHS.items()} | {torch.bfloat16: np.dtype(np.uint16)}


def stored_as(dtype: torch.dtype) -> Dtype:
    if dtype not in _NUMPYS:
        raise TypeError(f"accy.torch: {dtype} is not served; pass tensor.float()")
    return _NUMPYS[dtype]


def computed_as(dtype: torch.dtype) -> Dtype:
    return np.dtype(np.float32) if dtype == torch.bfloat16 else stored_as(dtype)


def is_inexact(dtype: torch.dtype) -> bool:
    """Whether a tensor of it can have a gradient."""
    return bool(dtype.is_floating_point or dtype.is_complex)


class Typed(NamedTuple):
    """A tensor in a program. The node of a bfloat16 one is float32, and is not rounded."""

    node: Node
    dtype: torch.dtype

    @classmethod
    def loaded(cls, memory: Node, dtype: torch.dtype) -> "Typed":
        is_narrow = dtype == torch.bfloat16
        return cls(building.elementwise(_widened, memory) if is_narrow else memory, dtype)

    def stored(self) -> Node:
        is_narrow = self.dtype == torch.bfloat16
        return building.elementwise(_rounded, self.node) if is_narrow else self.node

    def rounded(self) -> "Typed":
        """With the values that its tensor would hold, for a later step to read."""
        if self.dtype != torch.bfloat16:
            return self
        values = Typed.loaded(self.stored(), self.dtype).node
        return self._replace(node=surrogate(values, self.node))


def _widened(bits: Value) -> Value:
    word = cast(bits, "uint32") << 16
    return Value("of_words", "float32", word, word)


def _rounded(value: Value) -> Value:
    """To the nearest, and a tie to the even one."""
    word = Value("word", "uint32", value, detail=0)
    nearest = (word + 0x7FFF + (word >> 16 & 1)) >> 16
    return cast(where(np.isnan(value), 0x7FC0, nearest), "uint16")
