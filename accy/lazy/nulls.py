"""What a fused function gets for an argument with nulls."""

from typing import NoReturn

from accy.arguments import exact
from accy.expressions.dtypes import Dtype
from accy.lazy.array import Lazy
from accy.runtime.launching import Shape


class WithNulls(Lazy):
    """Only what skips nulls can take it. Anything else raises, as it does undecorated."""

    __slots__ = ("_argument", "given", "is_null", "values")
    _has_nulls = True

    def __init__(self, given: object, argument: str, values: Lazy, is_null: Lazy | None) -> None:
        """`is_null` is None if each null is a NaN or a NaT among the values."""
        self.given, self._argument, self.values, self.is_null = given, argument, values, is_null
        self._trace = values._trace

    @property
    def _node(self) -> NoReturn:  # type: ignore[override]
        self.refuse()

    def refuse(self) -> NoReturn:
        exact.read(self.given, self._argument)
        raise AssertionError("reading an array with nulls raises")

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def ndim(self) -> int:
        return self.values.ndim

    @property
    def size(self) -> int:
        return self.values.size

    @property
    def dtype(self) -> Dtype:
        return self.values.dtype
