// NumPy's float32 arithmetic.
//
// A driver may assume that no value is NaN, infinite or a negative zero, so those are recognised
// by their bits. It may also fuse or reorder any arithmetic that is not marked `precise`.

#include "arithmetic/types.glsl"
#include "arithmetic/words.glsl"

// No compiler knows that a grid has only two axes.
#define UNFORESEEN_ZERO gl_WorkGroupID.z
float32 unforeseen_float(uint bits) { return uintBitsToFloat(bits | UNFORESEEN_ZERO); }

// Under fast math, a compiler may put any value in place of one that it knows not to be finite.
#define FLOAT32_INFINITY_BITS 0x7f800000u
#define FLOAT32_INFINITY unforeseen_float(FLOAT32_INFINITY_BITS)
#define FLOAT32_NAN unforeseen_float(0x7fc00000u)

uint sign_bit_of(float32 a) { return floatBitsToUint(a) & SIGN_BIT; }
uint magnitude_bits(float32 a) { return floatBitsToUint(a) & ~SIGN_BIT; }
float32 with_sign_bit(float32 a, uint sign_bit) {
    return uintBitsToFloat(magnitude_bits(a) | sign_bit);
}

bool float_is_zero(float32 a) { return magnitude_bits(a) == 0u; }
bool float_is_finite(float32 a) { return magnitude_bits(a) < FLOAT32_INFINITY_BITS; }
bool float_is_nan(float32 a) { return magnitude_bits(a) > FLOAT32_INFINITY_BITS; }
bool either_is_nan(float32 a, float32 b) {
    return max(magnitude_bits(a), magnitude_bits(b)) > FLOAT32_INFINITY_BITS;
}
// An ordinary number is finite and not zero.
bool float_is_ordinary(float32 a) { return magnitude_bits(a) - 1u < FLOAT32_INFINITY_BITS - 1u; }

// The magnitude of a finite number is significand x 2^(the exponent of its last place).
uint significand_of(float32 a) {
    uint bits = magnitude_bits(a);
    return bits & 0x7fffffu | min(bits >> 23, 1u) << 23;
}
int last_place_of(float32 a) { return max(int(magnitude_bits(a) >> 23), 1) - 150; }

// These integers are in the same order as the numbers, and both zeros give the same one.
int ordinal_of(float32 a) {
    int magnitude = int(magnitude_bits(a));
    return floatBitsToInt(a) < 0 ? -magnitude : magnitude;
}

uint32 op_isnan(float32 a) { return uint32(float_is_nan(a)); }
uint32 op_isfinite(float32 a) { return uint32(float_is_finite(a)); }
uint32 op_equal(float32 a, float32 b) {
    return uint32(!either_is_nan(a, b) && ordinal_of(a) == ordinal_of(b));
}
uint32 op_less(float32 a, float32 b) {
    return uint32(!either_is_nan(a, b) && ordinal_of(a) < ordinal_of(b));
}
uint32 op_less_equal(float32 a, float32 b) {
    return uint32(!either_is_nan(a, b) && ordinal_of(a) <= ordinal_of(b));
}

// Comparing the floats themselves may take a subnormal for zero. This order is cheaper than that of
// the ordinals, and differs only in putting -0 before 0.
bool totally_less(float32 a, float32 b) {
    int p = floatBitsToInt(a), q = floatBitsToInt(b);
    return (p < q) != ((p & q) < 0);
}
float32 op_minimum(float32 a, float32 b) {
    return float_is_nan(a) || !float_is_nan(b) && totally_less(a, b) ? a : b;
}
float32 op_maximum(float32 a, float32 b) {
    return float_is_nan(a) || !float_is_nan(b) && totally_less(b, a) ? a : b;
}

float32 op_negative(float32 a) { return uintBitsToFloat(floatBitsToUint(a) ^ SIGN_BIT); }
float32 op_absolute(float32 a) { return uintBitsToFloat(magnitude_bits(a)); }
// A device may take a subnormal for zero, so the least normal number stands in for it.
float32 op_floor(float32 a) {
    float32 normal = uintBitsToFloat(max(magnitude_bits(a), 0x800000u) | sign_bit_of(a));
    return float_is_ordinary(a) ? floor(normal) : a;
}

// On Metal, each `precise` operation is a call that is never optimised. Sums do without it where
// the driver keeps their order anyway. Products keep it, so that none is fused with a sum.
#ifdef NATIVE_ordered_sums
#define ORDERED
#else
#define ORDERED precise
#endif

