"""What a fused function gets for an argument with nulls."""

import functools
import inspect
import operator
from typing import NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from accy.arguments import exact
from accy.expressions.dtypes import Dtype
from accy.lazy.array import Lazy
from accy.runtime.launching import Shape

# pandas and Polars may give a value for a null in these, such as True for `True | null`.
_THREE_VALUED = (np.bitwise_and, np.bitwise_or, np.logical_and, np.logical_or)


class WithNulls(Lazy):
    """Arithmetic passes nulls on, and `skipna` leaves them out. Anything else raises."""

    __slots__ = ("_is_computed", "_source", "argument", "is_null", "values")
    _has_nulls = True

    def __init__(self, source: object, argument: str, values: Lazy, is_null: Lazy | None) -> None:
        """`is_null` is None if each null is a None or a NaN among the values."""
        self._source, self.argument, self.values, self.is_null = source, argument, values, is_null
        self._trace, self._is_computed = values._trace, False

    @property
    def given(self) -> object:
        """The value that the function would see without `fuse`."""
        if self._is_computed:  # Its source is only an argument that its nulls came from.
            return np.ma.array(np.asarray(self.values), mask=np.asarray(self.is_null))
        return self._source

    @property
    def _node(self) -> NoReturn:  # type: ignore[override]
        self.refuse()

    def refuse(self) -> NoReturn:
        exact.read(self._source, self.argument)
        raise AssertionError("reading an array with nulls raises")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        nullable = [each for each in inputs if isinstance(each, WithNulls)]
        masks = [each.is_null for each in nullable if each.is_null is not None]
        is_elementwise = method == "__call__" and ufunc.nout == 1 and not ufunc.signature
        if options or not is_elementwise or ufunc in _THREE_VALUED or len(masks) < len(nullable):
            self.refuse()
        values = ufunc(*(e.values if isinstance(e, WithNulls) else e for e in inputs))
        either = functools.reduce(operator.or_, masks)
        is_null = cast(Lazy, np.broadcast_to(either, values.shape))
        result = WithNulls(self._source, self.argument, values, is_null)
        result._is_computed = True
        return result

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


# A lazy array's own operators bypass `__array_ufunc__`, so NumPy's are put back.
for _name, _operator in inspect.getmembers(NDArrayOperatorsMixin, inspect.isfunction):
    setattr(WithNulls, _name, _operator)
