"""The dtype that a scan or a reduction works in, and those that a GPU takes."""

import numpy as np
from numpy.typing import DTypeLike

from accy.expressions.dtypes import OPAQUE, Dtype, as_dtype, extremes, is_time, name_of
from accy.primitives.tiles import opaque, tag
from accy.statistics.folds import PROD, Fold

NUMBERS = "biufc"
LONG_DOUBLES = "gG"

_NUMBER_THEM = (
    "number them, with np.unique(segment_ids, return_inverse=True)[1], which gives a segment for "
    "each distinct id, in order"
)


def check_numeric(dtype: Dtype, argument: str = "x") -> None:
    if dtype.kind not in NUMBERS:
        raise TypeError(
            f"{argument} must hold numbers or bools, not {dtype}; {_to_numbers(dtype, argument)}"
        )


def check_numbers_or_times(dtype: Dtype, argument: str = "x") -> None:
    if not is_time(dtype):
        check_numeric(dtype, argument)


def check_real(dtype: Dtype) -> None:
    check_numeric(dtype)
    if dtype.kind == "c":
        raise TypeError(
            f"x must be real, not {dtype}; pass whichever of x.real, x.imag and abs(x) is meant"
        )


def check_held(dtype: Dtype, argument: str = "x") -> None:
    """Refuses what a GPU cannot even move."""
    if dtype.kind not in NUMBERS or dtype.char in LONG_DOUBLES:
        raise TypeError(
            f"{argument} is {dtype}, which a GPU does not hold; use device='cpu', or "
            f"{_to_numbers(dtype, argument)}"
        )


def check_integers(dtype: Dtype, argument: str) -> None:
    if dtype.kind in "iu":
        return
    whole = f"accy.to_numpy({argument}).astype(np.int64)"
    way_out = f"only if every one is a whole number, and none is NaN, pass {whole}"
    if dtype.kind == "b" and argument == "indices":
        way_out = "for a mask, pass accy.flatnonzero(indices)"
    elif dtype.kind == "f" and argument == "segment_ids":
        way_out += (
            ". To leave out the rows of NaN too, pass np.nan_to_num(accy.to_numpy(segment_ids), "
            f"nan=-1).astype(np.int64) with mode='drop'. If any is a fraction, {_NUMBER_THEM}"
        )
    elif dtype.kind not in NUMBERS and argument == "segment_ids":
        way_out = _NUMBER_THEM
    raise TypeError(f"{argument} must be integers, not {dtype}; {way_out}")


def _to_numbers(dtype: Dtype, argument: str) -> str:
    array = f"np.asarray({argument})"
    if dtype.kind in "mM":  # NaT is the least int64, and no float holds every nanosecond.
        unit = dtype.name.partition("[")[2].rstrip("]") or "s"
        since = f"({array} - np.datetime64(0, {unit!r}))" if dtype.kind == "M" else array
        return (
            f"if it has a NaT, pass {since} / np.timedelta64(1, {unit!r}), in which that is NaN. "
            f"Only if it has none, count its units exactly, with {array}.astype(np.int64). Any "
            "other times in the call need the same unit"
        )
    if dtype.names:
        return f"pass one field, such as {argument}[{dtype.names[0]!r}]"
    if dtype.kind in NUMBERS:
        target = "complex128" if dtype.kind == "c" else "float64"
        return f"round it, with {array}.astype(np.{target})"
    if dtype.kind == "O" and argument in ("mask", "condition"):  # As a float, None would be true.
        return f"for bools, pass {array} == True, which counts None and NaN as false"
    return (
        f"convert integers with {array}.astype(np.int64), as a float would round large ones, and "
        f"other numbers with {array}.astype(np.float64), which makes a None NaN"
    )


def moved_as(dtype: Dtype, on_cpu: bool) -> tuple[str, str]:
    """For elements that are only moved: their type in a primitive, and in its tuning key."""
    if on_cpu and (dtype.kind not in NUMBERS or dtype.char in LONG_DOUBLES):
        return OPAQUE, OPAQUE
    check_held(dtype)
    return name_of(dtype), tag(opaque(name_of(dtype)))


def result_dtype(fold: Fold, x: Dtype, requested: DTypeLike | None, out: Dtype | None) -> Dtype:
    """NumPy's: the dtype that is requested, else one that holds both x and out, else its own."""
    if is_time(x) and (fold.selects or (x.kind == "m" and fold is not PROD)):
        for argument, given in (("dtype", requested), ("out", out)):
            if given is not None and as_dtype(given) != x:
                raise TypeError(f"x is {x}, and {argument} is {given}; convert x with astype")
        return x
    check_numeric(x)
    if out is not None:
        check_numeric(out, "out")
    if requested is not None:
        result = as_dtype(requested).newbyteorder("=")
        if result.kind not in NUMBERS:
            raise TypeError(f"dtype must be a type of number, not {result}")
        if fold.averages and result.kind not in "fc":
            raise TypeError(f"a mean is a float, and dtype is {result}; leave dtype out")
    elif fold.averages and x.kind in "biu":
        result = np.dtype(np.float64)
    elif out is not None and fold.selects and {x.kind, out.kind} == {"i", "u"}:
        both = np.result_type(x, out)
        result = x if both.kind == "f" else both  # float64 would round 64-bit integers.
    elif out is not None:
        result = np.result_type(x, out)
    else:
        result = fold.dtype(x)
    if result.kind == "c" and fold.selects:
        raise TypeError("complex numbers have no order; pass x.real, and a real dtype")
    for source, target, argument in ((x, result, "dtype"), (result, out, "out")):
        if source.kind == "c" and target is not None and target.kind != "c":
            raise TypeError(
                f"{argument} is {target}, which would drop imaginary parts; make it complex, or "
                "pass x.real"
            )
    return result


def spoils_identity(fold: Fold, result: Dtype, out: Dtype | None) -> bool:
    """Whether a cast to `out` would make the identity wrap, or turn an infinity into an integer."""
    if out is None or not fold.selects or out.kind not in "biu":
        return False
    least, most = extremes(out)
    return not least <= fold.identity(result) <= most
