"""accy's scans and segment reductions on Dask arrays. They compute nothing until asked.

`device=` is looked up on each worker. The names in `__all__` are the public interface, and every
submodule is private.
"""

try:
    import dask.array  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("accy.dask needs Dask; run: pip install 'accy[dask]'")
    raise

from accy.dask.counts import bincount
from accy.dask.reductions import (
    segment_argmax,
    segment_argmin,
    segment_logsumexp,
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_reduce,
    segment_sum,
    segment_var,
)
from accy.dask.scans import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    linear_scan,
    logcumsumexp,
    scan,
    segment_cumsum,
    segment_scan,
)

__all__ = [
    "bincount",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "linear_scan",
    "logcumsumexp",
    "scan",
    "segment_argmax",
    "segment_argmin",
    "segment_cumsum",
    "segment_logsumexp",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_reduce",
    "segment_scan",
    "segment_sum",
    "segment_var",
]


def __dir__() -> list[str]:
    return __all__
