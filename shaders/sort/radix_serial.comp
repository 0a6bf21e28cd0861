// One pass of a stable radix sort for software drivers: a thread streams through a tile of its
// own, with counters of its own and no barrier.

#include "sort/radix_key.glsl"

uint counters[BINS];

void main() {
    uint tile = GROUP * THREADS + THREAD, tiles = ceil_div(count, ITEMS);
    if (tile >= tiles || SKIPPED) return;
    Digit digit = digit_for(pass);
    uint end = min(count, (tile + 1u) * ITEMS);
#ifdef COUNT_DIGITS
    for (uint bin = 0u; bin < BINS; bin++) counters[bin] = 0u;
#else
    for (uint bin = 0u; bin < BINS; bin++) counters[bin] = prefixes[bin * tiles + tile];
#endif
    for (uint first = tile * ITEMS; first < end; first += 4u) {
        x_Quad keys = x[first / 4u];
#ifdef HAS_x_indices
        uvec4 indices = x_indices[first / 4u];
#else
        uvec4 indices = first + uvec4(0u, 1u, 2u, 3u);
#endif
        UNROLL for (uint k = 0u; k < 4u; k++) {
            if (first + k < end) {
                Key key = x_lane(keys, k);
                uint place = counters[digit_of(key, digit)]++;
#ifdef HAS_y
                y_set(place, key);
#endif
#ifdef STORE_INDEX
                STORE_INDEX(place, indices[k]);
#endif
            }
        }
    }
#ifdef COUNT_DIGITS
    for (uint bin = 0u; bin < BINS; bin++) counts[bin * tiles + tile] = counters[bin];
#endif
}
