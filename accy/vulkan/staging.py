"""Moves arrays through one buffer that the host can reach, a piece at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from accy.vulkan.recorder import Block, Copy, Recorder

STAGING_BYTES = 2**23
_ALIGNMENT = 64


class Staging:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._block = recorder, recorder.allocate(STAGING_BYTES, is_staging=True)
        self._bytes = np.frombuffer(self._block.buffer, np.uint8)

    def upload(self, array: NDArray[np.generic], block: Block) -> None:
        """Copies an array to a block.

        The last piece is only queued, to go with the call's plans.
        """
        for offset, piece in self._pieces(np.ascontiguousarray(array)):
            if (at := self._room_for(piece)) is None:
                self._recorder.submit()
            at = at or 0
            self._bytes[at : at + piece.size] = piece
            self._recorder.steps.append((Copy(at, offset, piece.size), (self._block, block)))

    def download(self, blocks: Sequence[Block], arrays: Sequence[NDArray[np.generic]]) -> None:
        """Fills the arrays, which are contiguous, by as few submissions as there is room for."""
        coming: list[tuple[int, NDArray[np.uint8]]] = []
        for block, array in zip(blocks, arrays, strict=True):
            for offset, piece in self._pieces(array):
                if (at := self._room_for(piece)) is None:
                    self._collect(coming)
                coming.append((at := at or 0, piece))
                self._recorder.steps.append((Copy(offset, at, piece.size), (block, self._block)))
        self._collect(coming)

    def _collect(self, coming: list[tuple[int, NDArray[np.uint8]]]) -> None:
        self._recorder.submit()
        for at, piece in coming:
            piece[:] = self._bytes[at : at + piece.size]
        coming.clear()

    def _pieces(self, array: NDArray[np.generic]) -> list[tuple[int, NDArray[np.uint8]]]:
        whole, most = array.reshape(-1).view(np.uint8), self._bytes.size
        return [(offset, whole[offset : offset + most]) for offset in range(0, whole.size, most)]

    def _room_for(self, piece: NDArray[np.uint8]) -> int | None:
        """The first free offset in the staging buffer, or None if the piece does not fit there."""
        waiting = [work.nbytes for work, _ in self._recorder.steps if isinstance(work, Copy)]
        at = sum([nbytes + -nbytes % _ALIGNMENT for nbytes in waiting])
        return at if at + piece.size <= self._bytes.size else None
