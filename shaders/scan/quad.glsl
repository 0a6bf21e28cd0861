// Scans of four neighbouring elements. A prefix never depends on what comes after it, so the
// rubbish that is loaded past the end reaches only the padding, and the unused last aggregate.

void load_prefixes(uint first, out Acc quad[4]) {
    load_patch(first, 0u, quad);
    UNROLL for (uint k = 1u; k < 4u; k++) quad[k] = combine(quad[k - 1u], quad[k]);
}

#if !defined(REDUCE_TILES) && !defined(ADD_PREFIXES)
// `before` is the prefix of all that comes before the quad.
void store_prefixes(uint first, Acc before, Acc quad[4]) {
    Acc a = combine(before, quad[0]), b = combine(before, quad[1]);
    Acc c = combine(before, quad[2]), d = combine(before, quad[3]);
    bool shift = exclusive != 0u;
    store_patch(first, 0u, Acc[4](shift ? before : a, shift ? a : b, shift ? b : c, shift ? c : d));
}
#endif
