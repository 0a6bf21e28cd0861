// NumPy's `//` and `%` for floats.

#include "arithmetic/basic.glsl"

// This is C's `fmod`: the exact remainder of a quotient that is rounded towards zero.
// The long division takes one step for a quotient under 2^56, and at most 38 for any.
float64 truncated_remainder(float64 a, float64 b) {
    if (!float_is_finite(a) || float_is_zero(b) || float_is_nan(b)) return FLOAT64_NAN;
    if (less64(magnitude_bits(a), magnitude_bits(b))) return a;
    Normalised dividend = normalise_double(a), divisor = normalise_double(b);
    uvec2 rest = dividend.digits, reciprocal = reciprocal64(divisor.digits);
    int places_left = dividend.exponent - divisor.exponent;
    do {
        int places = min(places_left, LONG_DIVISION_PLACES);
        rest = long_division_step(rest, divisor.digits, reciprocal, places).remainder;
        places_left -= places;
    } while (places_left > 0);
    return signed_double(round_to_float64(rest, divisor.exponent), sign_bit_of(a));
}
float32 truncated_remainder(float32 a, float32 b) {
    return to_float32(truncated_remainder(to_float64(a), to_float64(b)));
}

// The truncated quotient is one more than the floor if the remainder's sign is not the divisor's.
#define DEFINE_REMAINDER(Float)                                                              \
    bool is_above_floor(Float remainder, Float divisor) {                                    \
        return !float_is_zero(remainder) && sign_bit_of(remainder) != sign_bit_of(divisor);  \
    }                                                                                        \
    Float op_remainder(Float a, Float b) {                                                   \
        Float remainder = truncated_remainder(a, b);                                         \
        if (is_above_floor(remainder, b)) remainder = op_add(remainder, b);                  \
        return with_sign_bit(remainder, sign_bit_of(b));                                     \
    }
DEFINE_REMAINDER(float32)
DEFINE_REMAINDER(float64)

// The floor of a / b would be wrong where that division rounds up to a whole number. So the
// remainder is taken away first, and the quotient is then rounded to the nearest whole number.
#define DEFINE_FLOOR_DIVIDE(Float, to_float)                                                 \
    Float op_floor_divide(Float a, Float b) {                                                \
        Float remainder = float_is_zero(b) ? b : truncated_remainder(a, b);                  \
        Float quotient = op_divide(op_subtract(a, remainder), b);                            \
        if (is_above_floor(remainder, b)) quotient = op_add(quotient, to_float(-1.0));       \
        Float whole = op_floor(quotient), excess = op_subtract(quotient, whole);             \
        if (op_less(to_float(0.5), excess) != 0u) whole = op_add(whole, to_float(1.0));      \
        return with_sign_bit(whole, sign_bit_of(a) ^ sign_bit_of(b));                        \
    }
DEFINE_FLOOR_DIVIDE(float32, to_float32)
DEFINE_FLOOR_DIVIDE(float64, to_float64)
