// exp, log and the functions that are built on them, with NumPy's special values.
//
// GLSL has no templates, so each function is a macro that is expanded for both float types.

#include "arithmetic/basic.glsl"
#include "arithmetic/series.glsl"

// This is false for a NaN.
bool magnitude_is_below(float32 a, float32 bound) {
    return magnitude_bits(a) < floatBitsToUint(bound);
}

// Beyond this magnitude exp is zero or infinite, in either type.
#define EXP_SATURATION 750.0
// Below this magnitude log1p(a) and tanh(a) round to `a`, in either type.
#define NEGLIGIBLE_SQUARE 1e-17

// This is the whole number nearest to argument / ln 2.
int twos_in_exp(float32 argument) {
    float32 bounded = magnitude_is_below(argument, EXP_SATURATION) ? argument : 0.0;
    return int(roundEven(op_multiply(bounded, 1.44269504)));
}

// exp(a) = 2^twos x exp(a - twos x ln 2), and that last argument is near zero.
#define DEFINE_EXP(Float, to_float)                                                          \
    Float finish_exp(float32 argument, Float reduced, int twos) {                            \
        Float result = op_ldexp(op_add(to_float(1.0), expm1_near_zero(reduced)), twos);      \
        float32 limit = sign_bit_of(argument) != 0u ? 0.0 : FLOAT32_INFINITY;                \
        if (magnitude_is_below(argument, EXP_SATURATION)) return result;                     \
        return to_float(float_is_nan(argument) ? FLOAT32_NAN : limit);                       \
    }                                                                                        \
    Float op_exp(Float a) {                                                                  \
        float32 argument = to_float32(a);                                                    \
        int twos = twos_in_exp(argument);                                                    \
        return finish_exp(argument, cancel_ln2_multiple(a, twos), twos);                     \
    }
DEFINE_EXP(float32, to_float32)
DEFINE_EXP(float64, to_float64)

// tanh(a) = e / (e + 2), where e = exp(2a) - 1. Near zero, e comes straight from its series, since
// subtracting 1 would cancel its digits. Beyond 20, the result rounds to 1.
#define DEFINE_TANH(Float, to_float)                                                         \
    Float op_tanh(Float a) {                                                                 \
        Float doubled = op_absolute(op_add(a, a));                                           \
        float32 argument = to_float32(doubled);                                              \
        int twos = twos_in_exp(argument);                                                    \
        Float e = expm1_near_zero(cancel_ln2_multiple(doubled, twos));                       \
        if (twos != 0) e = op_add(op_ldexp(op_add(to_float(1.0), e), twos), to_float(-1.0)); \
        Float result = op_divide(e, op_add(e, to_float(2.0)));                               \
        if (!magnitude_is_below(argument, 40.0)) result = to_float(1.0);                     \
        if (float_is_nan(a) || magnitude_is_below(argument, NEGLIGIBLE_SQUARE)) return a;    \
        return with_sign_bit(result, sign_bit_of(a));                                        \
    }
DEFINE_TANH(float32, to_float32)
DEFINE_TANH(float64, to_float64)

// A positive number is 2^twos x (1 + f), where 1 + f is between sqrt(1/2) and sqrt(2).
// `reduce_for_log` gives f, and then the logarithm is twos x ln 2 + log(1 + f).
#define DEFINE_LOG(Float, to_float)                                                          \
    Float reduce_for_log(Float a, out int twos) {                                            \
        twos = op_exponent(a) - int(to_float32(op_fraction(a)) < 0.70710678);                \
        return op_add(op_ldexp(a, -twos), to_float(-1.0));                                   \
    }                                                                                        \
    Float finish_log(Float a, Float f, int twos) {                                           \
        Float result = add_ln2_multiple(log1p_near_zero(f), twos);                           \
        if (float_is_zero(a)) return op_negative(to_float(FLOAT32_INFINITY));                \
        if (sign_bit_of(a) != 0u) return to_float(FLOAT32_NAN);                              \
        return float_is_finite(a) ? result : a;                                              \
    }                                                                                        \
    Float op_log(Float a) {                                                                  \
        int twos;                                                                            \
        Float f = reduce_for_log(a, twos);                                                   \
        return finish_log(a, f, twos);                                                       \
    }
DEFINE_LOG(float32, to_float32)
DEFINE_LOG(float64, to_float64)

// Near zero, `a` itself serves as f, because 1 + a has lost some of its digits.
#define DEFINE_LOG1P(Float, to_float)                                                        \
    Float op_log1p(Float a) {                                                                \
        int twos;                                                                            \
        Float sum = op_add(to_float(1.0), a), f = reduce_for_log(sum, twos);                 \
        Float result = finish_log(sum, twos == 0 ? a : f, twos);                             \
        return magnitude_is_below(to_float32(a), NEGLIGIBLE_SQUARE) ? a : result;            \
    }
DEFINE_LOG1P(float32, to_float32)
DEFINE_LOG1P(float64, to_float64)

// Equal operands are tested for, because subtracting equal infinities would give NaN.
#define DEFINE_LOGADDEXP(Float, to_float)                                                    \
    Float op_logaddexp(Float a, Float b) {                                                   \
        Float gap = op_equal(a, b) != 0u ? to_float(0.0) : op_subtract(a, b);                \
        return op_add(op_maximum(a, b), op_log1p(op_exp(with_sign_bit(gap, SIGN_BIT))));     \
    }
DEFINE_LOGADDEXP(float32, to_float32)
DEFINE_LOGADDEXP(float64, to_float64)

// These give exp(exponent x log(base)). Rounding that product to float32 would spoil a large
// power, so the float32 form keeps it as an exact head and a small tail.
float32 power_of_positive(float32 base, float32 exponent) {
    int twos;
    float32 f = reduce_for_log(base, twos), logarithm = finish_log(base, f, twos);
    float32 log_high = upper_digits(logarithm), exponent_high = upper_digits(exponent);
    precise float32 log_low = float32(twos) * FLOAT32_LN2_HIGH - log_high + f - log1p_shortfall(f)
                              + float32(twos) * FLOAT32_LN2_LOW;
    precise float32 head = exponent_high * log_high;
    precise float32 tail = (exponent - exponent_high) * log_high + exponent * log_low;
    float32 argument = op_multiply(exponent, logarithm);
    int result_twos = twos_in_exp(argument);
    return finish_exp(argument, op_add(cancel_ln2_multiple(head, result_twos), tail), result_twos);
}
float64 power_of_positive(float64 base, float64 exponent) {
    return op_exp(op_multiply(exponent, op_log(base)));
}

// As in C, 1 to any power and any number to the power 0 are 1, even if the other operand is NaN.
// A negative base needs a whole exponent, unless it is infinite.
#define DEFINE_POWER(Float, to_float)                                                        \
    Float op_power(Float base, Float exponent) {                                             \
        Float one = to_float(1.0), result = power_of_positive(op_absolute(base), exponent);  \
        if (op_equal(op_absolute(base), one) != 0u || float_is_zero(exponent)) result = one; \
        if (sign_bit_of(base) == 0u) return result;                                          \
        if (op_equal(op_floor(exponent), exponent) == 0u) {                                  \
            return float_is_ordinary(base) ? to_float(FLOAT32_NAN) : result;                 \
        }                                                                                    \
        return with_sign_bit(result, whole_part(exponent).x << 31);                          \
    }
DEFINE_POWER(float32, to_float32)
DEFINE_POWER(float64, to_float64)
