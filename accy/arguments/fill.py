"""Checks single numbers, such as what an empty segment gives."""

import math
from datetime import date, timedelta

import numpy as np

from accy.arguments.dtypes import NUMBERS, spoils_identity
from accy.arguments.placement import on_host
from accy.expressions.dtypes import NAT, Dtype, is_time
from accy.statistics.folds import Fold


def accept_number(number: object, dtype: Dtype, argument: str) -> np.generic:
    """A NumPy scalar of the dtype, or a time's ticks. Only a float may change, by rounding."""
    if is_time(dtype):
        return _ticks_of(number, dtype, argument)
    number = on_host(number, argument)
    huge = type(number) is int and not -(2**63) <= number < 2**64  # NumPy would make it an object.
    given = np.asarray(number, np.longdouble if huge else None)
    if given.ndim or given.dtype.kind not in NUMBERS:
        raise TypeError(f"{argument} must be one number, not {number!r}")
    with np.errstate(all="ignore"):
        cast: np.generic = (given if dtype.kind == "c" else given.real).astype(dtype).flat[0]
    exact = number if huge else given.item()  # A long double may be only a double.
    rounds = dtype.kind == "c" or (dtype.kind == "f" and given.dtype.kind != "c")
    if not (np.isfinite(cast) == np.isfinite(given) if rounds else cast.item() == exact):
        raise ValueError(
            f"{argument} is {number!r}, which {dtype} cannot hold; use a dtype that can"
        )
    return cast


def default_fill(dtype: Dtype) -> object:
    """What stands for no value: NaN, NaT, or else zero."""
    if is_time(dtype):
        return np.int64(NAT).view(dtype)
    return math.nan if dtype.kind in "fc" else np.zeros((), dtype)[()]


def as_time(value: object) -> object:
    """NumPy's scalar for a date or a duration of Python's or of pandas', and any other as it is."""
    if isinstance(value, date | timedelta) and hasattr(value, "to_numpy"):  # It has nanoseconds.
        return value.to_numpy()
    if isinstance(value, date):
        return np.datetime64(value)
    return np.timedelta64(value) if isinstance(value, timedelta) else value


def _ticks_of(time: object, dtype: Dtype, argument: str) -> np.int64:
    given = np.asarray(as_time(time))
    if isinstance(time, date) and time != time:  # pandas has one NaT for dates and durations.
        return np.int64(NAT)
    if given.ndim or given.dtype.kind != dtype.kind:
        raise TypeError(
            f"{argument} must be one numpy.{dtype.type.__name__}, as x holds those, not {time!r}"
        )
    cast = given.astype(dtype)
    is_convertible = np.can_cast(given.dtype, dtype, "same_kind")  # A month is no number of days.
    if not (np.isnat(given) or (is_convertible and cast.astype(given.dtype) == given)):
        raise ValueError(f"{argument} is {time!r}, which {dtype} cannot hold; use a unit that can")
    return np.int64(cast.view(np.int64))


def fill_for_out(fill: object, fold: Fold, result: Dtype, out: Dtype) -> object:
    """The fill, once it is known to survive the cast from `result` to `out`."""
    if is_time(out):
        return fill
    if fill is not None:
        fill = on_host(fill, "fill")
        accept_number(fill, out, "fill")
        wanted = np.asarray(fill).item()
    elif fold.averages and out.kind in "biu":  # It has no NaN.
        wanted = fill = 0
    elif spoils_identity(fold, result, out):
        wanted = fill = fold.identity(out)
    else:
        return None
    with np.errstate(over="ignore"):
        if out.kind in "biu" and np.array(wanted.real).astype(result).item() != wanted:
            raise ValueError(
                f"an empty segment would give {fill} in out, but {result}, which the work is done "
                f"in, cannot hold that; pass a fill= that both hold, or make out {result}"
            )
    return fill
