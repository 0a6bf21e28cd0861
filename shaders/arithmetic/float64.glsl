// NumPy's float64 arithmetic, correctly rounded. With NATIVE_float64, the device adds and
// multiplies. The rest is always in software, as Vulkan promises a double's quotient only a float's
// precision.

#include "arithmetic/types.glsl"
#include "arithmetic/integers.glsl"
#include "arithmetic/rounding.glsl"

#define FLOAT64_INFINITY_BITS uvec2(0u, 0x7ff00000u)
#define FLOAT64_INFINITY Double(FLOAT64_INFINITY_BITS)
#define FLOAT64_NAN Double(uvec2(0u, 0x7ff80000u))

uint sign_bit_of(float64 a) { return a.bits.y & SIGN_BIT; }
uvec2 magnitude_bits(float64 a) { return a.bits & uvec2(~0u, ~SIGN_BIT); }
float64 signed_double(uvec2 magnitude, uint sign_bit) {
    return Double(magnitude | uvec2(0u, sign_bit));
}
float64 with_sign_bit(float64 a, uint sign_bit) {
    return signed_double(magnitude_bits(a), sign_bit);
}

bool float_is_zero(float64 a) { return magnitude_bits(a) == uvec2(0u); }
bool float_is_finite(float64 a) { return magnitude_bits(a).y < FLOAT64_INFINITY_BITS.y; }
bool float_is_nan(float64 a) { return less64(FLOAT64_INFINITY_BITS, magnitude_bits(a)); }
bool either_is_nan(float64 a, float64 b) { return float_is_nan(a) || float_is_nan(b); }
// An ordinary number is finite and not zero.
bool float_is_ordinary(float64 a) { return float_is_finite(a) && !float_is_zero(a); }

// The magnitude of a finite number is significand x 2^(the exponent of its last place).
uvec2 significand_of(float64 a) {
    uint leading = (a.bits.y & 0x7ff00000u) != 0u ? 0x100000u : 0u;
    return uvec2(a.bits.x, a.bits.y & 0xfffffu | leading);
}
int last_place_of(float64 a) { return max(int(a.bits.y >> 20 & 0x7ffu), 1) - 1075; }

// This is the magnitude digits x 2^exponent, where the top bit of the digits is set.
struct Normalised { uvec2 digits; int exponent; };

Normalised normalise_double(float64 a) {
    uvec2 significand = significand_of(a);
    int zeros = leading_zeros64(significand);
    return Normalised(shift_left64(significand, zeros), last_place_of(a) - zeros);
}

// These integers are in the same order as the numbers, and both zeros give the same one.
int64 ordinal_of(float64 a) {
    uvec2 magnitude = magnitude_bits(a);
    return int64(a.bits.y >= SIGN_BIT ? negate64(magnitude) : magnitude);
}

uint32 op_isnan(float64 a) { return uint32(float_is_nan(a)); }
uint32 op_isfinite(float64 a) { return uint32(float_is_finite(a)); }
uint32 op_equal(float64 a, float64 b) {
    return uint32(!either_is_nan(a, b)) & op_equal(ordinal_of(a), ordinal_of(b));
}
uint32 op_less(float64 a, float64 b) {
    return uint32(!either_is_nan(a, b)) & op_less(ordinal_of(a), ordinal_of(b));
}
uint32 op_less_equal(float64 a, float64 b) {
    return uint32(!either_is_nan(a, b)) & op_less_equal(ordinal_of(a), ordinal_of(b));
}

// This order is cheaper than that of the ordinals, and differs only in putting -0 before 0.
bool totally_less(float64 a, float64 b) {
    return (a.bits.y & b.bits.y) >= SIGN_BIT ? less64(b.bits, a.bits)
                                             : signed_less64(int64(a.bits), int64(b.bits));
}
float64 op_minimum(float64 a, float64 b) {
    return Double(float_is_nan(a) || !float_is_nan(b) && totally_less(a, b) ? a.bits : b.bits);
}
float64 op_maximum(float64 a, float64 b) {
    return Double(float_is_nan(a) || !float_is_nan(b) && totally_less(b, a) ? a.bits : b.bits);
}

float64 op_negative(float64 a) { return Double(a.bits ^ uvec2(0u, SIGN_BIT)); }
float64 op_absolute(float64 a) { return Double(magnitude_bits(a)); }

float64 op_floor(float64 a) {
    bool is_negative = a.bits.y >= SIGN_BIT && !float_is_zero(a);
    int places = max(-last_place_of(a), 0);
    // Below 1, every digit is in the fraction, and the floor is -1 or a zero.
    if (places > 52) return Double(uvec2(0u, is_negative ? 0xbff00000u : sign_bit_of(a)));
    uvec2 whole = shift_left64(uvec2(~0u), places);
    return Double(add64(a.bits, is_negative ? ~whole : uvec2(0u)) & whole);
}

