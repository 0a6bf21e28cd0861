// A key's digit, and what a pass of the radix sort stores. `counts` and `prefixes` have an entry
// for each digit in each tile, by digit first.

#if KEY_BITS == 64
#define Key uvec2
#else
#define Key uint
#endif

// A float becomes the signed integer of the same order: zeros are equal, and NaNs are greatest.
Key as_integer(Key key) {
#if defined(BOOL_KEYS)
    return min(key, 1u);  // Any byte but zero is true.
#elif defined(TIME_KEYS)
    return key - Key(1u, key.x == 0u);  // NaT is the least int64, and comes last.
#elif !defined(FRACTION_BITS)
    return key;
#elif KEY_BITS == 64
    uint high = key.y & 0x7fffffffu, borrow = min(key.x, 1u);
    if ((high | borrow) > 0x7ff00000u) return Key(~0u, 0x7fffffffu);
    return key.y > high ? Key(-key.x, -high - borrow) : key;
#else
    const uint greatest = ~0u >> 33 - KEY_BITS;
    const uint infinite = greatest >> FRACTION_BITS << FRACTION_BITS;
    uint magnitude = key & greatest;
    return magnitude > infinite ? greatest : key > greatest ? -magnitude : magnitude;
#endif
}

// One pass's digit. The key's low `bits` are split evenly among the passes.
struct Digit { uint shift, flip, mask; };

Digit digit_for(uint pass) {
    uint shift = bits * pass / passes, mask = (1u << bits * (pass + 1u) / passes - shift) - 1u;
    return Digit(shift, mix(flip, top_flip, pass + 1u == passes), mask);
}

uint digit_of(Key key, Digit digit) {
    key = as_integer(key);
#if KEY_BITS == 64
    return (mix(key.x, key.y, digit.shift >= 32u) >> digit.shift % 32u ^ digit.flip) & digit.mask;
#else
    return (key >> digit.shift ^ digit.flip) & digit.mask;
#endif
}

#ifdef HAS_flag
#define SKIPPED (flag[0] == 0u)
#else
#define SKIPPED false
#endif

#if defined(HAS_order)
#define STORE_INDEX(place, index) order[place] = ivec2(index, 0)
#elif defined(HAS_y_indices)
#define STORE_INDEX(place, index) y_indices[place] = index
#endif
