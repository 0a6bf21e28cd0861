"""What a GPU back end does."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from accy.model.plan import Plan


class Backend(Protocol):
    def upload(self, array: NDArray[Any], *, blocking: bool = False) -> Any:
        """A resident copy of an array in native byte order, of any layout.

        Unless `blocking`, the device may still be reading a pinned array when this returns.
        """

    def download(self, array: Any) -> NDArray[Any]: ...

    def run(self, plan: Plan, operands: Sequence[Any], *, download: bool = False) -> list[Any]:
        """The plan's results, flat and newly allocated: resident, or else downloaded."""

    def time(self, plan: Plan, operands: Sequence[Any]) -> float:
        """The seconds that one run takes, until its work is finished."""
