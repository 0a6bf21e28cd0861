"""Errors whose way out depends on the operation, and on its other arguments."""

from collections.abc import Callable, Mapping

Given = Mapping[str, object]  # A call's arguments that are not None, by name.


class Unadvised(TypeError):
    """Raised where one argument is read. `public` catches it, and adds the way out by `advised`."""

    def __init__(self, fault: str, way_out: Callable[[str, Given], str]) -> None:
        super().__init__(fault)
        self._way_out = way_out

    def advised(self, operation: str, given: Given) -> str:
        return f"{self}; {self._way_out(operation.removeprefix('dask.'), given)}"
