"""Keeps other libraries' arrays alive until our kernels have read them.

Their allocators reuse freed memory on their own streams, which do not wait for ours.
"""

import threading
from collections.abc import Sequence
from typing import Any


def is_borrowed(array: Any) -> bool:
    return type(array.data.mem).__name__ == "DLPackMemory"


class Borrowed:
    def __init__(self) -> None:
        self.in_use: list[tuple[Any, list[Any]]] = []  # An event, and the arrays that it frees.
        self._lock = threading.Lock()

    def hold(self, operands: Sequence[Any], stream: Any) -> None:
        """Until the stream gets to here. It also lets go of earlier ones that are finished with."""
        if stream.is_capturing():  # No event may be queried then, and nothing has run.
            return
        with self._lock:
            self.in_use = [each for each in self.in_use if not each[0].done]
            if arrays := [*filter(is_borrowed, operands)]:
                self.in_use.append((stream.record(), arrays))
