// IEEE float64 in software, rounding to the nearest even.

#include "words.glsl"

#define INFINITY32 uintBitsToFloat(0x7f800000u)
#define NAN32 uintBitsToFloat(0x7fc00000u)
#define SIGN 0x80000000u

// A driver may assume that there are no NaNs, and drop `isnan`.
uint magnitude(float value) { return floatBitsToUint(value) & ~SIGN; }
uvec2 magnitude(Double value) { return value.bits & uvec2(~0u, ~SIGN); }
bool is_nan(float value) { return magnitude(value) > 0x7f800000u; }
bool is_nan(Double value) { return less64(uvec2(0u, 0x7ff00000u), magnitude(value)); }

// The bits of digits x 2^exponent in a format, without the sign.
uvec2 round_to(uvec2 digits, int exponent, const int fraction_bits, const int bias) {
    int zeros = leading_zeros(digits), biased = exponent - zeros + 63 + bias;
    // Two bits are kept below the last place.
    uvec2 kept = shift_right_sticky(
        shift_left(digits, zeros), 61 - fraction_bits + max(1 - biased, 0)
    );
    kept = shift_right(add64(kept, uvec2(1u + (kept.x >> 2 & 1u), 0u)), 2);
    // The leading digit, and any carry from rounding, add to the exponent's field.
    uvec2 bits = add64(shift_left(uvec2(max(biased - 1, 0), 0u), fraction_bits), kept);
    if (biased > 2 * bias) bits = shift_left(uvec2(2 * bias + 1, 0u), fraction_bits);
    return digits == uvec2(0u) ? digits : bits;
}

int exponent_of(Double value) { return max(int(value.bits.y >> 20 & 0x7ffu), 1) - 1075; }
uvec2 digits_of(Double value) {
    uint leading = (value.bits.y & 0x7ff00000u) != 0u ? 0x100000u : 0u;
    return uvec2(value.bits.x, value.bits.y & 0xfffffu | leading);
}

Double add(Double p, Double q) {
    bool swap = less64(magnitude(p), magnitude(q));
    Double a = Double(swap ? q.bits : p.bits), b = Double(swap ? p.bits : q.bits);
    bool opposite = ((a.bits.y ^ b.bits.y) & SIGN) != 0u;
    uvec2 small = shift_right_sticky(shift_left(digits_of(b), 10), exponent_of(a) - exponent_of(b));
    uvec2 sum = add64(shift_left(digits_of(a), 10), opposite ? negate64(small) : small);
    uvec2 bits = round_to(sum, exponent_of(a) - 10, 52, 1023) | uvec2(0u, a.bits.y & SIGN);
    // A NaN has the greatest magnitude, and an infinity the next.
    uint quiet = opposite && magnitude(b).y >= 0x7ff00000u ? 0x80000u : 0u;
    return Double(magnitude(a).y >= 0x7ff00000u ? a.bits | uvec2(0u, quiet) : bits);
}

Real normalised(uvec2 digits, int exponent, float kind) {
    int zeros = leading_zeros(digits);
    return Real(shift_left(digits, zeros), exponent - zeros, kind);
}

Real to_real(Real value) { return value; }
Real to_real(uvec2 value) { return normalised(value, 0, float(value != uvec2(0u))); }
Real to_real(ivec2 value) {
    Real real = to_real(value.y < 0 ? negate64(uvec2(value)) : uvec2(value));
    if (value.y < 0) real.kind = -1.0;
    return real;
}
Real to_real(uint value) { return to_real(uvec2(value, 0u)); }
Real to_real(int value) { return to_real(ivec2(value, value >> 31)); }
Real to_real(float value) {
    uint bits = floatBitsToUint(value), field = magnitude(value) >> 23;
    bool special = field == 255u || magnitude(value) == 0u;
    return normalised(
        uvec2(bits & 0x7fffffu | min(field, 1u) << 23, 0u),
        max(int(field), 1) - 150,
        uintBitsToFloat(special ? bits : bits & SIGN | 0x3f800000u)
    );
}
Real to_real(Double value) {
    uint kind = is_nan(value)                        ? 0x7fc00000u
                : magnitude(value).y == 0x7ff00000u ? 0x7f800000u
                : magnitude(value) == uvec2(0u)     ? 0u
                                                    : 0x3f800000u;
    return normalised(
        digits_of(value), exponent_of(value), uintBitsToFloat(kind | value.bits.y & SIGN)
    );
}

// The bits of a value in the IEEE format of these widths.
uvec2 pack(Real value, const int fraction_bits, const int exponent_bits) {
    const int bias = (1 << exponent_bits - 1) - 1;
    uvec2 bits = round_to(value.digits, value.exponent, fraction_bits, bias);
    uint kind = magnitude(value.kind);
    if (kind == 0u) bits = uvec2(0u);
    if (kind >= 0x7f800000u) {
        bits = shift_left(uvec2(4 * bias + 2 + int(is_nan(value.kind)), 0u), fraction_bits - 1);
    }
    uvec2 sign = uvec2(floatBitsToUint(value.kind) >> 31, 0u);
    return bits | shift_left(sign, fraction_bits + exponent_bits);
}

// Rounded towards zero, and wrapped to 64 bits.
uvec2 truncated(Real value) {
    uvec2 whole = value.exponent < 0 ? shift_right(value.digits, min(-value.exponent, 63))
                                     : shift_left(value.digits, min(value.exponent, 63));
    if (abs(value.exponent) > 63) whole = uvec2(0u);
    return value.kind < 0.0 ? negate64(whole) : whole;
}

Double divide(Double total, uint count) {
    Real dividend = to_real(total), divisor = to_real(count);
    uvec2 rest = shift_right(dividend.digits, 1), unit = shift_right(divisor.digits, 1);
    uvec2 quotient = uvec2(0u);
    for (int place = 0; place < 56; place++) {
        bool goes = !less64(rest, unit);
        rest = shift_left(goes ? add64(rest, negate64(unit)) : rest, 1);
        quotient = shift_left(quotient | uvec2(goes, 0u), 1);
    }
    quotient.x |= uint(rest != uvec2(0u));
    int exponent = dividend.exponent - divisor.exponent - 56;
    return Double(pack(Real(quotient, exponent, dividend.kind), 52, 11));
}
