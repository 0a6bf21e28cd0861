// Reductions of short lines along the last axis, under an operator that commutes.
//
// A row is LINES whole lines, such as an edge's heads. What the load gathers or broadcasts is looked
// up once for a row, and not for each element.

#include "shared/lanes.h"

constexpr Index AHEAD = 1024;  // Elements are prefetched about so many early.
constexpr Index BATCH = LANES;  // The rows whose lanes are totalled together.

KERNEL {
    Access access = ACCESS;
    const Index width = LINES * length, end = lesser((group + 1) * height, rows);
    auto element_of = [&](Index row, Index line) {
        return [&, row, line](Index k) { return access.load_in_run(row, line * length, k); };
    };
#if VECTOR == 1
    // The length is a small constant, so vectors run across the lines.
    VECTORISED for (Index row = group * height; row < end; row++) {
        _Pragma("GCC unroll 16") for (Index line = 0; line < LINES; line++) {
            Part total = narrowed(element_of(row, line)(0));
            _Pragma("GCC unroll 16") for (Index k = 1; k < length; k++) {
                total = combine(total, narrowed(element_of(row, line)(k)));
            }
            access.store(LINES * row + line, 0, widened(total), length);
        }
    }
#else
    const Index ahead = clamp(AHEAD / width, 1, 32);
    for (Index first = group * height; first < end; first += BATCH) {
        const Index count = lesser(end - first, BATCH);
        Cells<BATCH * LINES * VECTOR, Part> all;
        if (count < BATCH) all.clear();
        access.prefetch_for_row(lesser(first + 8 * BATCH, rows - 1));
        NOT_UNROLLED for (Index k = 0; k < count; k++) {
            const Index row = first + k, later = lesser(row + ahead, rows - 1);
            access.prefetch(later, width - 1);
            _Pragma("GCC unroll 16") for (Index line = 0; line < LINES; line++) {
                const Index at = (LINES * k + line) * VECTOR;
                auto fetch = [&](Index c) { access.prefetch(later, line * length + c); };
#if VECTOR < 16
                if (line * VECTOR % 16 == 0) fetch(0);
                IN_LANES(VECTOR) for (Index c = 0; c < VECTOR; c++) {
                    all.set(at + c, narrowed(element_of(row, line)(c)));
                }
#else
                const Lanes lanes = in_lanes(length, element_of(row, line), fetch);
                fetch((length - 1) & -LANES);
                EACH_LANE(c) all.set(at + c, lanes[c]);
#endif
            }
        }
        Cells<BATCH * LINES, Part> totals;
        total_each<VECTOR>(all, [&](Index k, Part total) { totals.set(k, total); });
        along_a_row(0, LINES * count, [&](Index k) {
            access.store(LINES * first + k, 0, widened(totals[k]), length);
        });
    }
#endif
}
