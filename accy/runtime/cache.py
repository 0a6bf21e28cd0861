"""A bounded dictionary, for what every call looks up. Reading it costs no more than a plain one."""

from collections.abc import Callable, Hashable
from typing import TypeVar

V = TypeVar("V")

KEPT = 1024

_CLEARS: list[Callable[[], None]] = []


class Cache(dict[Hashable, V]):
    """It is emptied when it is full."""

    def __init__(self) -> None:
        _CLEARS.append(self.clear)

    def __setitem__(self, key: Hashable, value: V) -> None:
        if len(self) >= KEPT:
            self.clear()
        super().__setitem__(key, value)


def forget_all() -> None:
    for clear in _CLEARS:
        clear()
