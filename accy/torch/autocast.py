"""Tells which functions autocast runs in float32, by reading PyTorch's own registrations.

The sets also hold the matrix products that autocast narrows, which accy never asks about.
"""

import torch
from torch import Tensor

# Autocast only promotes these functions' operands to a common dtype.
_PROMOTED = {"atan2", "scatter_add"}
_IN_FLOAT32 = {
    kind: {
        each.removeprefix("aten::").partition(".")[0].removeprefix("linalg_")
        for each in torch._C._dispatch_get_registrations_for_dispatch_key(f"Autocast{kind.upper()}")
    }
    - _PROMOTED
    for kind in ("cpu", "cuda")
}
_PYTORCH_NAMES = {"cumulative_sum": "cumsum", "cumulative_prod": "cumprod", "square": "pow"}


def is_widened(function: str, x: Tensor) -> bool:
    """Whether autocast makes x float32 for the function, or for its namesake in PyTorch."""
    if x.dtype != torch.float16 and x.dtype != torch.bfloat16:
        return False
    kind, name = x.device.type, function.removeprefix("segment_")
    is_listed = _PYTORCH_NAMES.get(name, name) in _IN_FLOAT32.get(kind, ())
    return is_listed and torch.is_autocast_enabled(kind)
