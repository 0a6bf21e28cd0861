// The mask as bits, and what a selection stores. `ends` has the number kept up to the end of each
// tile, and y has room for `kept`.

// A bit for each byte of the word that is not zero.
uint nonzero_bytes(uint word) {
    uint tops = ((word & 0x7f7f7f7fu) + 0x7f7f7f7fu | word) & 0x80808080u;
    return tops * 0x00204081u >> 28;
}

// A bit for each of the sixteen entries from `first` that is kept. The first is within the mask.
uint kept_bits(uint first) {
    uint bits = 0u;
    UNROLL for (uint k = 0u; k < 4u; k++) bits |= nonzero_bytes(mask[first / 4u + k]) << 4u * k;
    return bits & (1u << min(count - first, 16u)) - 1u;
}

#if defined(KEEP_ELEMENTS)
#define KEEP(place, position) y_set(place, x_get(position))
#elif defined(KEEP_POSITIONS)
#define KEEP(place, position) y[place] = y_Element(uvec2(position, 0u))
#endif
