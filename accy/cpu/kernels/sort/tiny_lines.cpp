// Stable sorts of lines whose length is a constant of at most 16. It gives the first `kept` of each.
//
// Each SIMD lane takes a line, and ranks its keys by comparing every two.

#include "sort/pairs.h"

constexpr Index BATCH = 256;

#define EACH_BELOW(i, limit) _Pragma("GCC unroll 16") for (Index i = 0; i < limit; i++)

KERNEL {
    const Index end = lesser((group + 1) * height, lines);
    for (Index first = group * height; first < end; first += BATCH) {
        const Index count = lesser(end - first, BATCH);
        uint64 orders[BATCH];  // Each has a line's indices in their order, in four bits each.
        VECTORISED NOT_UNROLLED for (Index k = 0; k < count; k++) {
            Key keys[ROWS];
            uint32 ranks[ROWS];
            EACH_BELOW(i, ROWS) keys[i] = key_of(x[(first + k) * ROWS + i], 0), ranks[i] = i;
            uint64 packed = 0;
            EACH_BELOW(i, ROWS) {
                EACH_BELOW(j, ROWS) {
                    const uint32 overtakes = i < j && keys[j] < keys[i];
                    ranks[i] += overtakes, ranks[j] -= overtakes;
                }
                packed |= i << 4 * ranks[i];
            }
            orders[k] = packed;
        }
        NOT_UNROLLED for (Index k = 0; k < count; k++) {
            EACH_BELOW(i, ROWS) {
                if (i == kept) break;
                const Index from = orders[k] >> 4 * i & 15;
#ifdef HAS_order
                order[(first + k) * kept + i] = from;
#endif
#ifdef HAS_y
                y[(first + k) * kept + i] = x[(first + k) * ROWS + from];
#endif
            }
        }
    }
}
