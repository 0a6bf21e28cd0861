"""Runs plans on one Vulkan device. Work is done when a method returns."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.errors import DeviceUnavailable
from accy.model.plan import Plan, PlannedBuffer
from accy.model.resolver import check_buffer
from accy.vulkan.array import VulkanArray
from accy.vulkan.pool import Block, Pool
from accy.vulkan.probe import VulkanGpu, import_kompute
from accy.vulkan.recorder import Recorder

_OPERANDS_BLOCK, _LEASES_BLOCK = attrgetter("_lease.block"), attrgetter("block")


class Lease:
    """A block, for as long as some array uses it. It holds the back end, and so the device."""

    __slots__ = ("backend", "block")

    def __init__(self, backend: VulkanBackend, block: Block) -> None:
        self.backend, self.block = backend, block

    def __del__(self) -> None:
        self.backend.release(self.block)


class VulkanBackend:
    waits = True
    _worth_trimming = 2**16  # A smaller block waits for the next call to do it.

    def __init__(self, device: VulkanGpu) -> None:
        kp = import_kompute()
        manager = kp.Manager(device.index)

        def make_tensor(words: NDArray[Any], staged: bool) -> Any:
            return manager.tensor_t(words, kp.device if staged else kp.storage)

        self.device = device
        self._recorder = Recorder(device, kp, manager)
        self._pool = Pool(device, make_tensor, self._recorder.forget)
        self._lock = threading.Lock()
        self._getpid = os.getpid  # Arrays may die after the modules have.
        self._process = os.getpid()

    def upload(self, array: NDArray[Any], *, blocking: bool = False) -> VulkanArray:
        check_buffer(PlannedBuffer(array.dtype.name, array.size), self.device.limits)
        with self._exclusive():
            block = self._pool.take(array.nbytes, staged=True)
            resident = VulkanArray(Lease(self, block), array.shape, array.dtype)
            _host_twin(block, array.shape, array.dtype)[...] = array
            self._recorder.transfer(block, to_device=True)
        return resident

    def download(self, array: VulkanArray) -> NDArray[Any]:
        with self._exclusive():
            block = array._lease.block
            self._recorder.transfer(block, to_device=False)
            return _host_twin(block, array.shape, array.dtype).copy()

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
        with self._exclusive():
            take = self._pool.take
            results = [Lease(self, take(each.nbytes, staged=True)) for each in plan.results]
            scratch = [Lease(self, take(each.nbytes, staged=False)) for each in plan.intermediates]
            blocks = (*map(_OPERANDS_BLOCK, operands), *map(_LEASES_BLOCK, results + scratch))
            self._recorder.run(plan, blocks, download)
            if out is not None:
                # Every view of `out` is of its whole lease, so they all change at once, or not at
                # all if the run is interrupted.
                out._lease.block, results[0].block = results[0].block, out._lease.block
                return [out]
            return [
                _host_twin(lease.block, (buffer.length,), buffer.type).copy()
                if download
                else VulkanArray(lease, (buffer.length,), buffer.type)
                for lease, buffer in zip(results, plan.results, strict=True)
            ]

    def time(self, plan: Plan, operands: Sequence[VulkanArray]) -> float:
        start = time.perf_counter()
        self.run(plan, operands)
        return time.perf_counter() - start

    def release(self, block: Block) -> None:
        self._pool.give_back(block)
        if block.nbytes < self._worth_trimming:
            return
        # If the lock is held, perhaps by this very thread, the next call trims instead.
        if self._process == self._getpid() and self._lock.acquire(blocking=False):
            try:
                self._pool.trim()
            finally:
                self._lock.release()

    def _exclusive(self) -> threading.Lock:
        if self._process != self._getpid():
            raise DeviceUnavailable(
                f"{self.device} was opened before this process forked, and would hang here; "
                "start workers with multiprocessing.get_context('spawn')"
            )
        return self._lock


def _host_twin(block: Block, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.ndarray(shape, dtype, buffer=block.tensor.data())
