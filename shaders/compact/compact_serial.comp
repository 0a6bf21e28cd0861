// Selection by a mask for software drivers: a thread streams through a tile of its own, with no
// shared memory and no barrier.

#include "compact/mask.glsl"

void main() {
    uint tile = GROUP * THREADS + THREAD;
    if (tile >= ceil_div(count, ITEMS)) return;
    uint end = min(count, (tile + 1u) * ITEMS);
#ifdef COUNT_KEPT
    uint total = 0u;
    for (uint first = tile * ITEMS; first < end; first += 16u) total += bitCount(kept_bits(first));
    counts[tile] = total;
#else
    uint place = tile > 0u ? ends[tile - 1u] : 0u;
    for (uint first = tile * ITEMS; first < end; first += 16u) {
        for (uint bits = kept_bits(first); bits != 0u && place < kept; bits &= bits - 1u) {
            uint position = first + findLSB(bits);
            KEEP(place, position);
            place++;
        }
    }
#endif
}
