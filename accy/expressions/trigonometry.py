"""Trigonometric functions as kernels compute them, for float32 and float64, with no branches."""

import functools
import math

import numpy as np

from accy.expressions import series
from accy.expressions.signs import copysign, signbit, words_of
from accy.expressions.tracing import Value, cast, constant, where

# A float32 may come within 2**-30 quarter turns of a whole number of them, and a float64 within
# 2**-62. So many words of 2 / pi leave all the digits of such a distance right.
_WINDOW_WORDS = {"float32": 3, "float64": 6}
# Quarter turns are counted in a word's two highest bits, so whole turns wrap away. GCC would not
# vectorise a choice between float64s by the lowest bit.
_QUARTER = 2**30


def sin(x: Value) -> Value:
    return _sine(*_reduced(x))


def cos(x: Value) -> Value:
    quarters, rest = _reduced(x)
    return _sine(quarters + _QUARTER, rest)


def tan(x: Value) -> Value:
    quarters, rest = _reduced(x)
    sine = rest * series.polynomial(-(rest * rest), series.of_sinh(x.type))
    cosine = series.polynomial(-(rest * rest), series.of_cosh(x.type))
    is_odd = cast(quarters & _QUARTER, "bool")
    return Value("divide", x.type, where(is_odd, -cosine, sine), where(is_odd, sine, cosine))


def arcsin(x: Value) -> Value:
    return arctan2(x, other_leg(x))


def arccos(x: Value) -> Value:
    return arctan2(other_leg(x), x)


def arctan(x: Value) -> Value:
    return arctan2(x, constant(1, x.type))


def arctan2(y: Value, x: Value) -> Value:
    """The angle is found in the first eighth of the circle, and then reflected."""
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    slope = where(is_steep, run, rise) / where(is_steep, rise, run)
    # Two zeros count as level, and two infinities as a diagonal.
    angle = _arctan_up_to_one(where(rise == run, where(rise == 0, rise, 1), slope))
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return copysign(where(signbit(x), math.pi - angle, angle), y)


def other_leg(x: Value) -> Value:
    """sqrt(1 - x * x), without rounding the square, whose last digits are all that count near 1."""
    return Value("sqrt", x.type, (1 - x) * (1 + x))


def _arctan_up_to_one(slope: Value) -> Value:
    """That of the nearest multiple of 1/4, plus the small angle between the two slopes."""
    near = angle = constant(0, slope.type)
    for quarter in (0.25, 0.5, 0.75, 1):
        is_past = slope > quarter - 0.125
        near, angle = where(is_past, quarter, near), where(is_past, math.atan(quarter), angle)
    between = (slope - near) / (1 + slope * near)
    small = between * series.polynomial(between * between, series.of_arctan(slope.type))
    return Value("add", slope.type, angle, small)


def _sine(quarters: Value, rest: Value) -> Value:
    """Of so many quarter turns and the rest. Choosing the terms costs less than a second series."""
    is_odd = cast(quarters & _QUARTER, "bool")
    pairs = zip(series.of_cosh(rest.type), series.of_sinh(rest.type), strict=True)
    total = series.polynomial(-(rest * rest), [where(is_odd, *pair) for pair in pairs])
    value = where(is_odd, total, rest * total)
    return where(quarters & 2 * _QUARTER, -value, value)


def _reduced(x: Value) -> tuple[Value, Value]:
    """The quarter turns in an angle, and the rest of it, whose magnitude is below 1."""
    *lower, top = _quarter_turns(x)
    # Half a quarter or more rounds up, and leaves a negative rest.
    quarters = top + _QUARTER // 2 & 3 * _QUARTER
    flip = cast(cast(top << 2, "int32") >> 31, "uint32")
    # The lowest words lack what the digits of 2 / pi beyond the window would add.
    words = [*(word ^ flip for word in lower[len(words_of(x)) :]), (top ^ flip) & _QUARTER - 1]
    size = cast(words[0], x.type)
    for word in words[1:]:
        size = cast(word, x.type) + size * 2.0**-32
    size = size * (math.pi / 2 / _QUARTER)
    is_negative, is_small = signbit(x), abs(x) < 1
    # GCC would not vectorise one choice by the exclusive or of these two.
    rest = where(top & _QUARTER // 2, -size, size)
    rest = where(is_negative, -rest, rest)
    return (
        where(is_small, 0, where(is_negative, -quarters, quarters)),
        where(is_small, x, where(np.isfinite(x), rest, np.nan)),
    )


def _quarter_turns(x: Value) -> list[Value]:
    """abs(x) * 2 / pi modulo 4, in fixed point with the low word first, if abs(x) is at least 1.

    This is Payne and Hanek's reduction. The digits of 2 / pi that would add only whole turns are
    skipped, so the significand is multiplied by a short window of them, which the exponent picks.
    """
    *lower, top = words_of(x)
    limits = np.finfo(x.dtype)
    leading = 1 << limits.nmant % 32
    digits = [*lower, top & leading - 1 | leading]
    # This is how far the exponent is below the greatest.
    places = (2 * limits.maxexp - 2 - (top >> limits.nmant % 32)) & limits.maxexp - 1
    window = [cast(word, "uint64") for word in _window(x.type, places)]
    product: list[Value] = []
    for first, digit in enumerate(digits):
        earlier, product, carry = product[first:], product[:first], None
        for k, word in enumerate(window[: len(window) - first]):
            total = cast(digit, "uint64") * word
            total = total + earlier[k] if earlier else total
            total = total if carry is None else total + carry
            product.append(cast(total, "uint32"))
            carry = total >> 32
    return product


def _window(dtype: str, places: Value) -> list[Value]:
    """The digits of 2 / pi for the greatest exponent, shifted right by so many places.

    An expression has no tables, so whole words are moved by choices, one round for each bit.
    """
    limits, count = np.finfo(dtype), _WINDOW_WORDS[dtype]
    digits = _two_over_pi(limits.maxexp - 1 - limits.nmant + 32 * count - 2)
    stride = limits.maxexp // 32
    words = [constant(digits >> 32 * k & 2**32 - 1, "uint32") for k in range(count + stride)]
    while stride := stride // 2:
        moves = cast(places & 32 * stride, "bool")
        words = [where(moves, words[k + stride], words[k]) for k in range(count + stride)]
    bits = places & 31
    return [words[k] >> bits | words[k + 1] << 1 << 31 - bits for k in range(count)]


@functools.cache
def _two_over_pi(places: int) -> int:
    """With so many binary places, from Machin's pi / 4 = 4 arctan(1/5) - arctan(1/239)."""
    one = 1 << places + 64

    def arctan_of_inverse(n: int) -> int:
        return sum((-1) ** k * (one // (2 * k + 1) // n ** (2 * k + 1)) for k in range(places // 3))

    return (one << places) // (8 * arctan_of_inverse(5) - 2 * arctan_of_inverse(239))
