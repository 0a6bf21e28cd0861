"""A Kompute manager, and the checks that it leaves out."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from accy.errors import DeviceLimitExceeded, DeviceUnavailable
from accy.model.device import Triple
from accy.vulkan.probe import VulkanGpu, import_kompute
from accy.vulkan.trial import check_address_space, trial_of

# A manager keeps some 50 bytes for every object that it has ever made.
_MOST_OBJECTS = 2**20


@dataclass(frozen=True, eq=False)
class Block:
    """Device memory. It is freed when the last reference to this goes."""

    nbytes: int
    staged: bool  # Whether it has a twin in host memory, to upload and download through.
    number: int = field(default_factory=itertools.count().__next__)  # In the order of making.


class Kompute:
    def __init__(self, device: VulkanGpu) -> None:
        self.device, self._kp = device, import_kompute()
        check_address_space(device)
        self._trial = trial_of(device.index)
        check_address_space(device)
        self._manager = self._kp.Manager(device.index)
        if self._manager.get_device_properties()["device_name"] != device.name:
            raise DeviceUnavailable(f"{device} is no longer {device.name}; restart this process")
        self._tensors: WeakKeyDictionary[Block, Any] = WeakKeyDictionary()
        self._bytes = self._allocations = 0  # At most: freed blocks stay in until the next count.
        self._objects_left = _MOST_OBJECTS
        # Every download also brings these ones. If they do not come, the device has been reset.
        self._canary = self._manager.tensor_t(np.ones(64, np.uint32), self._kp.device)
        self._manager.sequence().record(self._kp.OpTensorSyncDevice([self._canary])).eval()
        self._canary_words = memoryview(self._canary.data())

    @property
    def needs_renewal(self) -> bool:
        return self._objects_left <= 0

    def allocate(self, block: Block) -> Block:
        self._reserve(block)
        try:
            words = np.zeros(block.nbytes // 4, np.uint32)
        except MemoryError:
            words = None
        if words is None or not self._trial.allocates(block.nbytes, staged=block.staged):
            raise DeviceLimitExceeded(
                f"{self.device} is out of memory, and {block.nbytes:,} more bytes are needed; free "
                "some arrays, close other programs that use it, or split the input"
            )
        self._objects_left -= 1
        kind = self._kp.device if block.staged else self._kp.storage
        self._tensors[block] = self._manager.tensor_t(words, kind)
        return block

    def twin(self, block: Block, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.ndarray(shape, dtype, buffer=self._tensors[block].data())

    def algorithm(self, blocks: Sequence[Block], spirv: bytes, grid: Triple, scalars: int) -> Any:
        self._objects_left -= 1
        pushed = np.zeros(scalars, np.uint32)  # Kompute turns the items of a list into floats.
        try:
            return self._manager.algorithm(
                self._tensors_of(blocks), spirv, grid, pushed[:0], pushed
            )
        except RuntimeError as error:
            raise DeviceUnavailable(
                f"the driver of {self.device} does not build a kernel ({error}); free some memory, "
                "or update the driver"
            ) from error

    def dispatch(self, algorithm: Any, pushed: NDArray[np.uint32]) -> Any:
        """A sequence of its own, as Kompute puts no barrier between two dispatches in one."""
        return self._sequence().record(self._kp.OpAlgoDispatch(algorithm, pushed))

    def upload(self, block: Block) -> Any:
        return self._sequence().record(self._kp.OpTensorSyncDevice([self._tensors[block]]))

    def download(self, blocks: Sequence[Block], after: Any = None) -> Any:
        """It brings its own barrier, so it can be added to the sequence that it comes `after`."""
        operation = self._kp.OpTensorSyncLocal([*self._tensors_of(blocks), self._canary])
        return (after or self._sequence()).record(operation)

    def run(self, sequences: Sequence[Any], *, downloads: bool) -> None:
        self._canary_words[0] = 0
        for sequence in sequences:
            sequence.eval()
        if downloads and self._canary_words[0] != 1:
            raise DeviceUnavailable(
                f"{self.device} has been reset, as after a very long launch or a suspend, and its "
                "arrays are lost; restart this process"
            )

    def renewed(self) -> Kompute:
        """Another manager, with a copy of every block; or if there is no room for that, this."""
        self._objects_left = _MOST_OBJECTS
        self._count()
        if not self._has_room(self._bytes, self._allocations):
            return self
        new, byte = Kompute(self.device), np.dtype(np.uint8)
        for block in list(self._tensors):
            try:
                new.allocate(block)
            except DeviceLimitExceeded:
                return self
            if block.staged:
                self.run([self.download([block])], downloads=True)
                new.twin(block, (block.nbytes,), byte)[:] = self.twin(block, (block.nbytes,), byte)
                new.run([new.upload(block)], downloads=False)
        new._objects_left = _MOST_OBJECTS
        return new

    def _reserve(self, block: Block) -> None:
        """A driver may grant more than it has, and leave the system to swap, or to kill us."""
        if not self._has_room(block.nbytes, 2):
            self._count()
        if not self._has_room(block.nbytes, 2):
            raise DeviceLimitExceeded(
                f"{block.nbytes:,} more bytes do not fit on {self.device}: accy holds "
                f"{self._bytes:,} of its {self.device.memory_bytes:,} bytes, in "
                f"{self._allocations:,} of its {self.device.allocations:,} allocations; free some "
                "arrays, or split the input"
            )
        self._bytes += block.nbytes
        self._allocations += 1 + block.staged

    def _has_room(self, nbytes: int, allocations: int) -> bool:
        return (
            self._bytes + nbytes <= self.device.memory_bytes
            and self._allocations + allocations <= self.device.allocations
        )

    def _count(self) -> None:
        self._bytes = sum(block.nbytes for block in self._tensors)
        self._allocations = sum(1 + block.staged for block in self._tensors)

    def _sequence(self) -> Any:
        self._objects_left -= 1
        return self._manager.sequence()

    def _tensors_of(self, blocks: Sequence[Block]) -> list[Any]:
        return [self._tensors[block] for block in blocks]
