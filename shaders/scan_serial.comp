// Reduce-then-scan for software drivers: a thread streams through a tile of its own, sixteen
// elements at a time, with no shared memory and no barrier.

#include "operators.glsl"
#include "scan_quad.glsl"

void main() {
    uint tile = GROUP * THREADS + THREAD;
    if (tile >= ceil_div(count, ITEMS)) return;
    uint end = min(count, (tile + 1u) * ITEMS);
#ifdef SCAN_FROM_BASES
    Acc base = bases[tile];
#endif
    Acc total = IDENTITY;
    for (uint chunk = tile * ITEMS; chunk < end; chunk += 16u) {
        Acc prefixes[4][4], part = IDENTITY;
        UNROLL for (uint q = 0u; q < 4u; q++) load_prefixes(chunk + 4u * q, prefixes[q]);
        UNROLL for (uint q = 0u; q < 4u; q++) {
#ifdef SCAN_FROM_BASES
            store_prefixes(chunk + 4u * q, combine(base, combine(total, part)), prefixes[q]);
#endif
            part = combine(part, prefixes[q][3]);
        }
        total = combine(total, part);
    }
#ifdef REDUCE_TILES
    totals[tile] = total;
#endif
}
