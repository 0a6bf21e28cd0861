"""PyTorch's dtypes as NumPy's, and back. bfloat16 is computed with as float32."""

from typing import Any

import numpy as np
import torch

from accy.arguments.dtypes import Dtype

_SHARED = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
TORCHS = {np.dtype(name): getattr(torch, name) for name in _SHARED}
_NUMPYS = {own: dtype for dtype, own in TORCHS.items()} | {torch.bfloat16: np.dtype(np.float32)}


def in_numpy(dtype: torch.dtype | None) -> Any:
    if dtype is not None and dtype not in _NUMPYS:
        raise TypeError(f"accy.torch: {dtype} is not served; pass tensor.float()")
    return _NUMPYS.get(dtype)


def in_torch(result: Dtype, *operands: torch.dtype) -> torch.dtype:
    """float32 stands for bfloat16, if that is the only float among the operands."""
    floats = {each for each in operands if each.is_floating_point}
    return torch.bfloat16 if result == np.float32 and floats == {torch.bfloat16} else TORCHS[result]


def widened(*dtypes: torch.dtype) -> torch.dtype:
    """What gradients are worked out in, before they are rounded once."""
    return TORCHS[np.result_type(*map(in_numpy, dtypes), np.float32)]
