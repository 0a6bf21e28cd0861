"""Kompute tensors, kept for reuse by size class.

A recorded dispatch is bound to its tensors. Handing the same ones out again is what lets a
repeated call replay its recording. The caller serialises every method but `give_back`.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from accy.errors import DeviceLimitExceeded
from accy.vulkan.probe import VulkanGpu

_IDLE_BLOCKS = 128
_IDLE_BYTES = 2**30
_LEAST_BYTES, _SMALL_BYTES = 2**12, 2**18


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
        self._idle: dict[Block, None] = {}  # The longest idle first.
        self._idle_by_class: defaultdict[tuple[int, bool], set[Block]] = defaultdict(set)
        self._most_idle_bytes = min(_IDLE_BYTES, device.memory_bytes // 4)
        self._idle_bytes = 0
        self._returned: deque[Block] = deque()
        self._bytes = 0
        self._allocations = 0

    def take(self, nbytes: int, *, staged: bool) -> Block:
        nbytes = self._size_class(nbytes)
        if self._returned:
            self.trim()
        if fitting := self._idle_by_class[nbytes, staged]:
            block = min(fitting, key=id)  # The same one, in whatever order they came back.
            self._wake(block)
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
            block = self._returned.popleft()
            self._idle[block] = None
            self._idle_by_class[block.nbytes, block.staged].add(block)
            self._idle_bytes += block.nbytes
        while len(self._idle) > _IDLE_BLOCKS or self._idle_bytes > self._most_idle_bytes:
            self._discard_oldest()

    def _size_class(self, nbytes: int) -> int:
        """Rounded up by at most an eighth; or if small, more, so that more calls share blocks."""
        if nbytes <= _SMALL_BYTES:
            return max(1 << (nbytes - 1).bit_length(), _LEAST_BYTES)
        step = 1 << nbytes.bit_length() - 4
        return min(-(-nbytes // step) * step, self._device.limits.buffer_bytes)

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

    def _wake(self, block: Block) -> None:
        del self._idle[block]
        self._idle_by_class[block.nbytes, block.staged].remove(block)
        self._idle_bytes -= block.nbytes

    def _discard_oldest(self) -> None:
        block = next(iter(self._idle))
        self._wake(block)
        self._bytes -= block.nbytes
        self._allocations -= 1 + block.staged
        self._on_discard(block)
