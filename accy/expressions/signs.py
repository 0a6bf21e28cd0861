"""The exact ufuncs that kernels put together from other steps: signs, rounding and extremes."""

import numpy as np

from accy.expressions.tracing import Value, cast, constant, where


def words_of(x: Value) -> list[Value]:
    """The bits of a float32 or a float64, the low word first."""
    if x.type == "float32":
        return [Value("word", "uint32", x, detail=0)]
    bits = Value("bits", "uint64", x)  # On CUDA, `word` takes only a float32.
    return [cast(bits, "uint32"), cast(bits >> 32, "uint32")]


def signbit(x: Value) -> Value:
    return cast(words_of(x)[-1] >> 31, "bool")


def copysign(x: Value, sign: Value) -> Value:
    return where(signbit(sign), -abs(x), abs(x))


def sign(x: Value) -> Value:
    """NumPy gives 0.0 for either zero, and a NaN for a NaN."""
    if x.dtype.kind == "u":
        return cast(x != 0, x.type)
    return where(x > 0, 1, where(x < 0, -1, abs(x)))


def isinf(x: Value) -> Value:
    return Value("equal", "bool", abs(x), constant(np.inf, x.type))


def ceil(x: Value) -> Value:
    return Value("negative", x.type, np.floor(-x))


def trunc(x: Value) -> Value:
    return copysign(np.floor(abs(x)), x)


def rint(x: Value) -> Value:
    """Floats from `whole` up have no fraction, so adding it rounds one away, with ties to even."""
    size, whole = abs(x), 2.0 ** np.finfo(x.dtype).nmant
    return where(size < whole, copysign(size + whole - whole, x), x)


def fmin(x: Value, y: Value) -> Value:
    return where(np.isnan(y), x, where(np.isnan(x), y, np.minimum(x, y)))


def fmax(x: Value, y: Value) -> Value:
    return where(np.isnan(y), x, where(np.isnan(x), y, np.maximum(x, y)))