float32 op_add(float32 a, float32 b) {
    ORDERED float32 sum = a + b;
    return sum;
}
float32 op_subtract(float32 a, float32 b) {
    ORDERED float32 difference = a - b;
    return difference;
}

// Lavapipe takes any product with a constant zero to be 0, even a `precise` one that should be -0
// or NaN. So a zero operand is handled by its bits.
float32 op_multiply(float32 a, float32 b) {
    precise float32 product = a * b;
    uint least = min(magnitude_bits(a), magnitude_bits(b));
    uint greatest = max(magnitude_bits(a), magnitude_bits(b));
    float32 zero = uintBitsToFloat(sign_bit_of(a) ^ sign_bit_of(b));
    return least != 0u ? product : greatest < FLOAT32_INFINITY_BITS ? zero : FLOAT32_NAN;
}

// An ordinary number is fraction x 2^exponent, where the fraction's magnitude is in [0.5, 1).
// The significand is converted to a float because that normalises it, even for a subnormal.
float32 op_fraction(float32 a) {
    uint normalised = floatBitsToUint(float32(significand_of(a)));
    float32 fraction = uintBitsToFloat(sign_bit_of(a) | 0x3f000000u | normalised & 0x7fffffu);
    return float_is_ordinary(a) ? fraction : a;
}
int32 op_exponent(float32 a) {
    int length = (floatBitsToInt(float32(significand_of(a))) >> 23) - 126;
    return float_is_ordinary(a) ? last_place_of(a) + length : 0;
}

// Multiplies a number near 1 by 2^exponent. GLSL's `ldexp` is undefined where it would overflow.
// The power may not fit in one float, so it is applied as two factors. The sign is copied, as
// Metal gets a `precise` product as a x b + 0, which is never -0 for a zero operand.
float32 scale_fraction(float32 fraction, int exponent) {
    int bounded = clamp(exponent, -250, 250), first = bounded >> 1, second = bounded - first;
    precise float32 scaled =
        fraction * intBitsToFloat(first + 127 << 23) * intBitsToFloat(second + 127 << 23);
    return with_sign_bit(scaled, sign_bit_of(fraction));
}
float32 op_ldexp(float32 a, int32 exponent) {
    return scale_fraction(op_fraction(a), op_exponent(a) + clamp(exponent, -512, 512));
}

// This keeps 12 significant bits, and leaves at most 12. The product of two such parts is exact.
float32 upper_digits(float32 a) { return uintBitsToFloat(floatBitsToUint(a) & ~0xfffu); }

// What the product of two fractions lost when it was rounded, relative to that product.
float32 op_product_error(float32 a, float32 b, float32 product) {
    precise float32 a_high = upper_digits(a), a_low = a - a_high;
    precise float32 b_high = upper_digits(b), b_low = b - b_high;
    precise float32 lost =
        a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
    return float_is_ordinary(product) ? lost / product : 0.0;
}

// A GPU multiplies by the reciprocal, and 41 x (1 / 41) is not 1. So the quotient is corrected by
// the remainder that it leaves.
float32 divide_fractions(float32 a, float32 b) {
    precise float32 rough = a / b;
    precise float32 rough_high = upper_digits(rough), rough_low = rough - rough_high;
    precise float32 b_high = upper_digits(b), b_low = b - b_high;
    precise float32 remainder =
        a - rough_high * b_high - rough_high * b_low - rough_low * b_high - rough_low * b_low;
    precise float32 quotient = rough + remainder / b;
    return quotient;
}

// Only the fractions are divided, because Vulkan promises nothing for a huge or a tiny divisor.
float32 op_divide(float32 a, float32 b) {
    float32 fraction = divide_fractions(op_fraction(a), op_fraction(b));
    float32 quotient = scale_fraction(fraction, op_exponent(a) - op_exponent(b));
    bool is_zero = float_is_zero(a) || !float_is_finite(b);
    bool is_infinite = !float_is_finite(a) || float_is_zero(b);
    uint bits = is_zero ? 0u : is_infinite ? FLOAT32_INFINITY_BITS : magnitude_bits(quotient);
    bool is_nan = either_is_nan(a, b) || is_zero && is_infinite;
    return is_nan ? FLOAT32_NAN : uintBitsToFloat(bits | sign_bit_of(a) ^ sign_bit_of(b));
}
