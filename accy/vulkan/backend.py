"""Runs plans on one Vulkan device.

Uploads and plans wait until a download needs them or the public call ends, and are then submitted
together. Whatever reads an array comes after them, so waiting changes no result.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from accy.errors import FORKED, DeviceUnavailable
from accy.model.plan import Plan
from accy.model.resolver import check_buffer
from accy.vulkan.array import Lease, VulkanArray
from accy.vulkan.pool import Pool
from accy.vulkan.probe import VulkanGpu
from accy.vulkan.recorder import Recorder
from accy.vulkan.staging import Staging

T = TypeVar("T")

_OPERANDS_BLOCK, _LEASES_BLOCK = attrgetter("_lease.loan.block"), attrgetter("loan.block")


class _Unfinished(threading.local):
    """The back ends that this thread's call has given work to."""

    def __init__(self) -> None:
        self.backends: set[VulkanBackend] = set()

    def finish(self) -> None:
        while self.backends:
            self.backends.pop().finish()


UNFINISHED = _Unfinished()


class VulkanBackend:
    def __init__(self, device: VulkanGpu) -> None:
        self.device = device
        self._recorder = Recorder(device)
        self._staging = Staging(self._recorder)
        self._pool = Pool(self._recorder, self._trim)
        self._lock = threading.Lock()
        self._cut_short = False  # Whether an error or Ctrl-C may have left the pool half updated.
        self._getpid = os.getpid  # At exit, an array may be freed after `os` has been torn down.
        self._process = os.getpid()

    def upload(self, array: NDArray[np.generic], *, blocking: bool = False) -> VulkanArray:
        check_buffer(array.dtype, array.size, self.device.limits)
        return self._exclusively(self._upload, array)

    def download(self, array: VulkanArray) -> NDArray[np.generic]:
        return self._exclusively(self._download, array)[0]

    def view(
        self, flat: VulkanArray, shape: tuple[int, ...], dtype: np.dtype[np.generic]
    ) -> VulkanArray:
        return VulkanArray(flat._lease, shape, dtype)

    def run(
        self,
        plan: Plan,
        operands: Sequence[VulkanArray],
        *,
        download: bool = False,
        out: VulkanArray | None = None,
    ) -> list[VulkanArray] | list[NDArray[np.generic]]:
        return self._exclusively(self._run, plan, operands, download, out)

    def time(self, plan: Plan, operands: Sequence[VulkanArray]) -> float:
        return self._exclusively(self._time, plan, operands)

    def finish(self) -> None:
        """Submits what is waiting, and returns when it is done."""
        if self._process == self._getpid():
            self._exclusively(self._recorder.submit)

    def _trim(self) -> None:
        # If the lock is held, perhaps by this very thread, the next call trims instead.
        if self._process == self._getpid() and not (self._lock.locked() or self._cut_short):
            self._exclusively(self._pool.trim)

    def _exclusively(self, work: Callable[..., T], *arguments: object) -> T:
        if self._process != self._getpid():
            raise DeviceUnavailable(f"{self.device} is unavailable: {FORKED}")
        with self._lock:
            cut_short, self._cut_short = self._cut_short, True
            if cut_short:
                self._recorder.check_not_lost()
                self._pool.clear()
            result = work(*arguments)
            self._cut_short = False
            return result

    def _upload(self, array: NDArray[np.generic]) -> VulkanArray:
        lease = Lease(self, self._pool, array.nbytes)
        self._staging.upload(array, lease.loan.block)
        UNFINISHED.backends.add(self)
        return VulkanArray(lease, array.shape, array.dtype)

    def _download(self, *arrays: VulkanArray) -> list[NDArray[np.generic]]:
        copies = [np.empty(array._shape, array._dtype) for array in arrays]
        self._staging.download([*map(_OPERANDS_BLOCK, arrays)], copies)
        return copies

    def _add(self, plan: Plan, operands: Sequence[VulkanArray]) -> list[VulkanArray]:
        """Queues the plan, and returns its results.

        Its scratch goes back to the pool at once, since later steps run only after this one is
        done.
        """
        pool = self._pool
        leases = [Lease(self, pool, each.nbytes) for each in plan.results]
        scratch = pool.scratch(plan.intermediates)
        blocks = (*map(_OPERANDS_BLOCK, operands), *map(_LEASES_BLOCK, leases), *scratch)
        self._recorder.add_plan(plan, blocks)
        return [
            VulkanArray(lease, (each.length,), each.type)
            for lease, each in zip(leases, plan.results, strict=True)
        ]

    def _run(
        self, plan: Plan, operands: Sequence[VulkanArray], download: bool, out: VulkanArray | None
    ) -> list[VulkanArray] | list[NDArray[np.generic]]:
        results = self._add(plan, operands)
        if download:
            return self._download(*results)
        if out is None:
            UNFINISHED.backends.add(self)
            return results
        # The result takes the place of `out` by a swap of their blocks. Every view of `out` shares
        # its lease, so they all change at once, or not at all if the run fails.
        self._recorder.submit()
        old, new = out._lease.loan, results[0]._lease.loan
        old.block, new.block = new.block, old.block
        return [out]

    def _time(self, plan: Plan, operands: Sequence[VulkanArray]) -> float:
        self._add(plan, operands)
        return self._recorder.time_last_step()
