"""Kompute tensors, kept for reuse by size class.

A recorded dispatch is bound to its tensors. Handing the same ones out again is what lets a
repeated call replay its recording. The caller serialises every method but `give_back`.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from accy.errors import DeviceLimitExceeded
from accy.vulkan.probe import PADDING_BYTES, VulkanGpu

_IDLE_BLOCKS = 128
_IDLE_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class Block:
    tensor: Any
    nbytes: int
    staged: bool  # Whether it has a twin in host memory, to upload and download through.


class Pool:
    def __init__(
        self,
        device: VulkanGpu,
        make_tensor: Callable[[Any, bool], Any],
        on_discard: Callable[[Block], None],
    ) -> None:
        self._device = device
        self._make_tensor = make_tensor
        self._on_discard = on_discard
        self._idle: list[Block] = []  # The longest idle first.
        self._idle_bytes = 0
        self._returned: deque[Block] = deque()
        self._bytes = 0
        self._allocations = 0

    def take(self, nbytes: int, *, staged: bool) -> Block:
        nbytes = self._size_class(nbytes)
        self.trim()
        fitting = [b for b in self._idle if b.nbytes == nbytes and b.staged == staged]
        if fitting:
            block = min(fitting, key=id)  # The same one, in whatever order they came back.
            self._idle.remove(block)
            self._idle_bytes -= nbytes
            return block
        self._make_room(nbytes)
        block = Block(self._make_tensor(np.zeros(nbytes // 4, np.uint32), staged), nbytes, staged)
        self._bytes += nbytes
        self._allocations += 1 + staged
        return block

    def give_back(self, block: Block) -> None:
        """Safe at any moment: the garbage collector may call it from inside another method."""
        self._returned.append(block)

    def trim(self) -> None:
        while self._returned:
            self._idle.append(self._returned.popleft())
            self._idle_bytes += self._idle[-1].nbytes
        most_bytes = min(_IDLE_BYTES, self._device.memory_bytes // 4)
        while len(self._idle) > _IDLE_BLOCKS or self._idle_bytes > most_bytes:
            self._discard_oldest()

    def _size_class(self, nbytes: int) -> int:
        """Rounded up by at most an eighth."""
        step = max(PADDING_BYTES, 1 << max(nbytes.bit_length() - 4, 0))
        return min(max(-(-nbytes // step), 1) * step, self._device.limits.buffer_bytes)

    def _make_room(self, nbytes: int) -> None:
        """Kompute ignores a failed allocation and then crashes, so the limits are kept here."""
        device = self._device
        while self._bytes + nbytes > device.memory_bytes or (
            self._allocations + 2 > device.allocations
        ):
            if not self._idle:
                raise DeviceLimitExceeded(
                    f"{nbytes:,} more bytes do not fit on {device}: accy holds {self._bytes:,} of "
                    f"its {device.memory_bytes:,} bytes, in {self._allocations:,} of its "
                    f"{device.allocations:,} allocations; free some arrays, or split the input"
                )
            self._discard_oldest()

    def _discard_oldest(self) -> None:
        block = self._idle.pop(0)
        self._idle_bytes -= block.nbytes
        self._bytes -= block.nbytes
        self._allocations -= 1 + block.staged
        self._on_discard(block)
