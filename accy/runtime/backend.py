"""What a back end does."""

from collections.abc import Sequence
from typing import Protocol

from accy.expressions.dtypes import Dtype
from accy.model.foreign import Foreign
from accy.model.plan import Plan
from accy.runtime.arrays import Array, HostArray

Resident = Foreign  # Each back end takes only its own kind of array, which may be CuPy's.


class Backend(Protocol):
    def upload(self, array: HostArray, *, blocking: bool = False) -> Array:
        """A resident copy of an array in native byte order, of any layout.

        The caller may then change the array. Unless `blocking`, only work on the current stream is
        sure to see the copy.
        """

    def download(self, array: Resident) -> HostArray: ...

    def view(self, flat: Resident, shape: tuple[int, ...], dtype: Dtype) -> Array:
        """The same memory, in another shape and dtype."""

    def run(
        self,
        plan: Plan,
        operands: Sequence[Resident],
        *,
        download: bool = False,
        out: Resident = None,
    ) -> list[Resident]:
        """The plan's results, flat and newly allocated: resident, or else downloaded.

        With `out`, the one result goes there instead, and `[out]` is returned. It is a resident
        array of as many bytes, in any layout, and may overlap the operands.
        """

    def time(self, plan: Plan, operands: Sequence[Resident]) -> float:
        """The seconds that one run takes, until its work is finished."""
