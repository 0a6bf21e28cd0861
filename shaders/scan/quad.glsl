// What the scans of a flat array share. They move four neighbouring elements at once.

#include "shared/part.glsl"

#ifndef REDUCE_TILES
// `before` is the prefix of all that comes before the quad, and `quad` holds inclusive prefixes.
void store_prefixes(uint first, Acc before, Acc quad[4]) {
    bool shift = exclusive != 0u;
    store_patch(first, 0u, Acc[4](shift ? before : quad[0], shift ? quad[0] : quad[1],
                                  shift ? quad[1] : quad[2], shift ? quad[2] : quad[3]));
}
#endif

#ifdef prefixes_get
// `prefixes` is the inclusive scan of the tiles' aggregates.
Part among_tiles(uint tile, Acc total) {
    Acc previous = prefixes[max(tile, 1u) - 1u];
    return Part(tile > 0u ? previous : identity(), total, prefixes[tile]);
}
#endif
