"""Runs plans on one Vulkan device. Work is done when a method returns."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from accy.errors import FORKED, DeviceUnavailable
from accy.model.plan import Plan
from accy.model.resolver import check_buffer
from accy.vulkan.array import Lease, VulkanArray
from accy.vulkan.kompute import Kompute
from accy.vulkan.pool import Pool
from accy.vulkan.probe import VulkanGpu
from accy.vulkan.recorder import Recorder

T = TypeVar("T")

_OPERANDS_BLOCK, _LEASES_BLOCK = attrgetter("_lease.loan.block"), attrgetter("loan.block")


class VulkanBackend:
    def __init__(self, device: VulkanGpu) -> None:
        self.device = device
        self._recorder = Recorder(Kompute(device))
        self._pool = Pool(self._recorder, self._trim)
        self._lock = threading.Lock()
        self._cut_short = False  # Whether an error or Ctrl-C may have left the pool half updated.
        self._getpid = os.getpid  # Arrays may die after the modules have.
        self._process = os.getpid()

    def upload(self, array: NDArray[Any], *, blocking: bool = False) -> VulkanArray:
        check_buffer(array.dtype, array.size, self.device.limits)
        return self._exclusively(self._upload, array)

    def download(self, array: VulkanArray) -> NDArray[Any]:
        return self._exclusively(self._download, array)

    def view(self, flat: VulkanArray, shape: tuple[int, ...], dtype: np.dtype[Any]) -> VulkanArray:
        return VulkanArray(flat._lease, shape, dtype)

    def run(
        self,
        plan: Plan,
        operands: Sequence[VulkanArray],
        *,
        download: bool = False,
        out: VulkanArray | None = None,
    ) -> list[Any]:
        return self._exclusively(self._run, plan, operands, download, out)

    def time(self, plan: Plan, operands: Sequence[VulkanArray]) -> float:
        start = time.perf_counter()
        self.run(plan, operands)
        return time.perf_counter() - start

    def _trim(self) -> None:
        # If the lock is held, perhaps by this very thread, the next call trims instead.
        if self._process == self._getpid() and not self._lock.locked():
            self._exclusively(self._pool.trim)

    def _exclusively(self, work: Callable[..., T], *arguments: Any) -> T:
        if self._process != self._getpid():
            raise DeviceUnavailable(f"{self.device} is unavailable: {FORKED}")
        with self._lock:
            recorder = self._recorder
            cut_short, self._cut_short = self._cut_short, True
            if cut_short or recorder.kompute.needs_renewal:
                self._pool.clear()
                if recorder.kompute.needs_renewal:
                    recorder.kompute = recorder.kompute.renewed()
            result = work(*arguments)
            self._cut_short = False
            return result

    def _upload(self, array: NDArray[Any]) -> VulkanArray:
        lease = Lease(self, self._pool, array.nbytes)
        self._recorder.kompute.twin(lease.loan.block, array.shape, array.dtype)[...] = array
        self._recorder.transfer(lease.loan.block, download=False)
        return VulkanArray(lease, array.shape, array.dtype)

    def _download(self, array: VulkanArray) -> NDArray[Any]:
        block = array._lease.loan.block
        self._recorder.transfer(block, download=True)
        return self._recorder.kompute.twin(block, array.shape, array.dtype).copy()

    def _run(
        self, plan: Plan, operands: Sequence[VulkanArray], download: bool, out: VulkanArray | None
    ) -> list[Any]:
        pool = self._pool
        results = [Lease(self, pool, each.nbytes) for each in plan.results]
        scratch = [Lease(self, pool, each.nbytes, staged=False) for each in plan.intermediates]
        blocks = (*map(_OPERANDS_BLOCK, operands), *map(_LEASES_BLOCK, results + scratch))
        self._recorder.run(plan, blocks, download)
        if out is not None:
            # Every view of `out` is of its whole lease, so they all change at once, or not at all
            # if the run is interrupted.
            old, new = out._lease.loan, results[0].loan
            old.block, new.block = new.block, old.block
            return [out]
        return [
            self._recorder.kompute.twin(lease.loan.block, (buffer.length,), buffer.type).copy()
            if download
            else VulkanArray(lease, (buffer.length,), buffer.type)
            for lease, buffer in zip(results, plan.results, strict=True)
        ]
