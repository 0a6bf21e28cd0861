// Reduce-then-scan for software drivers: a thread streams through a tile of its own, sixteen
// elements at a time, with no shared memory and no barrier.

#include "scan/quad.glsl"

void main() {
    uint tile = GROUP * THREADS + THREAD, tiles = ceil_div(count, ITEMS);
    if (tile >= tiles) return;
    uint end = min(count, (tile + 1u) * ITEMS);
#ifdef SCAN_FROM_PREFIXES
    Part whole = among_tiles(tile, aggregates[tile]);
    Acc before = whole.start;
#endif
    Acc aggregate = identity();
    for (uint chunk = tile * ITEMS; chunk < end; chunk += 16u) {
        Acc quads[4][4], in_chunk;
        UNROLL for (uint q = 0u; q < 4u; q++) load_patch(chunk + 4u * q, 0u, quads[q]);
        UNROLL for (uint q = 0u; q < 4u; q++) {
            UNROLL for (uint k = 0u; k < 4u; k++) {
                in_chunk = q + k == 0u ? quads[q][k] : combine(in_chunk, quads[q][k]);
#if defined(SCAN_FROM_PREFIXES) && MONOTONE
                quads[q][k] = prefix_at(whole, combine(aggregate, in_chunk));
#elif defined(SCAN_FROM_PREFIXES)
                quads[q][k] = combine(combine(whole.start, aggregate), in_chunk);
#endif
            }
#ifdef SCAN_FROM_PREFIXES
            store_prefixes(chunk + 4u * q, before, quads[q]);
            before = quads[q][3];
#endif
        }
        aggregate = combine(aggregate, in_chunk);
    }
#ifdef REDUCE_TILES
    // The last tile's aggregate includes what lies past the end. No later tile needs it.
    aggregates[tile] = tile + 1u < tiles ? aggregate : identity();
#endif
}
