"""Selection by a mask."""

from dataclasses import dataclass
from functools import partial
from typing import Any, SupportsIndex

import numpy as np

from accy.api.axis import axis_or_none
from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import check_held, name_of
from accy.api.naming import public
from accy.api.placement import DeviceLike, accept, accept_beside, choose_device
from accy.host import compress as host
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.ops.compress import Compress
from accy.runtime import selection
from accy.tuning.record import Record


@public
def compress(
    mask: Any,
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The slices of `x` along `axis` where `mask` is true. With no axis, `x` is flattened.

    This is `numpy.compress`, with a 1-D bool mask of the axis's full length. The result is where
    `x` is: a NumPy, CuPy or Vulkan array. On CUDA it synchronises once, to learn the result's size.
    """
    return check_compress(mask, x, axis, device, schedule).run()


@public
def flatnonzero(mask: Any, *, device: DeviceLike = None, schedule: Schedule | None = None) -> Any:
    """The int64 positions where the bool `mask`, flattened, is true.

    The result is where `mask` is. On CUDA it synchronises once, to learn the result's size.
    """
    return check_flatnonzero(mask, device, schedule).run()


def check_compress(mask: Any, x: Any, axis: Any, device: DeviceLike, schedule: object) -> Call:
    x, home = accept(x, "x")
    target = choose_device(device, home)
    mask = _as_mask(accept_beside(mask, "mask", target)[0])
    axis = axis_or_none(axis, max(x.ndim, 1), "compress")
    shape = (x.size,) if axis is None or x.ndim == 0 else x.shape
    length = shape[axis or 0]
    if mask.shape != (length,):
        covered = "x, flattened" if axis is None else f"axis {axis} of x"
        raise ValueError(
            f"mask has shape {mask.shape}, but must be 1-D, with the {length:,} entries of "
            f"{covered}; check axis=, flatten the mask with mask.reshape(-1), or pad it with False"
        )
    on_host = partial(host.compress, axis=axis)
    if not isinstance(target, Gpu):
        return HostCall(on_host, (x, mask), schedule)
    check_held(x.dtype)
    problem = Compress.along(name_of(x.dtype), shape, axis or 0, _room(length, target))
    return _Selection(target, problem, on_host, (x, mask), schedule, shape=shape, axis=axis or 0)


def check_flatnonzero(mask: Any, device: DeviceLike, schedule: object) -> Call:
    mask, home = accept(mask, "mask")
    mask = _as_mask(mask)
    target = choose_device(device, home, "mask")
    if not isinstance(target, Gpu):
        return HostCall(host.flatnonzero, (mask,), schedule)
    problem = Compress(None, mask.size, _room(mask.size, target))
    return _Selection(target, problem, host.flatnonzero, (mask,), schedule, shape=(mask.size,))


def _as_mask(mask: Any) -> Any:
    if isinstance(mask, np.ndarray) and mask.size == 0:  # NumPy makes [] float64.
        return np.zeros(mask.shape, bool)
    if mask.dtype != bool:
        raise TypeError(f"mask must be bool, not {mask.dtype}; pass mask != 0")
    return mask


def _room(length: int, gpu: Gpu) -> int:
    """What to plan for before the mask is read: all of it, if that many positions would fit."""
    return min(length, gpu.limits.buffer_bytes // 8)


@dataclass
class _Selection(GpuCall):
    """Its `shape` is the result's if every entry is kept. The mask is the last operand."""

    problem: Compress
    shape: tuple[int, ...] = ()
    axis: int = 0

    def run(self) -> Any:
        schedule = self.plan().schedule  # First, so that a limit is met before anything is moved.
        assert schedule is not None
        result, kept = selection.select(self.problem, self.gpu, schedule, self.operands)
        return result.reshape((*self.shape[: self.axis], kept, *self.shape[self.axis + 1 :]))

    def tune(self) -> Record:
        candidates = self._schedules_to_tune()
        return selection.tune(self.problem, self.gpu, candidates, self.on_host, self.operands)
