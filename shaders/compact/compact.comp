// Selection by a mask, in which a group takes a tile, and a thread takes sixteen of its entries.

#include "compact/mask.glsl"
#include "shared/group.glsl"

#define TILE (THREADS * ITEMS)

#ifndef COUNT_KEPT
// The kept positions, so that neighbouring threads store neighbours, and load only what is kept.
shared uint listed[TILE];

// Spreads the slots over the banks of shared memory. If the mask is all true, threads write 16
// slots apart, and would otherwise all use the same two banks.
uint skewed(uint slot) { return slot ^ slot / 32u % 16u; }
#endif

void main() {
    if (GROUP >= ceil_div(count, TILE)) return;
    uint first = GROUP * TILE + THREAD * ITEMS, bits = 0u, next;
    if (first < count) bits = kept_bits(first);
    uint total = scan_threads(uint(bitCount(bits)), next);
#ifdef COUNT_KEPT
    if (THREAD == 0u) counts[GROUP] = total;
#else
    for (; bits != 0u; bits &= bits - 1u) listed[skewed(next++)] = first + findLSB(bits);
    barrier();
    uint begin = GROUP > 0u ? ends[GROUP - 1u] : 0u;
    total = min(total, kept - min(begin, kept));
    for (uint slot = THREAD; slot < total; slot += THREADS) {
        uint place = begin + slot, position = listed[skewed(slot)];
        KEEP(place, position);
    }
#endif
}
