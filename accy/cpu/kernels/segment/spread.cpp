// Tells a store which segment each row is in.

#include "shared/edges.h"

constexpr Index RUN = 256, LANES = 16;

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    auto store_rows = [&](Index first, Index count, auto segment_of) {
#if IS_NARROW
        VECTORISED for (Index i = 0; i < count; i++) {
            _Pragma("GCC unroll 4") for (Index c = 0; c < width; c++) {
                access.store(first + i, c, {segment_of(i)});
            }
        }
#else
        for (Index i = 0; i < count; i++) {
            const Acc segment = {segment_of(i)};
            along_a_row(0, width, [&](Index c) { access.store(first + i, c, segment); });
        }
#endif
    };
    const Index end = lesser((group + 1) * height, rows);
    Index edge = edges.search(group * height + 1);  // The first edge past the current row.
    auto segment = [&]() -> uint32 { return edge ? edge - 1 : segments; };
    auto end_from = [&](Index row) { return edge <= segments ? clamp(edges[edge], row, end) : end; };

    for (Index first = group * height, count; first < end; first += count) {
        // A long segment's rows are stored with one constant segment, so whatever the store reads
        // by segment is read once, and not gathered for each row.
        if ((count = end_from(first) - first) >= RUN / 4) {
            store_rows(first, count, [own = segment()](Index) { return own; });
            edge++;
            continue;
        }
        uint32 listed[RUN + LANES];
        count = lesser(end - first, RUN);
        for (Index at = 0;; edge++) {
            const Index stop = lesser(end_from(first + at) - first, count);
            // A whole vector is written, so a short segment has no branch to mispredict.
            do {
                VECTORISED for (Index k = 0; k < LANES; k++) listed[at + k] = segment();
            } while ((at += LANES) < stop);
            if ((at = stop) == count) break;
        }
        store_rows(first, count, [&](Index i) { return listed[i]; });
    }
}
