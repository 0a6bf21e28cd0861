"""Arithmetic on dates and durations, as that on their int64 ticks, with NumPy's rules for NaT."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from accy.expressions.dtypes import NAT, Dtype, is_time
from accy.expressions.tracing import COMPARISONS, Value, cast, where
from accy.program import building
from accy.program.building import INT64
from accy.program.nodes import Node

_GREATEST = 2**63 - 1
_ON_TICKS = frozenset(
    [
        *(np.add, np.subtract, np.negative, np.absolute, np.minimum, np.maximum, np.fmin, np.fmax),
        *(np.divide, np.isnat, np.isnan, *COMPARISONS),
    ]
)


def ticks_of(node: Node) -> Node:
    """Anything but times stays as it is."""
    return building.reinterpret(node, INT64) if is_time(node.dtype) else node


def with_nat_last(node: Node) -> Node:
    """Integers in the order of the times. NaT is the least int64, and so wraps to the greatest."""
    if not is_time(node.dtype):
        return node
    return building.elementwise(np.subtract, ticks_of(node), building.literal(1, INT64))


def is_nan(node: Node) -> Node | None:
    """Whether each is NaN or NaT; or None, if the dtype has neither."""
    if is_time(node.dtype):
        return building.elementwise(np.equal, ticks_of(node), building.literal(NAT, INT64))
    if node.dtype.kind == "c":
        real, imaginary = building.real_and_imaginary(node)
        return building.elementwise(_either_is_nan, real, imaginary)
    return building.elementwise(np.isnan, node) if node.dtype.kind == "f" else None


def _either_is_nan(a: Value, b: Value) -> Value:
    return cast(np.isnan(a) | np.isnan(b), "bool")


def have_a_fixed_ratio(source: Dtype, target: Dtype) -> bool:
    """Whether one unit is so many of the other. A month is no fixed number of days."""
    if not (is_time(source) and is_time(target)):
        return False
    units = {np.datetime_data(each.str)[0] for each in (source, target)} - {"generic"}
    return units <= {"Y", "M"} or units.isdisjoint(["Y", "M"])


def in_unit(node: Node, dtype: Dtype, *, wraps: bool = False) -> Node:
    """Converts to a finer unit. A time that it cannot hold wraps, or becomes its limit."""
    unit, finer = (np.dtype(f"m{each.str[2:]}") for each in (node.dtype, dtype))
    factor = int(np.ones((), unit).astype(finer).view(np.int64))
    ticks = ticks_of(node)
    if factor != 1:
        ticks = building.elementwise(_Scaled(factor, wraps), ticks)
    return building.reinterpret(ticks, dtype)


@dataclass(frozen=True)
class _Scaled:
    factor: int
    wraps: bool

    def __call__(self, ticks: Value) -> Value:
        scaled = ticks * self.factor
        if not self.wraps:
            fits = abs(ticks) <= _GREATEST // self.factor
            scaled = where(fits, scaled, np.sign(ticks) * _GREATEST)
        return where(ticks == NAT, NAT, scaled)


def ufunc_of_times(ufunc: np.ufunc, operands: Sequence[Node]) -> Node | None:
    """None, if NumPy has to compute it. It raises what NumPy would for the dtypes."""
    if ufunc not in _ON_TICKS or not all(is_time(each.dtype) for each in operands):
        return None
    if ufunc in COMPARISONS and operands[0].dtype.kind != operands[1].dtype.kind:
        return None
    *units, result = ufunc.resolve_dtypes((*(each.dtype for each in operands), None))
    pairs = [*zip(operands, units, strict=True)]
    if not all(have_a_fixed_ratio(each.dtype, unit) for each, unit in pairs):
        return None
    # A sum or a difference that fits is then right, even if an operand does not fit.
    wraps = ufunc in (np.add, np.subtract)
    ticks = (ticks_of(in_unit(*pair, wraps=wraps)) for pair in pairs)
    return building.reinterpret(building.elementwise(_OnTicks(ufunc), *ticks), result)


@dataclass(frozen=True)
class _OnTicks:
    ufunc: np.ufunc

    def __call__(self, *ticks: Value) -> Value:
        ufunc, first, last = self.ufunc, ticks[0], ticks[-1]
        has_nat: Value = (first == NAT) | (last == NAT)
        if ufunc in (np.isnat, np.isnan):
            return has_nat
        value = ufunc(*ticks)
        if ufunc in (np.fmin, np.fmax):
            return where(first == NAT, last, where(last == NAT, first, value))
        if ufunc in COMPARISONS:
            return where(has_nat, ufunc is np.not_equal, value)
        return where(has_nat, np.nan if ufunc is np.divide else NAT, value)
