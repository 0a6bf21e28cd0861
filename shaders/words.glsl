// Unsigned 64-bit arithmetic on (low, high) pairs of words.

uvec2 add64(uvec2 a, uvec2 b) {
    uint low = a.x + b.x;
    return uvec2(low, a.y + b.y + uint(low < a.x));
}
uvec2 negate64(uvec2 a) { return uvec2(-a.x, ~a.y + uint(a.x == 0u)); }
bool less64(uvec2 a, uvec2 b) { return a.y == b.y ? a.x < b.x : a.y < b.y; }

uvec2 multiply32(uint a, uint b) {
    uvec2 product;
    umulExtended(a, b, product.y, product.x);
    return product;
}
uvec2 multiply64(uvec2 a, uvec2 b) {
    return multiply32(a.x, b.x) + uvec2(0u, a.x * b.y + a.y * b.x);
}
// The high half of the 128-bit product, short by at most 2.
uvec2 multiply_high(uvec2 a, uvec2 b) {
    uvec2 crossed = add64(uvec2(multiply32(a.x, b.y).y, 0u), uvec2(multiply32(a.y, b.x).y, 0u));
    return add64(multiply32(a.y, b.y), crossed);
}

// By 0 to 63 places. A word cannot be shifted by 32 at once.
uvec2 shift_left(uvec2 a, int places) {
    int within = places & 31;
    uvec2 moved = uvec2(a.x << within, a.y << within | a.x >> 1 >> 31 - within);
    return places < 32 ? moved : uvec2(0u, moved.x);
}
uvec2 shift_right(uvec2 a, int places) {
    int within = places & 31;
    uvec2 moved = uvec2(a.x >> within | a.y << 1 << 31 - within, a.y >> within);
    return places < 32 ? moved : uvec2(moved.y, 0u);
}

// By any number of places. The lowest bit tells if any were lost, which is all that rounding needs.
uvec2 shift_right_sticky(uvec2 a, int places) {
    places = min(places, 63);
    uvec2 moved = shift_right(a, places);
    return moved | uvec2(shift_left(moved, places) != a, 0u);
}

int leading_zeros(uvec2 a) { return a.y != 0u ? 31 - findMSB(a.y) : 63 - findMSB(a.x | 1u); }
