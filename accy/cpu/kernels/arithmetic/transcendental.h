// NumPy's float functions beyond basic arithmetic. The C library's take one element at a time, so
// exp, log and their kin are written here with no branches, for the compiler to vectorise.

#include "arithmetic/basic.h"
#include "cpp/remainders.h"

template <class Float>
struct Format;
template <>
struct Format<float32> {
    using Bits = int32;
    static constexpr int DIGITS = 23, BIAS = 127, EXP_TERMS = 7, LOG_TERMS = 5;
};
template <>
struct Format<float64> {
    using Bits = int64;
    static constexpr int DIGITS = 52, BIAS = 1023, EXP_TERMS = 13, LOG_TERMS = 11;
};

// The first part of log(2) has so few digits that its product with any exponent is exact.
constexpr float64 LOG_2_HIGH = 0.693359375, LOG_2_LOW = -2.1219444005469058277e-4;

// Adding this rounds a small number to a whole one, and leaves that in the low bits.
template <class Float>
constexpr Float ROUNDER = Float(3) * (1ull << (Format<Float>::DIGITS - 1));

template <class Float>
inline Float rounded(Float a) {
    return a + ROUNDER<Float> - ROUNDER<Float>;
}

template <class Float>
inline Float two_to_the(Float whole) {
    using F = Format<Float>;
    auto field = as_unsigned(with_bits<typename F::Bits>(whole + (ROUNDER<Float> + F::BIAS)));
    return with_bits<Float>(field << F::DIGITS);
}

// exp(a) - 1 by Taylor's series, for a magnitude up to log(2) / 2.
template <class Float, int TERM = 1>
inline Float small_expm1(Float a, Float reciprocal_factorial = 1) {
    if constexpr (TERM == Format<Float>::EXP_TERMS) {
        return a * reciprocal_factorial;
    } else {
        Float later = small_expm1<Float, TERM + 1>(a, reciprocal_factorial / (TERM + 1));
        return a * (reciprocal_factorial + later);
    }
}

// 1 + square / 3 + square^2 / 5 + ..., which is atanh(s) / s.
template <class Float, int TERM = 0>
inline Float atanh_series(Float square) {
    if constexpr (TERM == Format<Float>::LOG_TERMS) return 0;
    else return Float(1) / (2 * TERM + 1) + square * atanh_series<Float, TERM + 1>(square);
}

template <class Float>
inline Float op_exp(Float a) {
    constexpr Float FAR = Format<Float>::BIAS;  // Beyond this, the result is 0 or infinite.
    a = op_where(fabs(a) > FAR, copysign(FAR, a), a);
    Float power = rounded(a * Float(1.4426950408889634)), half = rounded(power * Float(0.5));
    Float rest = a - power * Float(LOG_2_HIGH) - power * Float(LOG_2_LOW);
    // The power may not fit in one float, so it is applied as two factors.
    return (1 + small_expm1(rest)) * two_to_the(half) * two_to_the(power - half);
}

template <class Float>
inline Float op_log(Float a) {
    using F = Format<Float>;
    using Bits = typename F::Bits;
    // A subnormal has no exponent of its own until it is scaled.
    const bool is_tiny = a < Float(0x1p-100);
    Bits bits = with_bits<Bits>(fabs(a * op_where<Float>(is_tiny, 0x1p64, 1)));
    Bits power = (bits - with_bits<Bits>(Float(0.7071067811865476))) >> F::DIGITS;
    Float near_one = with_bits<Float>(as_unsigned(bits) - (as_unsigned(power) << F::DIGITS));
    Float exponent = with_bits<Float>(with_bits<Bits>(ROUNDER<Float>) + power) - ROUNDER<Float>;
    exponent -= op_where<Float>(is_tiny, 64, 0);
    Float s = (near_one - 1) / (near_one + 1), small = 2 * s * atanh_series(s * s);
    Float result = exponent * Float(LOG_2_HIGH) + (exponent * Float(LOG_2_LOW) + small);
    const Float infinity = FLOAT32_INFINITY, nan = __builtin_nanf("");
    const Float special = op_where(a == 0, -infinity, op_where(a > 0, a, nan));
    return op_where((a > 0) & (a < infinity), result, special);
}

// The second term makes up for what 1 + a has rounded away.
template <class Float>
inline Float op_log1p(Float a) {
    Float sum = 1 + a, result = op_log(sum);
    return op_where(sum == 1, a, op_where(op_isfinite(result), result + (a - (sum - 1)) / sum, result));
}

template <class Float>
inline Float op_tanh(Float a) {
    Float twice = -2 * fabs(a), series = small_expm1(twice), whole = op_exp(twice) - 1;
    Float expm1 = twice > Float(-0.34) ? series : whole;
    return copysign(expm1 / (expm1 + 2), a);
}

template <class Float>
inline Float op_logaddexp(Float a, Float b) {
    Float gap = a == b ? 0 : fabs(a - b);  // Subtracting equal infinities would give NaN.
    return op_maximum(a, b) + op_log1p(op_exp(-gap));
}

template <class Float>
inline Float op_sqrt(Float a) {
    return sqrt(a);
}

// These are overloads, because the templates with the same names are for integers.
inline float32 op_power(float32 a, float32 b) { return pow(a, b); }
inline float64 op_power(float64 a, float64 b) { return pow(a, b); }
inline float32 op_remainder(float32 a, float32 b) { return floored_remainder(a, b); }
inline float64 op_remainder(float64 a, float64 b) { return floored_remainder(a, b); }
inline float32 op_floor_divide(float32 a, float32 b) { return floored_quotient(a, b); }
inline float64 op_floor_divide(float64 a, float64 b) { return floored_quotient(a, b); }

#include "cpp/powers.h"
