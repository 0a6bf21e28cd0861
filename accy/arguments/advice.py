"""Errors whose way out depends on the operation, and on its other arguments."""

from collections.abc import Callable, Mapping

Given = Mapping[str, object]  # A call's arguments that are not None, by name.


class Unadvised(TypeError):
    """The code that takes in one argument raises it, and `public`, which sees them all, ends it."""

    def __init__(self, fault: str, way_out: Callable[[str, Given], str]) -> None:
        super().__init__(fault)
        self._way_out = way_out

    def advised(self, operation: str, given: Given) -> str:
        return f"{self}; {self._way_out(operation.removeprefix('dask.'), given)}"
