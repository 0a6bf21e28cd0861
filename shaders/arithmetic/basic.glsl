// NumPy's conversions and basic arithmetic, under the names that traced expressions are printed in.
//
// Both operands of an operation have the same type. A test returns 0 or 1 in a uint32.
// Loops are avoided: lavapipe 22 silently ends them all once a thread has made 65,535 iterations.

#include "arithmetic/types.glsl"
#include "arithmetic/integers.glsl"
#include "arithmetic/float32.glsl"
#include "arithmetic/float64.glsl"
#include "arithmetic/conversions.glsl"

// These hide a value from the compiler. Lavapipe drops a term that it knows to be zero, even from a
// `precise` sum, though -0 + 0 is 0.
float32 unforeseen(float32 a) { return unforeseen_float(floatBitsToUint(a)); }
float64 unforeseen(float64 a) { return Double(a.bits | uvec2(UNFORESEEN_ZERO, 0u)); }

#define op_not_equal(a, b) (op_equal(a, b) ^ 1u)

// The test of `Monoid.settle`. If any of these is NaN then so is `end`, which a whole part shares.
// So one test of its bits makes the device's own comparisons safe.
uint32 op_reaches_end(float32 prefix, float32 local, float32 total, float32 end) {
    bool is_equal = local == total, is_short = local < total, is_past = end < prefix;
    is_past = is_past && floatBitsToUint(prefix) != 0x7f800000u;
    return uint32(!float_is_nan(end)) & (uint32(is_equal) | uint32(is_short) & uint32(is_past));
}
uint32 op_reaches_end(float64 prefix, float64 local, float64 total, float64 end) {
#ifdef NATIVE_float64
    double own = packDouble2x32(local.bits), whole = packDouble2x32(total.bits);
    bool is_equal = own == whole, is_short = own < whole;
    bool is_past = packDouble2x32(end.bits) < packDouble2x32(prefix.bits);
#else
    bool is_equal = local.bits == total.bits;
    bool is_short = totally_less(local, total), is_past = totally_less(end, prefix);
#endif
    is_past = is_past && prefix.bits.y != 0x7ff00000u;
    return uint32(!float_is_nan(end)) & (uint32(is_equal) | uint32(is_short) & uint32(is_past));
}

// One count over another that is no smaller and not zero. It is exact for equal ones.
float32 op_share(float32 part, float32 whole) {
    precise float32 quotient = part / whole;
    return floatBitsToUint(part) == floatBitsToUint(whole) ? 1.0 : quotient;
}
float64 op_share(float64 part, float64 whole) { return op_divide(part, whole); }

// As `op_multiply`, where no constant zero can meet an infinity or a NaN.
float32 op_times(float32 a, float32 b) {
    precise float32 product = a * b;
    return product;
}
float64 op_times(float64 a, float64 b) { return op_multiply(a, b); }

// As `op_ldexp`, but it takes a subnormal as the device's own arithmetic does.
float32 op_scale(float32 a, int32 exponent) {
    int first = clamp(exponent, -126, 126);
    precise float32 nearer = a * intBitsToFloat(first + 127 << 23);
    return scale_fraction(nearer, exponent - first);
}
float64 op_scale(float64 a, int32 exponent) { return op_ldexp(a, exponent); }
