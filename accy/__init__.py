"""Scans, segment reductions, transposes and sorts at memory speed, on CUDA and Vulkan GPUs.

The names in `__all__` are the public interface. Every other submodule is private.
"""

from accy import pipelines
from accy.api.arrays import asarray, devices, to_numpy
from accy.api.compress import compress, flatnonzero
from accy.api.inspection import explain, schedules, tune
from accy.api.scan import cummax, cummin, cumprod, cumsum, cumulative_sum
from accy.api.segment import segment_max, segment_mean, segment_min, segment_sum
from accy.api.segment_scan import segment_cumsum
from accy.api.sort import argsort, sort
from accy.api.transpose import transpose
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
from accy.tuning.record import Record
from accy.vulkan.array import VulkanArray

__version__ = "0.1.0"

__all__ = [
    "AccyError",
    "ArtifactFormat",
    "Device",
    "DeviceLimitExceeded",
    "DeviceUnavailable",
    "InvalidArtifact",
    "LaunchArgumentMismatch",
    "Plan",
    "Record",
    "Schedule",
    "VulkanArray",
    "argsort",
    "asarray",
    "compress",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_sum",
    "devices",
    "explain",
    "flatnonzero",
    "pipelines",
    "schedules",
    "segment_cumsum",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "sort",
    "to_numpy",
    "transpose",
    "tune",
]

# Tracebacks and pickles then name what is public, and not a module that may move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
