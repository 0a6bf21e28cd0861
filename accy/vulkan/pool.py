"""Blocks of device memory, kept for reuse by size class.

A recorded dispatch is bound to its blocks. Handing the same ones out again is what lets a
repeated call replay its recording. The caller serialises the methods.
"""

import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from operator import attrgetter

from accy.errors import DeviceLimitExceeded
from accy.model.plan import PlannedBuffer
from accy.vulkan.recorder import Block, Recorder

_IDLE_BLOCKS = 128
_IDLE_BYTES = 2**30
_LEAST_BYTES, _SMALL_BYTES = 2**12, 2**20
_LARGE_BYTES = 2**22
_MOST_SLOTS, _SLAB_BYTES = 256, 2**23  # The limits on one allocation that small blocks share.
_NUMBER = attrgetter("number")


class Loan(weakref.ref[object]):
    """A weak reference to a block's borrower. Its callback returns the block to the pool."""

    __slots__ = ("block",)
    block: Block


class Pool:
    def __init__(self, recorder: Recorder, ask_for_trim: Callable[[], None]) -> None:
        self._ask_for_trim = ask_for_trim
        self._recorder, self._gpu = recorder, recorder.gpu
        self._most_idle_bytes = min(_IDLE_BYTES, self._gpu.memory_bytes // 4)
        self._idle: dict[Block, None] = {}  # The longest idle first.
        self._idle_by_class: defaultdict[int, set[Block]] = defaultdict(set)
        # The loans by id. A weak reference calls back only if it is itself kept alive.
        self._loans: dict[int, Loan] = {}
        self._returned: deque[Loan] = deque()  # The garbage collector adds to it at any moment.
        self._idle_bytes = 0

    def clear(self) -> None:
        """Frees every idle block and every recording."""
        for blocks in (self._idle, self._idle_by_class, self._returned):
            blocks.clear()
        self._idle_bytes = 0
        self._loans = {key: loan for key, loan in self._loans.items() if loan() is not None}
        self._recorder.forget()

    def lend(self, borrower: object, nbytes: int) -> Loan:
        if self._returned:
            self.trim()
        block = self._take(nbytes)
        # Python drops a Ctrl-C that lands in a weak reference's callback. So for a small block the
        # callback is a built-in method, which no signal interrupts.
        loan = Loan(borrower, self._returned.append if nbytes < _LARGE_BYTES else self._take_back)
        loan.block = block
        self._loans[id(loan)] = loan
        return loan

    def scratch(self, buffers: Sequence[PlannedBuffer]) -> list[Block]:
        """A distinct block for each buffer.

        They count as idle, so the pool's next use may take them.
        """
        blocks = [self._take(buffer.nbytes) for buffer in buffers]
        for block in blocks:
            self._rest(block)
        return blocks

    def trim(self) -> None:
        while self._returned:
            if loan := self._loans.pop(id(self._returned.popleft()), None):
                self._rest(loan.block)
        while len(self._idle) > _IDLE_BLOCKS or self._idle_bytes > self._most_idle_bytes:
            self._discard_oldest()

    def _take(self, nbytes: int) -> Block:
        nbytes = self._size_class(nbytes)
        if fitting := self._idle_by_class[nbytes]:
            # Taking the oldest gives a repeated call the same block, in whatever order they were
            # returned.
            block = min(fitting, key=_NUMBER)
            self._wake(block)
            return block
        slots = min(_SLAB_BYTES // nbytes, _MOST_SLOTS) if nbytes <= _SMALL_BYTES else 1
        while True:
            try:
                return self._recorder.allocate(nbytes, slots)
            except DeviceLimitExceeded:
                if not self._idle and slots == 1:
                    raise
            if self._idle:
                self._discard_oldest()
            else:
                slots = 1

    def _take_back(self, loan: Loan) -> None:
        self._returned.append(loan)
        self._ask_for_trim()

    def _size_class(self, nbytes: int) -> int:
        """The size of the block that serves a request.

        A small one is a power of two, so that more calls share blocks. A large one is rounded up by
        at most an eighth.
        """
        if nbytes <= _SMALL_BYTES:
            return 1 << (nbytes - 1).bit_length() if nbytes > _LEAST_BYTES else _LEAST_BYTES
        step = 1 << nbytes.bit_length() - 4
        return min(-(-nbytes // step) * step, self._gpu.limits.buffer_bytes)

    def _rest(self, block: Block) -> None:
        self._idle[block] = None
        self._idle_by_class[block.nbytes].add(block)
        self._idle_bytes += block.nbytes

    def _wake(self, block: Block) -> None:
        del self._idle[block]
        self._idle_by_class[block.nbytes].remove(block)
        self._idle_bytes -= block.nbytes

    def _discard_oldest(self) -> None:
        block = next(iter(self._idle))
        self._wake(block)
        self._recorder.forget(block)
