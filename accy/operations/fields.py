"""Takes in the operator of a scan or a reduction, with the arrays of its fields."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import check_numeric, check_real
from accy.arguments.placement import DeviceLike
from accy.expressions.dtypes import Dtype, float_for, name_of
from accy.expressions.expression import Expression
from accy.expressions.operators import Monoid
from accy.lazy.accepting import arrays_together, first_array
from accy.lazy.array import Lazy
from accy.lazy.folding import dtypes_of, elements_of, result_of, types_of
from accy.lazy.trace import active
from accy.operations.operator import Operator
from accy.program import building
from accy.program.derivatives.formulas import Inlined, mapped
from accy.program.nodes import Label, Node
from accy.runtime.arrays import Array
from accy.statistics.exponentials import LOGSUMEXP
from accy.statistics.folds import FMAX, FMIN, MAX, MIN, PROD, SUM, Fold
from accy.statistics.statistic import Accumulator, Statistic, fixed

# These run as accy's own statistics, and so keep their promises of accuracy.
_FOLDS: dict[object, Fold] = {
    **{np.add: SUM, np.multiply: PROD, np.minimum: MIN, np.maximum: MAX},
    **{np.fmin: FMIN, np.fmax: FMAX},
}
_OF_BOOLS = {
    np.logical_and: np.bitwise_and,
    np.logical_or: np.bitwise_or,
    np.logical_xor: np.bitwise_xor,
}
_UFUNCS = {*_FOLDS, *_OF_BOOLS, *_OF_BOOLS.values(), np.logaddexp}


class Combining(NamedTuple):
    """An operator on the fields that it has been given."""

    operator: Operator | None  # None for a ufunc, which has one field.
    statistic: Statistic
    fields: list[Lazy]
    dtypes: tuple[Dtype, ...]  # Of the results.
    types: str
    combine: np.ufunc | Expression

    def unpack(self, value: object, argument: str) -> dict[str, object]:
        return self.operator._unpack(value, argument) if self.operator else {argument: value}

    def elements(self, fields: Sequence[Node]) -> tuple[Node, ...]:
        if isinstance(self.statistic, Fold):
            return elements_of(self.statistic, fields[0], self.dtypes[0])
        return tuple(fields)

    @property
    def work_dtypes(self) -> tuple[Dtype, ...]:
        if isinstance(self.statistic, Fold):
            return dtypes_of(self.statistic, self.dtypes[0])
        return self.dtypes

    def label(self) -> Label:
        return active().label(self.types, self.statistic.samples)

    def results(self, nodes: Sequence[Node]) -> Array | tuple[Array, ...]:
        return self.packed(self.fields_of(nodes))

    def fields_of(self, nodes: Sequence[Node]) -> list[Node]:
        """From the results of a pass."""
        return [*nodes] if self.operator else [result_of(nodes, self.dtypes[0])]

    def packed(self, fields: Sequence[Node]) -> Array | tuple[Array, ...]:
        lazies = [*map(self.fields[0]._with, fields)]
        return self.operator._pack(lazies) if self.operator else lazies[0]

    def combined(self, earlier: Sequence[Node], later: Sequence[Node]) -> list[Node]:
        """Two elements, in the results' dtypes."""
        if isinstance(self.combine, np.ufunc):
            return [building.elementwise(self.combine, *earlier, *later)]
        carriers = [np.dtype(each) for each in self.combine.dtypes * 2]
        both = map(building.astype, [*earlier, *later], carriers)
        return [*map(building.astype, mapped(Inlined(self.combine), *both), self.dtypes)]


def combining(operator: object, x: ArrayLike, device: DeviceLike, schedule: object) -> Combining:
    """The fields are broadcast to one shape."""
    if isinstance(operator, np.ufunc) and operator in _UFUNCS:
        return _of_ufunc(operator, first_array(x, device, schedule))
    if not isinstance(operator, Operator):
        raise TypeError(
            f"operator must be an accy.Operator, not {operator!r}; make one with "
            "accy.Operator(combine, identity), or pass a ufunc such as numpy.add or numpy.maximum"
        )
    fields = arrays_together(operator._unpack(x, "x"), device, schedule, numbers=False)
    shape = building.common_shape([each.shape for each in fields])
    fields = [each._with(building.broadcast(each._node, shape)) for each in fields]
    dtypes = tuple(each.dtype for each in fields)
    own = operator._typed(dtypes)
    active().conditions += ((functools.partial(operator._typed, dtypes), own),)
    return Combining(operator, own.statistic, fields, dtypes, own.types, own.monoid.combine)


def _of_ufunc(ufunc: np.ufunc, x: Lazy) -> Combining:
    check_numeric(x.dtype)
    statistic: Statistic | None = _FOLDS.get(ufunc)
    if ufunc in _OF_BOOLS:
        x, ufunc = x.astype(bool), _OF_BOOLS[ufunc]
    dtype = float_for(x.dtype) if ufunc is np.logaddexp else x.dtype
    if ufunc not in (np.add, np.multiply):
        check_real(x.dtype)
    if ufunc is np.logaddexp:
        statistic = LOGSUMEXP
    types = f"{types_of(x.dtype)}_{ufunc.__name__}"
    return Combining(None, statistic or _of_bits(ufunc, dtype), [x], (dtype,), types, ufunc)


@functools.cache
def _of_bits(ufunc: np.ufunc, dtype: Dtype) -> Statistic:
    if dtype.kind == "f":
        raise TypeError(
            f"numpy.{ufunc.__name__} takes integers or bools, and x is {dtype}; convert it"
        )
    zero = np.zeros((), dtype)
    identity = np.invert(zero) if ufunc is np.bitwise_and else zero
    monoid = Monoid.of_ufunc(ufunc.__name__, ufunc, name_of(dtype), identity)
    return fixed(Accumulator.by_casting(monoid, monoid.fields), "any")
