// Reduce-then-scan for software drivers: a thread streams through a tile of its own, sixteen
// elements at a time, with no shared memory and no barrier.

#include "scan/quad.glsl"

void main() {
    uint tile = GROUP * THREADS + THREAD;
    if (tile >= ceil_div(count, ITEMS)) return;
    uint end = min(count, (tile + 1u) * ITEMS);
#ifdef SCAN_FROM_PREFIXES
    Acc prefix = prefixes[tile];
#endif
    Acc aggregate = identity();
    for (uint chunk = tile * ITEMS; chunk < end; chunk += 16u) {
        Acc quads[4][4], part = identity();
        UNROLL for (uint q = 0u; q < 4u; q++) load_prefixes(chunk + 4u * q, quads[q]);
        UNROLL for (uint q = 0u; q < 4u; q++) {
#ifdef SCAN_FROM_PREFIXES
            store_prefixes(chunk + 4u * q, combine(prefix, combine(aggregate, part)), quads[q]);
#endif
            part = combine(part, quads[q][3]);
        }
        aggregate = combine(aggregate, part);
    }
#ifdef REDUCE_TILES
    aggregates[tile] = aggregate;
#endif
}
