"""PyTorch's own functions that `fuse` records, each as a builder of nodes.

A builder has its namesake's parameters, dtypes and gradients. It raises one of `REFUSALS` for any
call that it does not serve. PyTorch then computes that call, or raises its own error.
"""

from accy.torch.namesakes import arithmetic, indexing, reductions, views  # noqa: F401
from accy.torch.namesakes.table import NAMESAKES, REFUSALS, Kind

__all__ = ["NAMESAKES", "REFUSALS", "Kind"]
