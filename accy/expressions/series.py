"""Taylor's series, each with enough terms for a float32 or a float64 over the range it names."""

from collections.abc import Sequence
from math import factorial

from accy.expressions.tracing import Value, constant

# The counts of terms. The first that is left out is below about half a unit in the last place.
_OF_SINE = {"float32": 6, "float64": 10}
_OF_EXPM1 = {"float32": 8, "float64": 14}
_OF_ARCTAN = {"float32": 4, "float64": 9}


def polynomial(x: Value, coefficients: Sequence[Value]) -> Value:
    """By Horner's rule. The constant term comes first."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = coefficient + x * total
    return total


def of_sinh(dtype: str) -> list[Value]:
    """sinh(x) / x in powers of x * x, up to 1. In powers of -x * x, it is sin(x) / x."""
    return [constant(1 / factorial(2 * k + 1), dtype) for k in range(_OF_SINE[dtype])]


def of_cosh(dtype: str) -> list[Value]:
    """cosh(x) in powers of x * x, up to 1. In powers of -x * x, it is cos(x)."""
    return [constant(1 / factorial(2 * k), dtype) for k in range(_OF_SINE[dtype])]


def of_expm1(dtype: str) -> list[Value]:
    """expm1(x) / x in powers of x, up to a magnitude of 1/2."""
    return [constant(1 / factorial(k + 1), dtype) for k in range(_OF_EXPM1[dtype])]


def of_arctan(dtype: str) -> list[Value]:
    """arctan(x) / x in powers of x * x, up to 1/64."""
    return [constant((-1) ** k / (2 * k + 1), dtype) for k in range(_OF_ARCTAN[dtype])]
