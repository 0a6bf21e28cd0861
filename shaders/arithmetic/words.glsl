// Unsigned 64-bit arithmetic on (low, high) pairs of words.

#define SIGN_BIT 0x80000000u

// The shifts are by 0 to 63 places.
#ifdef NATIVE_int64
#define WHOLE packUint2x32
uvec2 add64(uvec2 a, uvec2 b) { return unpackUint2x32(WHOLE(a) + WHOLE(b)); }
uvec2 subtract64(uvec2 a, uvec2 b) { return unpackUint2x32(WHOLE(a) - WHOLE(b)); }
bool less64(uvec2 a, uvec2 b) { return WHOLE(a) < WHOLE(b); }
uvec2 shift_left64(uvec2 a, int places) { return unpackUint2x32(WHOLE(a) << (places & 63)); }
uvec2 shift_right64(uvec2 a, int places) { return unpackUint2x32(WHOLE(a) >> (places & 63)); }
#else
uvec2 add64(uvec2 a, uvec2 b) {
    uint low = a.x + b.x;
    return uvec2(low, a.y + b.y + uint(low < a.x));
}
uvec2 subtract64(uvec2 a, uvec2 b) { return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x)); }
bool less64(uvec2 a, uvec2 b) { return a.y == b.y ? a.x < b.x : a.y < b.y; }

// The bits that cross between the words move in two steps, as shifting a word by 32 is undefined.
uvec2 shift_left64(uvec2 a, int places) {
    int within = places & 31;
    uvec2 moved = uvec2(a.x << within, a.y << within | a.x >> 1 >> 31 - within);
    return places < 32 ? moved : uvec2(0u, moved.x);
}
uvec2 shift_right64(uvec2 a, int places) {
    int within = places & 31;
    uvec2 moved = uvec2(a.x >> within | a.y << 1 << 31 - within, a.y >> within);
    return places < 32 ? moved : uvec2(moved.y, 0u);
}
#endif

uvec2 negate64(uvec2 a) { return subtract64(uvec2(0u), a); }
int leading_zeros64(uvec2 a) { return a.y != 0u ? 31 - findMSB(a.y) : 63 - findMSB(a.x | 1u); }

uvec2 multiply32(uint a, uint b) {
    uvec2 product;
    umulExtended(a, b, product.y, product.x);
    return product;
}

// These are the low and the high half of the 128-bit product.
uvec2 multiply64(uvec2 a, uvec2 b) {
#ifdef NATIVE_int64
    return unpackUint2x32(WHOLE(a) * WHOLE(b));
#else
    return multiply32(a.x, b.x) + uvec2(0u, a.x * b.y + a.y * b.x);
#endif
}
uvec2 multiply_high64(uvec2 a, uvec2 b) {
    uvec2 first = add64(multiply32(a.y, b.x), uvec2(multiply32(a.x, b.x).y, 0u));
    uvec2 second = add64(multiply32(a.x, b.y), uvec2(first.x, 0u));
    return add64(add64(multiply32(a.y, b.y), uvec2(first.y, 0u)), uvec2(second.y, 0u));
}

// One step of Newton's method doubles the correct bits of a reciprocal, and keeps it too low.
uvec2 refine_reciprocal64(uvec2 divisor, uvec2 reciprocal) {
    uvec2 shortfall = ~multiply_high64(divisor, reciprocal) - uvec2(0u, SIGN_BIT);
    return add64(reciprocal, multiply_high64(reciprocal, shift_left64(shortfall, 1)));
}

// This is 2^127 / divisor, too low by less than one part in 2^58. The divisor's top bit is set.
uvec2 reciprocal64(uvec2 divisor) {
    uvec2 estimate = uvec2(0u, 0xffffffffu / ((divisor.y >> 16) + 1u) << 15);
    return refine_reciprocal64(divisor, refine_reciprocal64(divisor, estimate));
}

struct Division64 { uvec2 quotient, remainder; };

// Finishes a division from a quotient that is right, or too low by one. The remainder is small,
// so the low 64 bits of the dividend are enough to find it.
Division64 finish_division64(uvec2 dividend, uvec2 divisor, uvec2 quotient) {
    uvec2 remainder = subtract64(dividend, multiply64(quotient, divisor));
    bool is_low = !less64(remainder, divisor);
    return Division64(
        add64(quotient, uvec2(is_low, 0u)), subtract64(remainder, is_low ? divisor : uvec2(0u))
    );
}

// The reciprocal gives 58 bits of the quotient, and dividing what those leave gives the others.
Division64 divide64(uvec2 dividend, uvec2 divisor) {
    int zeros = leading_zeros64(divisor);
    uvec2 reciprocal = reciprocal64(shift_left64(divisor, zeros));
    uvec2 first = shift_right64(multiply_high64(dividend, reciprocal), 63 - zeros);
    uvec2 rest = subtract64(dividend, multiply64(first, divisor));
    uvec2 second = shift_right64(multiply_high64(rest, reciprocal), 63 - zeros);
    return finish_division64(dividend, divisor, add64(first, second));
}
