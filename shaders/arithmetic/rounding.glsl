// Rounding of a 64-bit significand to an IEEE format: to the nearest, with ties to even.

#include "arithmetic/words.glsl"

// Shifts by any number of places. The lowest bit of the result is set if any set bit was lost,
// which is all that rounding needs to know about those.
uvec2 shift_right_sticky64(uvec2 a, int places) {
    places = min(places, 63);
    uvec2 moved = shift_right64(a, places);
    return moved | uvec2(shift_left64(moved, places) != a, 0u);
}

// Gives the bits of digits x 2^exponent, without a sign, in the format of that fraction and bias.
uvec2 round_to_format(uvec2 digits, int exponent, const int fraction_bits, const int bias) {
    int zeros = leading_zeros64(digits), biased = exponent - zeros + 63 + bias;
    // Two bits are kept below the last place, which is further up for a subnormal.
    uvec2 kept = shift_right_sticky64(
        shift_left64(digits, zeros), 61 - fraction_bits + max(1 - biased, 0)
    );
    kept = shift_right64(add64(kept, uvec2(1u + (kept.x >> 2 & 1u), 0u)), 2);
    // The leading digit, and any carry from rounding, add to the exponent's field.
    uvec2 bits = add64(shift_left64(uvec2(max(biased - 1, 0), 0u), fraction_bits), kept);
    if (biased > 2 * bias) bits = shift_left64(uvec2(2 * bias + 1, 0u), fraction_bits);
    return digits == uvec2(0u) ? digits : bits;
}

uint round_to_float16(uvec2 digits, int exponent) {
    return round_to_format(digits, exponent, 10, 15).x;
}
uint round_to_float32(uvec2 digits, int exponent) {
    return round_to_format(digits, exponent, 23, 127).x;
}
uvec2 round_to_float64(uvec2 digits, int exponent) {
    return round_to_format(digits, exponent, 52, 1023);
}
