"""What a back end does."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from accy.model.plan import Plan


class Backend(Protocol):
    def upload(self, array: NDArray[Any], *, blocking: bool = False) -> Any:
        """A resident copy of an array in native byte order, of any layout.

        Unless `blocking`, the device may still be reading a pinned array when this returns.
        """

    def download(self, array: Any) -> NDArray[Any]: ...

    def view(self, flat: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """The same memory, in another shape and dtype."""

    def run(
        self, plan: Plan, operands: Sequence[Any], *, download: bool = False, out: Any = None
    ) -> list[Any]:
        """The plan's results, flat and newly allocated: resident, or else downloaded.

        With `out`, the one result goes there instead, and `[out]` is returned. It is a resident
        array of as many bytes, in any layout, and may overlap the operands.
        """

    def time(self, plan: Plan, operands: Sequence[Any]) -> float:
        """The seconds that one run takes, until its work is finished."""