#ifdef NATIVE_float64
float64 op_add(float64 a, float64 b) {
    precise double sum = packDouble2x32(a.bits) + packDouble2x32(b.bits);
    return Double(unpackDouble2x32(sum));
}
#else
float64 op_add(float64 a, float64 b) {
    bool swaps = less64(magnitude_bits(a), magnitude_bits(b));
    float64 large = Double(swaps ? b.bits : a.bits), small = Double(swaps ? a.bits : b.bits);
    bool is_difference = (a.bits.y ^ b.bits.y) >= SIGN_BIT;
    // Ten spare bits below the last place keep the sum exact enough to round.
    uvec2 addend = shift_right_sticky64(
        shift_left64(significand_of(small), 10), last_place_of(large) - last_place_of(small)
    );
    uvec2 sum =
        add64(shift_left64(significand_of(large), 10), is_difference ? negate64(addend) : addend);
    // Numbers that cancel give a positive zero.
    uint sign_bit = is_difference && sum == uvec2(0u) ? 0u : sign_bit_of(large);
    uvec2 bits = round_to_float64(sum, last_place_of(large) - 10) | uvec2(0u, sign_bit);
    // A NaN has the greatest magnitude, and an infinity the next. Opposite infinities give NaN.
    uint nan_bit = is_difference && !float_is_finite(small) ? 0x80000u : 0u;
    return Double(float_is_finite(large) ? bits : large.bits | uvec2(0u, nan_bit));
}
#endif
float64 op_subtract(float64 a, float64 b) { return op_add(a, op_negative(b)); }

// Gives a product or a quotient of `a` and `b` its sign, and its special values. One operand may
// make it zero and the other infinite, and then it is NaN.
float64 finish_product(float64 a, float64 b, uvec2 magnitude, bool is_zero, bool is_infinite) {
    magnitude = is_zero ? uvec2(0u) : is_infinite ? FLOAT64_INFINITY_BITS : magnitude;
    if (either_is_nan(a, b) || is_zero && is_infinite) return FLOAT64_NAN;
    return signed_double(magnitude, sign_bit_of(a) ^ sign_bit_of(b));
}

#ifdef NATIVE_float64
// As in float32, a zero operand is handled by its bits.
float64 op_multiply(float64 a, float64 b) {
    precise double product = packDouble2x32(a.bits) * packDouble2x32(b.bits);
    float64 zero = signed_double(uvec2(0u), sign_bit_of(a) ^ sign_bit_of(b));
    uvec2 by_zero = float_is_finite(a) && float_is_finite(b) ? zero.bits : FLOAT64_NAN.bits;
    return Double(float_is_zero(a) || float_is_zero(b) ? by_zero : unpackDouble2x32(product));
}
#else
float64 op_multiply(float64 a, float64 b) {
    Normalised p = normalise_double(a), q = normalise_double(b);
    bool is_inexact = multiply64(p.digits, q.digits) != uvec2(0u);
    uvec2 product = multiply_high64(p.digits, q.digits) | uvec2(is_inexact, 0u);
    uvec2 magnitude = round_to_float64(product, p.exponent + q.exponent + 64);
    bool is_zero = float_is_zero(a) || float_is_zero(b);
    return finish_product(a, b, magnitude, is_zero, !float_is_finite(a) || !float_is_finite(b));
}
#endif

// What the product of two fractions lost when it was rounded, relative to that product. The exact
// and the rounded digits differ only in their low 64 bits.
float32 op_product_error(float64 a, float64 b, float64 product) {
    int places = last_place_of(product) - last_place_of(a) - last_place_of(b) & 63;
    uvec2 rounded = significand_of(product);
    uvec2 lost =
        subtract64(multiply64(significand_of(a), significand_of(b)), shift_left64(rounded, places));
    // The high words of the two are precise enough for their ratio.
    float32 ratio = float32(int(shift_right64(lost, 23).x)) / float32(rounded.y);
    return float_is_ordinary(product) ? ldexp(ratio, 23 - 32 - places) : 0.0;
}

// A step of long division may take this many places before the reciprocal is too rough for it.
#define LONG_DIVISION_PLACES 56

// Divides dividend x 2^places by the divisor. Both are normalised digits, or a remainder of those,
// so their low 11 bits are clear. Dropping these bits leaves room to correct the quotient.
Division64 long_division_step(uvec2 dividend, uvec2 divisor, uvec2 reciprocal, int places) {
    Division64 division = finish_division64(
        shift_left64(shift_right64(dividend, 11), places),
        shift_right64(divisor, 11),
        shift_right64(multiply_high64(dividend, reciprocal), 63 - places)
    );
    return Division64(division.quotient, shift_left64(division.remainder, 11));
}

float64 op_divide(float64 a, float64 b) {
    Normalised p = normalise_double(a), q = normalise_double(b);
    Division64 division =
        long_division_step(p.digits, q.digits, reciprocal64(q.digits), LONG_DIVISION_PLACES);
    uvec2 quotient = division.quotient | uvec2(division.remainder != uvec2(0u), 0u);
    uvec2 magnitude = round_to_float64(quotient, p.exponent - q.exponent - LONG_DIVISION_PLACES);
    bool is_zero = float_is_zero(a) || !float_is_finite(b);
    return finish_product(a, b, magnitude, is_zero, !float_is_finite(a) || float_is_zero(b));
}

// An ordinary number is fraction x 2^exponent, where the fraction's magnitude is in [0.5, 1).
float64 op_fraction(float64 a) {
    // The leading digit adds one to the exponent's field.
    uvec2 magnitude = shift_right64(normalise_double(a).digits, 11) + uvec2(0u, 0x3fd00000u);
    return Double(float_is_ordinary(a) ? magnitude | uvec2(0u, sign_bit_of(a)) : a.bits);
}
int32 op_exponent(float64 a) {
    return float_is_ordinary(a) ? normalise_double(a).exponent + 64 : 0;
}

float64 op_ldexp(float64 a, int32 exponent) {
    int last_place = last_place_of(a) + clamp(exponent, -4096, 4096);
    uvec2 magnitude = round_to_float64(significand_of(a), last_place);
    return Double(float_is_finite(a) ? magnitude | uvec2(0u, sign_bit_of(a)) : a.bits);
}
