"""Scans, segment reductions, transposes and sorts at memory speed, on the CPU, CUDA and Vulkan.

The public interface is what `dir(accy)` lists, with `accy.torch` and `accy.dask`. Every other
submodule is private.
"""

from importlib import import_module
from types import ModuleType

from accy import pipelines
from accy.errors import (
    AccyError,
    DeviceLimitExceeded,
    DeviceUnavailable,
    InvalidArtifact,
    LaunchArgumentMismatch,
)
from accy.model.device import ArtifactFormat, Device
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.operations import vulkan_methods  # noqa: F401 (It completes VulkanArray.)
from accy.operations.choosing import where
from accy.operations.creation import arange, full, zeros
from accy.operations.fusion import fuse
from accy.operations.inspection import explain, schedules, tune
from accy.operations.operator import Operator
from accy.operations.order.searching import searchsorted, unique
from accy.operations.order.sorting import argsort, segment_argsort, segment_sort, sort
from accy.operations.order.top_k import top_k
from accy.operations.recurrences import linear_scan, logcumsumexp
from accy.operations.reductions import max as max
from accy.operations.reductions import min as min
from accy.operations.reductions import sum as sum
from accy.operations.reductions import vecdot
from accy.operations.scans import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    scan,
)
from accy.operations.segments.counts import bincount, repeat, segment_count
from accy.operations.segments.ends import segment_first, segment_last
from accy.operations.segments.grouping import Segments, from_lists, segments
from accy.operations.segments.quantiles import segment_median, segment_quantile
from accy.operations.segments.reductions import (
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_reduce,
    segment_sum,
)
from accy.operations.segments.scans import segment_cumsum, segment_scan
from accy.operations.segments.statistics import (
    segment_argmax,
    segment_argmin,
    segment_logsumexp,
    segment_softmax,
    segment_std,
    segment_var,
)
from accy.operations.segments.top_k import segment_top_k
from accy.operations.segments.windows import rolling, segment_shift
from accy.operations.selection import compress, flatnonzero, take
from accy.operations.transfers import asarray, devices, to_numpy
from accy.operations.transposes import transpose
from accy.runtime.arrays import Array
from accy.tuning.record import Record
from accy.vulkan.array import VulkanArray

__version__ = "0.3.0"

__all__ = [
    "AccyError",
    "Array",
    "ArtifactFormat",
    "Device",
    "DeviceLimitExceeded",
    "DeviceUnavailable",
    "InvalidArtifact",
    "LaunchArgumentMismatch",
    "Operator",
    "Plan",
    "Record",
    "Schedule",
    "Segments",
    "VulkanArray",
    "arange",
    "argsort",
    "asarray",
    "bincount",
    "compress",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "devices",
    "explain",
    "flatnonzero",
    "from_lists",
    "full",
    "fuse",
    "linear_scan",
    "logcumsumexp",
    "pipelines",
    "repeat",
    "rolling",
    "scan",
    "schedules",
    "searchsorted",
    "segment_argmax",
    "segment_argmin",
    "segment_argsort",
    "segment_count",
    "segment_cumsum",
    "segment_first",
    "segment_last",
    "segment_logsumexp",
    "segment_max",
    "segment_mean",
    "segment_median",
    "segment_min",
    "segment_prod",
    "segment_quantile",
    "segment_reduce",
    "segment_scan",
    "segment_shift",
    "segment_softmax",
    "segment_sort",
    "segment_std",
    "segment_sum",
    "segment_top_k",
    "segment_var",
    "segments",
    "sort",
    "take",
    "to_numpy",
    "top_k",
    "transpose",
    "tune",
    "unique",
    "vecdot",
    "where",
    "zeros",
]
# These are public too, but `from accy import *` must not replace Python's own.
_NAMED_AS_BUILTINS = ["max", "min", "sum"]

# Tracebacks and pickles then name what is public, and not a module that may move.
for _name in __all__ + _NAMED_AS_BUILTINS:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> ModuleType:
    """These need extras, and so are imported on first use."""
    if name in ("dask", "jax", "torch"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_NAMED_AS_BUILTINS, "__version__"]
