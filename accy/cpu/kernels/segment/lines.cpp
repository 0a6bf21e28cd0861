// Reductions along the last axis, under an operator that commutes. Vectors run along each line, so
// what the load broadcasts or gathers is looked up once for a line, and not for each element.

#include "shared/cells.h"

constexpr Index AHEAD = 16;  // Gathered lines are prefetched this many lines early.

KERNEL {
    Access access = ACCESS;
    const Index end = lesser((group + 1) * height, segments);
    for (Index line = group * height; line < end; line++) {
        const Index ahead = lesser(line + AHEAD * ceil_div(16, length), segments - 1);
        for (Index c = 0; c < lesser(length, 256); c += 16) access.prefetch(ahead, c);
        Cells<LANES> lanes;
        IN_LANES(LANES) for (Index c = 0; c < LANES; c++) lanes.set(c, access.load(line, c));
        Index first = LANES;
        for (; first + LANES <= length; first += LANES) {
            IN_LANES(LANES) for (Index c = 0; c < LANES; c++) {
                lanes.set(c, combine(lanes[c], access.load(line, first + c)));
            }
        }
        _Pragma("GCC unroll 4") for (Index half = LANES / 2; half; half /= 2) {
            for (Index c = 0; c < half; c++) lanes.set(c, combine(lanes[c], lanes[c + half]));
        }
        Acc total = lanes[0];
        for (; first < length; first++) total = combine(total, access.load(line, first));
        access.store(line, 0, total, length);
    }
}
