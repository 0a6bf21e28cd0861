// Segmented scans down a band of columns. A SIMD vector holds neighbouring columns of one row.

#include "scan/chain.h"
#include "shared/cells.h"

// Each run of RUN rows is scanned on its own and then joined to the prefix before it, so that
// rounding errors do not pile up. An operator that is IN_SEQUENCE takes every row in turn, and its
// tiles are whole lines.
constexpr Index RUN = IN_SEQUENCE ? ~Index(0) / 2 : 256;
constexpr Index AHEAD = 1024;  // Cells are prefetched so many early.

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    // A group takes several bands if they are short, so that threads write far apart.
    const Index bands = ceil_div(width, BAND), jobs = ceil_div(rows, height) * bands;
    for (Index job = group * batch; job < lesser((group + 1) * batch, jobs); job++) {
        const Index number = job / bands, band = job % bands;
        const Index first = band * BAND, columns = bands == 1 ? width : lesser(width - first, BAND);
        const Tile tile(edges, number, height);
        auto row_of = [=](Index place) { return REVERSE ? rows - 1 - place : place; };
        // A prefix has up to three parts: from earlier tiles, from earlier runs, and from its own
        // run. A monotone scan adds them from the inside out, as the tile's aggregate was added.
        Cells<BAND> start, before, own;
        constexpr bool IS_NESTED = MONOTONE && IS_CHAINED;

        auto fetch_ahead = [&](Index place) {
            if (BAND < 16 && place % ceil_div(16, BAND)) return;  // Narrow rows share cache lines.
            const Index later = place + ceil_div(AHEAD, columns);
            const bool is_in_next_band = later >= rows && first + 2 * BAND <= width;
            const Index row = row_of(lesser(later - is_in_next_band * rows, rows - 1));
            const Index left = first + is_in_next_band * BAND;
            for (Index c = left; c < left + columns; c += 16) {
                access.prefetch(row, c), access.prefetch_results(row, c);
            }
        };
        // Combines the rows [begin, end) into `before`, and calls `visit` with each cell's prefix.
        auto walk = [&](Index begin, Index end, auto visit) {
            for (Index stop; begin < end; begin = stop) {
                stop = lesser(begin + RUN, end);
                own.clear(columns);
                for (Index place = begin; place < stop; place++) {
                    const Index row = row_of(place);
                    fetch_ahead(place);
                    VECTORISED NOT_UNROLLED for (Index c = 0; c < columns; c++) {
                        Acc earlier = own[c], later = combine(earlier, access.load(row, first + c));
                        own.set(c, later);
                        const Acc prefix = combine(before[c], exclusive ? earlier : later);
                        visit(row, c, IS_NESTED ? combine(start[c], prefix) : prefix);
                    }
                }
                for (Index c = 0; c < columns; c++) before.set(c, combine(before[c], own[c]));
            }
        };

        before.clear(columns);
        if (IS_CHAINED) {
            start.clear(columns);
            walk(tile.tail, tile.end, [](Index, Index, Acc) {});
            Acc* shared = reinterpret_cast<Acc*>(prefixes) + first;
            wait_for_turn(turns + band, number);
            for (Index c = 0; c < columns; c++) start.set(c, exchange(shared[c], tile, before[c]));
            end_turn(turns + band, number);
            for (Index c = 0; c < columns; c++) before.set(c, IS_NESTED ? identity() : start[c]);
        }
        for (Index begin = tile.begin, edge = tile.edge; begin < tile.end; edge++) {
            Index end = edge <= segments ? clamp(edges[edge], begin, tile.end) : tile.end;
            walk(begin, end,
                 [&](Index row, Index c, Acc prefix) { access.store(row, first + c, prefix); });
            before.clear(columns);
            if (IS_NESTED) start.clear(columns);
            begin = end;
        }
    }
}
