"""accy's operations on PyTorch's tensors, with repeatable gradients.

The names in `__all__` are the public interface. Every other submodule is private.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("accy.torch needs PyTorch; run: pip install 'accy[torch]'")
    raise

from accy.torch import reducing, scanning, scatter  # noqa: F401 (They register operations.)
from accy.torch.groups import Segments, segments
from accy.torch.operators import scan, segment_reduce, segment_scan
from accy.torch.order import argsort, segment_argsort, segment_sort, sort, top_k
from accy.torch.reductions import (
    segment_argmax,
    segment_argmin,
    segment_logsumexp,
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_softmax,
    segment_sum,
    segment_var,
)
from accy.torch.scans import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    linear_scan,
    logcumsumexp,
    segment_cumsum,
)
from accy.torch.selection import repeat, take

__all__ = [
    "Segments",
    "argsort",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "linear_scan",
    "logcumsumexp",
    "repeat",
    "scan",
    "scatter",
    "segment_argmax",
    "segment_argmin",
    "segment_argsort",
    "segment_cumsum",
    "segment_logsumexp",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_reduce",
    "segment_scan",
    "segment_softmax",
    "segment_sort",
    "segment_sum",
    "segment_var",
    "segments",
    "sort",
    "take",
    "top_k",
]


def __dir__() -> list[str]:
    return __all__
