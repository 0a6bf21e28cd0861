"""Keeps other libraries' arrays alive until our kernels have read them.

Their allocators reuse freed memory on their own streams, which do not wait for ours.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cupy import ndarray
    from cupy.cuda import Event, Stream


def is_borrowed(array: ndarray) -> bool:
    return type(array.data.mem).__name__ == "DLPackMemory"


class Borrowed:
    def __init__(self) -> None:
        # Each event is paired with the arrays that may be freed once it is done.
        self.in_use: list[tuple[Event, list[ndarray]]] = []
        self._lock = threading.Lock()

    def hold(self, operands: Sequence[ndarray], stream: Stream) -> None:
        """Keeps the borrowed operands alive until the work now queued on the stream is done.

        It also releases the arrays of earlier calls that have finished.
        """
        # During graph capture nothing runs, and events cannot be queried.
        if stream.is_capturing():
            return
        with self._lock:
            self.in_use = [each for each in self.in_use if not each[0].done]
            if arrays := [*filter(is_borrowed, operands)]:
                self.in_use.append((stream.record(), arrays))
