"""The kin of exp, log and sqrt that kernels put together from those, for float32 and float64."""

import math

import numpy as np

from accy.expressions import series
from accy.expressions.signs import copysign, isinf, rint
from accy.expressions.tracing import Value, cast, where

# The first part of log10(2) has so few digits that its product with any exponent is exact.
_LOG10_OF_2_HIGH, _LOG10_OF_2_LOW = 1233 / 4096, 4.605038981195214e-06
_SATURATION = 2000  # Beyond this magnitude, exp2 is zero or infinite in either dtype.
_FAR = 40  # Beyond this, exp(-x) is nothing beside exp(x) in either dtype.


def expm1(x: Value) -> Value:
    """Near zero, subtracting 1 would cancel the digits."""
    return where(abs(x) < 0.5, x * series.polynomial(x, series.of_expm1(x.type)), np.exp(x) - 1)


def exp2(x: Value) -> Value:
    """The whole part only moves the exponent, so powers of two are exact."""
    bounded = cast(np.minimum(np.maximum(x, -_SATURATION), _SATURATION), x.type)
    whole = rint(bounded)
    return _ldexp(np.exp((bounded - whole) * math.log(2)), cast(whole, "int32"))


def log2(x: Value) -> Value:
    twos, rest = _split_log(x)
    return Value("add", x.type, twos, rest * math.log2(math.e))


def log10(x: Value) -> Value:
    """Only the last sum's rounding matters far from 1, so powers of ten give whole numbers."""
    twos, rest = _split_log(x)
    small = twos * _LOG10_OF_2_LOW + rest * math.log10(math.e)
    return Value("add", x.type, twos * _LOG10_OF_2_HIGH, small)


def sinh(x: Value) -> Value:
    near_zero = x * series.polynomial(x * x, series.of_sinh(x.type))
    rising, falling = _halves_of_exp(abs(x))
    return where(abs(x) < 1, near_zero, copysign(rising - falling, x))


def cosh(x: Value) -> Value:
    """A device's exp may err enough to take the sum below 1, where arccosh is undefined."""
    rising, falling = _halves_of_exp(abs(x))
    total = rising + falling
    return where(total < 1, 1, total)


def hypot(x: Value, y: Value) -> Value:
    """Scaled by a power of two, the squares neither overflow nor vanish."""
    longer, shorter = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    twos = Value("exponent", "int32", longer)
    a, b = Value("fraction", x.type, longer), _ldexp(shorter, -twos)
    total = a * a + b * b
    # A root that erred upwards would make an infinity of the greatest float and a small one.
    length = where(total == a * a, longer, _ldexp(np.sqrt(total), twos))
    return where(isinf(x) | isinf(y), np.inf, length)  # As in C, an infinity outweighs a NaN.


def _ldexp(x: Value, twos: Value) -> Value:
    return Value("ldexp", x.type, x, twos)


def _split_log(x: Value) -> tuple[Value, Value]:
    """A whole number n and log(x / 2**n), where that quotient is as near to 1 as it can be."""
    fraction = Value("fraction", x.type, x)
    is_low = fraction < math.sqrt(0.5)
    twos = Value("exponent", "int32", x) - cast(is_low, "int32")
    return cast(twos, x.type), Value("log", x.type, where(is_low, fraction * 2, fraction))


def _halves_of_exp(size: Value) -> tuple[Value, Value]:
    """exp(size) / 2 and exp(-size) / 2. The first may be finite where exp(size) is not."""
    is_far = size > _FAR
    power = Value("exp", size.type, where(is_far, size * 0.5, size))
    half = power * 0.5
    return where(is_far, half * power, half), 0.5 / power
