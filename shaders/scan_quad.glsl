// Scans of four neighbouring elements, from x to y. A prefix never depends on what comes after
// it, so the rubbish in x's padding reaches only y's padding, and the unused last total.

#ifdef x_lane
void load_prefixes(uint first, out Acc prefixes[4]) {
    x_Quad quad = x[first / 4u];
    prefixes[0] = widen(x_lane(quad, 0u));
    UNROLL for (uint k = 1u; k < 4u; k++) {
        prefixes[k] = combine(prefixes[k - 1u], widen(x_lane(quad, k)));
    }
}
#endif

#if defined(x_lane) && defined(y_pack)
void store_prefixes(uint first, Acc base, Acc prefixes[4]) {
    Acc a = combine(base, prefixes[0]), b = combine(base, prefixes[1]);
    Acc c = combine(base, prefixes[2]), d = combine(base, prefixes[3]);
    bool shift = exclusive != 0u;
    y[first / 4u] = y_pack(y_cast(shift ? base : a), y_cast(shift ? a : b),
                           y_cast(shift ? b : c), y_cast(shift ? c : d));
}
#endif
