"""Complex numbers as two real parts, along a last axis named `parts`. No kernel knows of them."""

from typing import Any

from accy.arguments.dtypes import Dtype, part_of
from accy.expressions.access import NamedArray, index, number, number_scalars
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import Value, cast, constant, where

PARTS = ("parts",)
SIZES = {"parts": 2}


def array_of(name: str, dtype: Dtype, axes: tuple[str, ...], by_parts: bool) -> NamedArray:
    if by_parts and dtype.kind == "c":
        return NamedArray(name, name_of(part_of(dtype)), axes + PARTS)
    return NamedArray(name, name_of(dtype), axes)


def is_complex(array: NamedArray) -> bool:
    return array.axes[-1:] == PARTS


def as_part(real: Value) -> Value:
    """The element's own part of a real number."""
    return where(index("parts") == 0, real, constant(0, real.type))


def own_part(array: NamedArray, **at: Value) -> Value:
    return array.read(**at) if is_complex(array) else as_part(array.read(**at))


def pair(array: NamedArray, **at: Value) -> list[Value]:
    """Both parts of an element, which may be real."""
    if is_complex(array):
        return [array.read(parts=k, **at) for k in range(2)]
    return [array.read(**at), constant(0, array.dtype)]


def number_pair(name: str, dtype: Dtype) -> list[Value]:
    return [number(each, name_of(part_of(dtype))) for each in (name, f"{name}_imaginary")]


def number_part(name: str, dtype: Dtype) -> Value:
    """A run-time number, or the element's own part of it."""
    real = number(name, name_of(part_of(dtype)))
    if dtype.kind != "c":
        return real
    return where(index("parts") == 0, real, number(f"{name}_imaginary", real.type))


def scalars_of(name: str, value: Any) -> dict[str, Any]:
    """What passes a NumPy scalar to `number_part`."""
    dtype = name_of(part_of(value.dtype))
    scalars = number_scalars(name, value.real, dtype)
    if value.dtype.kind == "c":
        scalars |= number_scalars(f"{name}_imaginary", value.imag, dtype)
    return scalars


def write(array: NamedArray, value: Value, by_parts: bool, **at: Value) -> list[Value]:
    """Unless the space has the axis `parts`, a real value fills both of a complex result's."""
    if by_parts or not is_complex(array):
        return [array.write(value, **at)]
    return [array.write(part, parts=k, **at) for k, part in enumerate([value, constant(0, "bool")])]


def product(
    a: NamedArray,
    a_at: dict[str, Value],
    b: NamedArray,
    b_at: dict[str, Value],
    dtype: str,
    conjugate_b: bool = False,
) -> Any:
    """In a real dtype. If either factor is complex, it is the element's own part."""
    x, y = cast(a.read(**a_at), dtype), cast(b.read(**b_at), dtype)
    if not is_complex(b):
        return x * y
    is_real = index("parts") == 0
    if not is_complex(a):
        return x * (where(is_real, y, -y) if conjugate_b else y)
    other = cast(a.read(parts=1 - index("parts"), **a_at), dtype)
    real, imaginary = (cast(b.read(parts=k, **b_at), dtype) for k in range(2))
    return x * real + where(is_real, -other, other) * (-imaginary if conjugate_b else imaginary)
