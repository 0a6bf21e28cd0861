"""accy's own versions of the PyTorch functions that `fuse` records. Each is called a namesake.

A namesake builds a program's nodes, with the parameters, dtypes and gradients of PyTorch's function
of that name. It raises one of `REFUSALS` for a call that it does not serve. PyTorch then computes
that call, or raises its own error.
"""

from accy.torch.namesakes import arithmetic, indexing, reductions, views  # noqa: F401
from accy.torch.namesakes.table import NAMESAKES, REFUSALS, Kind

__all__ = ["NAMESAKES", "REFUSALS", "Kind"]
