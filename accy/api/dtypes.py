"""The dtype that a scan or a reduction works in, and how its input gets there."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from accy.host.accumulation import identity
from accy.ops.convert import Converted
from accy.ops.problem import Problem

Dtype = np.dtype[Any]

NUMBERS = "biufc"
LONG_DOUBLES = "gG"


def check_numeric(dtype: Dtype, argument: str = "x") -> None:
    if dtype.kind not in NUMBERS:
        raise TypeError(
            f"{argument} must hold numbers or bools, not {dtype}; convert it with "
            f"{argument}.astype(np.float32) or the like"
        )


def check_held(dtype: Dtype) -> None:
    """Refuses what a GPU cannot even move."""
    if dtype.kind not in NUMBERS or dtype.char in LONG_DOUBLES:
        raise TypeError(
            f"x is {dtype}, which a GPU does not hold; convert or view it as another dtype, or use "
            "device='cpu'"
        )


@functools.lru_cache(64)
def name_of(dtype: Dtype) -> str:
    return dtype.name  # NumPy works this out in Python, at a cost that a small call notices.


def part_of(dtype: Dtype) -> str:
    """Kernels take a complex number as two floats."""
    return name_of(np.finfo(dtype).dtype if dtype.kind == "c" else dtype)


def result_dtype(operator: str, x: Dtype, requested: DTypeLike | None, out: Dtype | None) -> Dtype:
    """NumPy's: the dtype that is requested, else one that holds both x and out, else its own."""
    check_numeric(x)
    if out is not None:
        check_numeric(out, "out")
    if requested is not None:
        result = np.dtype(requested).newbyteorder("=")
        if result.kind not in NUMBERS:
            raise TypeError(f"dtype must be a type of number, not {result}")
        if operator == "mean" and result.kind not in "fc":
            raise TypeError(f"a mean is a float, and dtype is {result}; leave dtype out")
    elif operator == "mean" and x.kind in "biu":
        result = np.dtype(np.float64)
    elif out is not None and operator in ("min", "max") and {x.kind, out.kind} == {"i", "u"}:
        both = np.result_type(x, out)
        result = x if both.kind == "f" else both  # float64 would round 64-bit integers.
    elif out is not None:
        result = np.result_type(x, out)
    elif operator in ("sum", "prod") and x.kind in "biu":
        result = np.dtype(np.uint64 if x.kind == "u" else np.int64)
    else:
        result = x
    if result.kind == "c" and operator in ("min", "max"):
        raise TypeError("complex numbers have no order; pass x.real or abs(x), and a real dtype")
    for source, target, argument in ((x, result, "dtype"), (result, out, "out")):
        if source.kind == "c" and target is not None and target.kind != "c":
            raise TypeError(
                f"{argument} is {target}, which would drop imaginary parts; make it complex, or "
                "pass x.real"
            )
    return result


def spoils_identity(operator: str, result: Dtype, out: Dtype | None) -> bool:
    """Whether a cast to `out` would make the identity wrap, or turn an infinity into an integer."""
    if out is None or operator not in ("min", "max") or out.kind not in "biu":
        return False
    return not identity("max", out) <= identity(operator, result) <= identity("min", out)


def problem_in(
    operator: str, x: Dtype, result: Dtype, make: Callable[[str, str, int], Problem]
) -> Problem:
    """`make` takes the dtypes that the kernels read and write, and the parts of an element."""
    source, target, parts, casts_first = _route(operator, x, result)
    if casts_first:
        return Converted(make(target, target, parts), "input", source, parts == 2)
    return make(source, target, parts)


@functools.lru_cache(256)
def _route(operator: str, x: Dtype, result: Dtype) -> tuple[str, str, int, bool]:
    if x.char in LONG_DOUBLES or result.char in LONG_DOUBLES:
        raise TypeError("a GPU holds no long doubles; convert to float64, or use device='cpu'")
    if result.kind == "c" and operator == "prod":
        raise TypeError("a GPU does not multiply complex numbers; use device='cpu'")
    # Kernels cast straight to their accumulator. That is the same as casting to the result first,
    # unless the result is narrower in a way that wrapping at the end does not make up for.
    narrows = operator in ("min", "max") or result.char in "?e"
    casts_first = x.kind != "c" if result.kind == "c" else narrows and not np.can_cast(x, result)
    return part_of(x), part_of(result), 2 if result.kind == "c" else 1, casts_first
